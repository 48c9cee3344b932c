-- NAME_grad as an operator in its own right, with the reverse pass of NAME's reference as its own.
local shell = require "shell"
local specs = require "specs"
local expect = specs.expect

local CUBE = [[
  operator "cube" {
    inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
    shapes = { X = { "N" }, Out = { "N" } },
    reference = function(t) return t.X * t.X * t.X end,
    grad = { needs = { "X" } },
  }
  kernel "cube" { name = "mine", run = function(t) return t.X * t.X * t.X end }
  kernel "cube_grad" { name = "mine", run = function(t) %s end }
  spec "cube"
  forward "one" { inputs = { X = ones({ 1 }, "float32") } }
  local inputs = { X = tensor({ 1, 2 }, "float32"), dOut = tensor({ 5, 7 }, "float32") }
]]
local RIGHT, WRONG = "return 3 * t.X * t.X * t.dOut", "return 2 * t.X * t.X * t.dOut"

describe("the gradient of an operator", function()
  it("has forward cases, with or without `expect`", function()
    local cases = [[spec "cube_grad"
      forward "derived" { inputs = inputs }
      forward "written" { inputs = inputs, expect = { dX = { 15, 84 } } }]]
    expect(0, {}, specs.run(CUBE:format(RIGHT) .. cases))
    expect(1, { "cube_grad/forward/derived", "cube_grad/forward/written" }, specs.run(CUBE:format(WRONG) .. cases))
  end)

  it("has goldens", function()
    local cases = 'spec "cube_grad" golden "g" { inputs = inputs }'
    local folder <close> = shell.folder { ["a.lua"] = CUBE:format(RIGHT) .. cases }
    expect(0, {}, folder:opsh("a.lua", "--update"))
    expect(0, {}, folder:opsh "a.lua")
    folder:write("a.lua", CUBE:format(WRONG) .. cases)
    expect(1, { "cube_grad/golden/g" }, folder:opsh "a.lua")
  end)

  it("has a gradient of its own", function()
    local second = [[kernel "cube_grad_grad" { name = "mine", run = function(t)
        t.dX:assign(%d * t.X * t.dOut * t.ddX)
        t.ddOut:assign(3 * t.X * t.X * t.ddX)
      end }
      spec "cube_grad"
      gradient "second" { inputs = inputs, kernel = "mine" }]]
    expect(0, {}, specs.run(CUBE:format(RIGHT) .. second:format(6)))
    expect(1, { "dX" }, specs.run(CUBE:format(RIGHT) .. second:format(3)))
  end)

  it("is checked at every element by a sweep", function()
    local one_wrong = "local d = 3 * t.X * t.X * t.dOut; if d:numel() > 777 then d:set(777, 0) end; return d"
    expect(1, { "[777]" }, specs.run(CUBE:format(one_wrong) .. 'sweep "s" {}'))
  end)

  for _, case in ipairs { 'gradient "g" { inputs = { X = inputs.X } }', 'sweep "s" {}' } do
    it("is at the prompt beside the reference's, after a failure of " .. case:match "%a+", function()
      local folder <close> = shell.folder { ["a.lua"] = CUBE:format(WRONG) .. case }
      folder:write("typed", "print(('ratio %.3f'):format((expected.dX:abs():max() / outputs.dX:abs():max())))\n")
      local _, output = folder:sh "opsh -i a.lua <typed"
      shell.holds(output, "inputs.dOut", "ratio 1.500")
    end)
  end
end)

it("a sweep passes a norm's gradient in closed form, whose cube underflows at extreme inputs", function()
  local spec = [[
    local function rstd(x) return 1 / ((x * x):mean(-1, true) + 1e-6):sqrt() end
    operator "norm" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, grad = { needs = { "X" } },
      infer = function(shapes) return shapes.X end,
      reference = function(t) return t.X / ((t.X * t.X):mean(-1, true) + 1e-6):sqrt() end,
      generate = function(g)
        local scale = g:choose { 1, 1e16 }
        local function scaled(x) return x * scale end
        return { X = g:tensor({ 2, g:size { min = 2, max = 8 } }, { min = -4, max = 4, map = scaled }) }
      end,
    }
    kernel "norm" { name = "k", run = function(t) return t.X * rstd(t.X) end }
    kernel "norm_grad" { name = "k", run = function(t)
      local r = rstd(t.X)
      return t.dOut * r - r * r * r * (t.dOut * t.X):mean(-1, true) * t.X
    end }
    spec "norm"
    sweep "s" {}
  ]]
  expect(0, {}, specs.run(spec))
  expect(1, { "dX" }, specs.run((spec:gsub("r %* r %* r", "r * r * r * 1.0001"))))
end)
