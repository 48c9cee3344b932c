local specs = require "specs"

-- Out = Gamma (X - mean(X)), by a Lua loop. At Gamma = 0 the output hides how much the subtraction loses.
local function centred(d_gamma)
  return ([[
    operator "centre" {
      inputs = { "X", "Gamma" }, outputs = { "Out" }, dtypes = { "float32" },
      infer = function(shapes) return shapes.X end,
      reference = function(t)
        local x, sum = t.X:totable(), 0
        for _, value in ipairs(x) do sum = sum + value end
        for i, value in ipairs(x) do t.Out:set(i - 1, t.Gamma:get(i - 1) * (value - sum / #x)) end
      end,
      grad = { needs = { "X", "Gamma" }, wrt = { "Gamma" } },
    }
    local function deviation(x) return x - x:mean(0, true) end
    kernel "centre" { name = "k", run = function(t) return t.Gamma * deviation(t.X) end }
    kernel "centre_grad" { name = "k", run = function(t) return %s end }
    spec "centre"
    gradient "g" {
      kernel = "k",
      inputs = { X = tensor({ 1000.1, 1001.7, 999.2 }, "float32"), Gamma = tensor({ 0, 0, 0 }, "float32") },
    }
  ]]):format(d_gamma)
end

describe("a reference that is a loop", function()
  it("allows for the rounding that a factor of zero hides, and no more", function()
    specs.expect(0, { "1 passed" }, specs.run(centred "t.dOut * deviation(t.X)"))
    specs.expect(1, { "dGamma" }, specs.run(centred "t.dOut * deviation(t.X) * 1.1"))
  end)

  it("keeps a tight bound where the outputs grow steeply", function()
    local spec = [[
      operator "grow" {
        inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, grad = { needs = { "X" } },
        infer = function(shapes) return shapes.X end,
        reference = function(t) for i = 0, t.X:numel() - 1 do t.Out:set(i, math.exp(t.X:get(i))) end end,
      }
      kernel "grow" { name = "k", run = function(t) return t.X:exp() end }
      kernel "grow_grad" { name = "k", run = function(t) return t.X:exp() * t.dOut * %s end }
      spec "grow"
      gradient "g" { kernel = "k", inputs = { X = tensor({ -30, 20, 35 }, "float32") } }
    ]]
    specs.expect(0, { "1 passed" }, specs.run(spec:format(1)))
    specs.expect(1, { "dX" }, specs.run(spec:format(1.02)))
  end)
end)
