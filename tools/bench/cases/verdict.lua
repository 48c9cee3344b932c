-- The time to a verdict. The kernel only copies its result, so all that is timed is opsh's work: the reference, its
-- bounds, the guarded layouts and the comparison. PyTorch computes a float64 reference and calls assert_close.
local group = ...

local kernels = require "opsh.op.kernel"

local function softmax(x)
  local e = (x - x:max(-1, true)):exp()
  return e / e:sum(-1, true)
end

-- stylua: ignore
local OPERATORS = {
  {
    name = "softmax", inputs = { "X" }, torch = "torch.softmax(X, -1)",
    sizes = { { 7, 67 }, { 130, 520 }, { 1500, 3000 } },
    shapes = function(rows, n) return { rows, n } end,
    reference = function(t) return softmax(t.X) end,
  },
  {
    name = "layer_norm", inputs = { "X", "W", "B" }, torch = "F.layer_norm(X, W.shape, W, B)",
    sizes = { { 7, 67 }, { 130, 520 }, { 1500, 3000 } },
    shapes = function(rows, n) return { rows, n }, { n }, { n } end,
    reference = function(t)
      local centred = t.X - t.X:mean(-1, true)
      return centred / ((centred * centred):mean(-1, true) + 1e-5):sqrt() * t.W + t.B
    end,
  },
  {
    name = "gelu", inputs = { "X" }, torch = "F.gelu(X, approximate='tanh')",
    sizes = { { 7, 67 }, { 130, 520 }, { 1500, 3000 } },
    shapes = function(rows, n) return { rows, n } end,
    reference = function(t)
      local x = t.X
      return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)):tanh())
    end,
  },
  {
    name = "matmul", inputs = { "A", "B" }, torch = "A @ B",
    sizes = { { 7, 33, 19 }, { 130, 260, 140 }, { 900, 1100, 900 } },
    shapes = function(m, k, n) return { m, k }, { k, n } end,
    reference = function(t) return t.A:matmul(t.B) end,
  },
  {
    name = "attention", inputs = { "Q", "K", "V" }, torch = "F.scaled_dot_product_attention(Q, K, V)",
    sizes = { { 2, 9, 16 }, { 4, 130, 64 }, { 6, 900, 80 } },
    shapes = function(...) return { 1, ... }, { 1, ... }, { 1, ... } end,
    reference = function(t) return softmax(t.Q:matmul(t.K:transpose()) / math.sqrt(t.Q:size(-1))):matmul(t.V) end,
  },
  {
    name = "conv2d", inputs = { "X", "W" }, torch = "F.conv2d(X, W)", is_extra = true,
    sizes = { { 3, 9, 4 }, { 16, 30, 24 }, { 64, 112, 96 } },
    shapes = function(channels, side, filters) return { 1, channels, side, side }, { filters, channels, 3, 3 } end,
    reference = function(t) return ops.conv2d(t.X, t.W) end,
  },
}

---@return opsh.Operator whose kernel, and its gradient's, copy the results in `answers`
local function declare(definition, answers)
  local name = "timed_" .. definition.name
  operator(name) {
    inputs = definition.inputs,
    outputs = { "Out" },
    dtypes = { "float32", "float64" },
    infer = function()
      return answers.shape
    end,
    reference = definition.reference,
    grad = { needs = definition.inputs },
  }
  for _, declared in ipairs { name, name .. "_grad" } do
    kernel(declared) {
      name = "copy",
      run = function(t)
        for slot, result in pairs(answers[declared]) do
          t[slot]:assign(result)
        end
      end,
    }
  end
  return ops[name]
end

---@return table<string, any> inputs with `judge`, which runs a `forward` case, and the `result` that it passes
local function prepare(definition, size, is_gradient)
  local inputs = {}
  for i, shape in ipairs { definition.shapes(table.unpack(size)) } do
    inputs[definition.inputs[i]] = randn(shape, "float32")
  end
  definition.answers = definition.answers or {}
  definition.op = definition.op or declare(definition, definition.answers)
  local answers, op = definition.answers, definition.op
  answers.shape = definition.reference(inputs):shape()
  if is_gradient then
    op, inputs.dOut = ops[op.name .. "_grad"], randn(answers.shape, "float32")
  end
  local call = op:plan(inputs)
  answers[op.name] = kernels.run(kernels.find(op, "reference"), call, inputs)
  local unit = { kernel = kernels.find(op, "copy"), case = { operator = op, given = { inputs = inputs } } }
  local variables = require("opsh.fields").merge(inputs, answers[op.name])
  function variables.judge()
    return require("opsh.cases.forward").run(unit, {}).status == "passed"
  end
  return variables
end

local TORCH_SETUP = [[
F = torch.nn.functional
def reference(%s): return %s
def check(results, expected):
    for result, exact in zip(results, expected):
        torch.testing.assert_close(result, exact.float(), rtol=1e-4, atol=1e-3)
def forward(inputs, result):
    check([result], [reference(*[x.double() for x in inputs])])
def gradient(inputs, results):
    wide = [x.double().requires_grad_() for x in inputs]
    check(results, torch.autograd.grad(reference(*wide), wide, dOut.double()))
]]

for _, is_gradient in ipairs { false, true } do
  for _, definition in ipairs(OPERATORS) do
    local is_extra, inputs = is_gradient or definition.is_extra, table.concat(definition.inputs, ", ")
    local case = group(is_extra and "verdict, gradients and convolution" or "verdict, forward", { goal = 2 })
    local torch = is_gradient and "gradient([%s], [%s])" or "forward([%s], Out)"
    for _, size in ipairs(definition.sizes) do
      case(("%s%s %s"):format(definition.name, is_gradient and "_grad" or "", table.concat(size, "x"))) {
        inputs = function()
          return prepare(definition, size, is_gradient)
        end,
        opsh = "assert(judge())",
        torch_setup = TORCH_SETUP:format(inputs, definition.torch),
        peers = { torch = torch:format(inputs, (inputs:gsub("%u+", "d%0"))) },
        tolerance = false,
      }
    end
  end
end
