-- The parts of a contract that change a call's values, in gradients, written cases and goldens.

local shell = require "shell"
local specs = require "specs"

local expect = specs.expect

-- Kernels in tensor arithmetic. %s stands for the buffers of each, and for what the gradient does to its result.
local SCALED = [[
  operator "scaled" {
    inputs = { "X", "W" }, outputs = { "Out" }, dtypes = { "float32" },
    shapes = { X = { "M", "K" }, W = { "M", "K" }, Out = { "M", "K" } },
    values = { X = { min = -2, max = 2 }, W = { min = -2, max = 2 } },
    reference = function(t) %s return t.X:exp() * t.W end,
    grad = { needs = { "X", "W", "Out" } },
  }
  local function read(slot)
    return slot:dtype() == "uint8" and formats.q8_0.decode(slot) or slot:copy():to "float64"
  end
  local function write(slot, value, adds)
    slot:assign(require("opsh.core.tensor").rounded(adds and read(slot) + value or value, slot:dtype()))
  end
  local own, back = { %s }, { %s }
  kernel "scaled" { name = "mine", buffers = own, run = function(t)
    write(t.Out, read(t.X):exp() * read(t.W), (own.Out or {}).accumulates)
  end }
  kernel "scaled_grad" { name = "mine", buffers = back, wrt = "X", run = function(t)
    local gradient = read(t.dOut) * read(t.Out)
    %s
    write(t.dX, gradient, (back.dX or {}).accumulates)
  end }
  spec "scaled"
]]
local CASE = 'gradient "g" { inputs = { X = rand({ 2, %d }, "float32"), W = rand({ 2, %d }, "float32") } }'
-- Reading an element makes the reference one that cannot be traced.
local UNTRACED = "if t.X:numel() > 0 then t.X = tensor(t.X:totable()) end"

local function check(own, back, fault, reference)
  local columns = own:find "format" and 32 or 3
  local case = CASE:format(columns, columns)
  return specs.run(SCALED:format(reference or "", own, back, fault or "") .. case)
end

describe("a sound gradient passes with", function()
  local HALF = '{ dtype = "float16" }'
  for name, buffers in pairs {
    ["an input narrower than its forward kernel's"] = { "", "X = " .. HALF },
    ["an input wider than its forward kernel's"] = { "X = " .. HALF, "" },
    ["a saved output that its forward kernel stores narrow"] = { "Out = " .. HALF, "Out = " .. HALF },
    ["a saved output that it alone stores narrow"] = { "", "Out = " .. HALF },
    ["narrow gradients"] = { "", "dOut = " .. HALF .. ", dX = " .. HALF },
    ["the same packed input"] = { 'W = { format = "q8_0" }', 'W = { format = "q8_0" }' },
    ["a packed input decoded"] = { 'W = { format = "q8_0" }', "" },
    ["sums in both directions"] = { "Out = { accumulates = true }", "dX = { accumulates = true }" },
  } do
    it(name, function()
      expect(0, { "1 passed" }, check(buffers[1], buffers[2]))
    end)
    it(name .. ", by differences", function()
      expect(0, { "1 passed" }, check(buffers[1], buffers[2], nil, UNTRACED))
    end)
  end
end)

describe("a gradient that is wrong only for a stride of 0 is caught", function()
  for _, slot in ipairs { "dOut", "X", "Out" } do
    local buffers = slot .. ' = { strides = "any" }'
    local fault = ("if t.%s:stride(0) == 0 and t.X:size(0) > 1 then gradient = gradient * 2 end"):format(slot)
    for how, reference in pairs { ["by the oracle"] = "", ["by differences"] = UNTRACED } do
      it(("in %s, %s"):format(slot, how), function()
        expect(1, { ("only when %s has strides [0, "):format(slot) }, check("", buffers, fault, reference))
      end)
    end
  end
end)

describe("a written case", function()
  local INPUTS = 'inputs = { X = zeros({ 1, 32 }, "float32"), W = full({ 1, 32 }, 0.1, "float32") }'
  local WRITTEN = ('forward "f" { %s, expect = { Out = full({ 1, 32 }, 0.1, "float32") }, kernel = "mine" }'):format(
    INPUTS
  )

  it("expects the result of a sum, and still catches = for +=", function()
    local spec = SCALED:format("", "Out = { accumulates = true }", "", "")
      .. WRITTEN
      .. ('gradient "g" { %s }'):format(INPUTS)
    expect(0, { "2 passed" }, specs.run(spec))
    expect(1, { "it overwrites Out" }, specs.run((spec:gsub("%(own.Out or {}%).accumulates", "false"))))
  end)

  it("cannot expect anything of values that were not given packed", function()
    local spec = SCALED:format("", 'W = { format = "q8_0" }', "", "") .. WRITTEN
    expect(1, { "W must be given packed" }, specs.run(spec))
  end)

  it("shares a golden among kernels with any contract", function()
    local function spec(buffers, reference)
      local cases = ('golden "g" { %s }\ngradient "d" { %s }'):format(INPUTS, INPUTS)
      return SCALED:format(reference or "", buffers, "", "") .. cases
    end
    local folder <close> = shell.folder { ["a.lua"] = spec 'W = { dtype = "bfloat16" }' }
    expect(0, { "golden accepted" }, folder:opsh("a.lua", "--update"))
    for _, buffers in ipairs {
      "",
      "Out = { accumulates = true }",
      'W = { format = "q8_0" }',
      'Out = { dtype = "float16" }',
    } do
      folder:write("a.lua", spec(buffers))
      expect(0, { "2 passed" }, folder:opsh "a.lua")
    end
    folder:write("a.lua", (spec('W = { dtype = "bfloat16" }'):gsub(":exp%(%)", ":exp() * 2")))
    expect(1, { "differ from the golden" }, folder:opsh("a.lua", "--kernel", "mine"))
  end)
end)
