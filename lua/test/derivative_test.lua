-- Holds every rule of differentiation to central differences of the reference, in float64.

local tensors = require "opsh.core.tensor"

local STEP, TOLERANCE, DRAWS = 1e-6, 1e-6, 4

-- Of X and Y [3, 4], and P [3, 4], which is positive.
-- stylua: ignore
local EXPRESSIONS = {
  "X + Y", "X - Y", "X * Y", "X / P", "-X", "P ^ Y", "X ^ 3", "2 ^ X", "X % P", "X * (Y // P)", "X * Y:slice(0, 0, 1)",
  "P:sqrt()", "X:exp()", "X:expm1()", "P:log()", "P:log1p()", "X:tanh()", "X:erf()", "X:sin()", "X:cos()", "X:abs()",
  "1 / (1 + (-X):exp())", "Y / (X:exp() + 1)", "X:exp() / (1 + X:exp())", "(X * 60):exp():log1p()",
  "X * Y:sign()", "X * Y:floor()", "X * Y:ceil()", "X * Y:round()", "X * Y:trunc()",
  "X:maximum(Y)", "X:minimum(Y)", "X:clamp(-0.5, 0.5)", "where(X:lt(Y), X * X, Y)", "where(X:gt(0), X:log(), Y)",
  "X:sum(0)", "X:sum({ 0, 1 }, true)", "X:mean(1, true) * Y", "X * X:sum()", "X * Y:mean()",
  "X:cumsum(0)", "X:cumsum(1)",
  "X:max(0)", "X:min(1)", "X * X:max()", "X:reshape { 3, 2, 2 }:max { 0, 2 }", "(X:sort(1))", "(X:sort(0, true))",
  "X:gather(1, Y:argmax(1, true))", "X:take(1, { 3, 0, 0 })", "X:index_add(0, { 2, 2, 0 }, Y)",
  "X:scatter_add(1, tensor({ { 1, 1 }, { 0, 3 }, { 2, 2 } }, 'int64'), Y)",
  "X:scatter_add(1, zeros({ 0, 1 }, 'int64'), Y)",
  "X:matmul(Y:transpose())", "X:matmul(Y:take(0, 0))", "X:take(1, 0):matmul(Y)",
  "X:reshape { 3, 1, 2, 2 }:matmul(Y:reshape { 3, 2, 2 })",
  "X:reshape { 2, 6 }", "X:reshape { 3, 2, 2 }:permute { 2, 0, 1 }", "X:flip { 0, 1 }", "X:slice(1, 1, 3)",
  "X:pad({ 1, -1 }, { 0, 2 }, 5)", "X:take(0, 1):broadcast_to { 2, 4 }", "concat({ X, Y * X }, 1)", "X:copy()",
  "X:unfold(1, 2, 1, 2)", "X:unfold(1, 3, 1):fold(1, 4, 1) * Y", "X:to 'float64' * P",
  "ops.derivative3(X, Y, P):exp()",
}

local function compile(expression)
  return assert(load("local X, Y, P = ...; return " .. expression))
end

local function define(index, expression, input)
  local evaluate = compile(expression)
  local shape = evaluate(input, input, input):shape()
  operator("derivative" .. index) {
    inputs = { "X", "Y", "P" },
    outputs = { "Out" },
    dtypes = { "float64" },
    infer = function()
      return shape
    end,
    reference = function(t)
      return evaluate(t.X, t.Y, t.P)
    end,
    grad = { needs = { "X", "Y", "P" } },
  }
  return evaluate, ops["derivative" .. index .. "_grad"], shape
end

local function central_differences(evaluate, inputs, position, weights)
  local flat, slopes = inputs[position]:reshape(-1), zeros(12)
  for i = 0, 11 do
    local x, sides = flat:get(i), {}
    for side, step in ipairs { STEP, -STEP } do
      flat:set(i, x + step)
      sides[side] = (evaluate(table.unpack(inputs)) * weights):sum()
    end
    flat:set(i, x)
    slopes:set(i, (sides[1] - sides[2]) / (2 * STEP))
  end
  return slopes:reshape { 3, 4 }
end

describe("the reference's gradient matches finite differences for", function()
  for index, expression in ipairs(EXPRESSIONS) do
    it(expression, function()
      local evaluate, gradient, shape = define(index, expression, ones { 3, 4 })
      for seed = 1, DRAWS do
        local random = tensors.random(seed)
        local inputs = { random:randn { 3, 4 }, random:randn { 3, 4 }, random:rand { 3, 4 } + 0.5 }
        local weights = random:randn(shape)
        for position, found in ipairs { gradient(inputs[1], inputs[2], inputs[3], weights) } do
          local expected = central_differences(evaluate, inputs, position, weights)
          assert(allclose(found, expected, { rtol = TOLERANCE, atol = TOLERANCE }))
        end
      end
    end)
  end
end)

describe("the gradient of an empty input has its shape", function()
  for _, empty in ipairs { zeros { 0, 4 }, zeros { 3, 0 } } do
    local size = table.concat(empty:shape(), "x")
    for index, expression in ipairs(EXPRESSIONS) do
      if pcall(compile(expression), empty, empty, empty) then
        it(("%s, for %s"):format(size, expression), function()
          local _, gradient, shape = define(("%d_%s"):format(index, size), expression, empty)
          for _, found in ipairs { gradient(empty, empty, empty, ones(shape)) } do
            assert.same(empty:shape(), found:shape())
          end
        end)
      end
    end
  end
end)
