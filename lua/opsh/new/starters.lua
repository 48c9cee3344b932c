-- The stock operators that have a C kernel to start from.

---@class opsh.Starter
---@field template string names a .c.in file beside this one
---@field words table<string, string> what to fill it with
---@field contract string[] fields of the kernel
---@field run string the arguments of the C function
---@field run_gradient string

local SIGMOID = ", s = 1 / (1 + exp(-x))"
local ROWS = 'shapes = { X = { "Rows", "Width" } }'

---@param value string in C
---@param slope string
---@param let? string more variables for both
---@param attrs? string[] floating ones, which the C functions take
---@return opsh.Starter
local function unary(value, slope, let, attrs)
  local parameters, arguments = "", "t.X:numel()"
  for _, name in ipairs(attrs or {}) do
    parameters, arguments = parameters .. ", double " .. name, arguments .. ", attrs." .. name
  end
  return {
    template = "unary",
    words = { VALUE = value, SLOPE = slope, LET = let or "", PARAMETERS = parameters },
    contract = {},
    run = "t.X, t.Out, " .. arguments,
    run_gradient = "t.X, t.dOut, t.dX, " .. arguments,
  }
end

---@param value string in C
---@param slope string by x
---@param other string by y
---@param let? string
---@return opsh.Starter
local function binary(value, slope, other, let)
  return {
    template = "binary",
    words = { VALUE = value, SLOPE = slope, OTHER = other, LET = let or "" },
    contract = { 'shapes = { X = { "N" }, Y = { "N" } }' },
    run = "t.X, t.Y, t.Out, n.N",
    run_gradient = "t.X, t.Y, t.dOut, t.dX, t.dY, n.N",
  }
end

---@param words table<string, string>
---@return opsh.Starter
local function softmax(words)
  return {
    template = "softmax",
    words = words,
    contract = { ROWS, "attrs = { axis = -1 }" },
    run = "t.X, t.Out, n.Rows, n.Width",
    run_gradient = "t.Out, t.dOut, t.dX, n.Rows, n.Width",
  }
end

---@type table<string, opsh.Starter>
local starters = {
  abs = unary("fabs(x)", "(x > 0) - (x < 0)"),
  cos = unary("cos(x)", "-sin(x)"),
  erf = unary("erf(x)", "M_2_SQRTPI * exp(-x * x)"),
  exp = unary("exp(x)", "exp(x)"),
  log = unary("log(x)", "1 / x"),
  rsqrt = unary("1 / sqrt(x)", "-0.5 / (x * sqrt(x))"),
  sin = unary("sin(x)", "cos(x)"),
  sqrt = unary("sqrt(x)", "0.5 / sqrt(x)"),
  clamp = unary("x < min ? min : x > max ? max : x", "x >= min && x <= max", nil, { "min", "max" }),

  relu = unary("x < 0 ? 0 : x", "x > 0"),
  leaky_relu = unary("x > 0 ? x : negative_slope * x", "x > 0 ? 1 : negative_slope", nil, { "negative_slope" }),
  elu = unary("x > 0 ? x : alpha * expm1(x)", "x > 0 ? 1 : alpha * exp(x)", nil, { "alpha" }),
  sigmoid = unary("s", "s * (1 - s)", SIGMOID),
  tanh = unary("y", "1 - y * y", ", y = tanh(x)"),
  softplus = unary("x > 20 ? x : log1p(exp(x))", "1 / (1 + exp(-x))"),
  silu = unary("x * s", "s * (1 + x * (1 - s))", SIGMOID),
  mish = unary("x * y", "y + x * (1 - y * y) / (1 + exp(-x))", ", y = tanh(log1p(exp(x)))"),
  hardswish = unary("x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6", "x <= -3 ? 0 : x >= 3 ? 1 : x / 3 + 0.5"),
  gelu = unary("x * p", "p + x * exp(-x * x / 2) / sqrt(2 * M_PI)", ", p = erfc(-x * M_SQRT1_2) / 2"),

  add = binary("x + y", "1", "1"),
  sub = binary("x - y", "1", "-1"),
  mul = binary("x * y", "y", "x"),
  div = binary("x / y", "1 / y", "-x / y / y"),
  swiglu = binary("x * s * y", "s * (1 + x * (1 - s)) * y", "x * s", SIGMOID),

  softmax = softmax {
    VALUE = "exp(x[j] - top) / sum",
    TERM = "(double)d_out[j] * out[j]",
    SLOPE = "out[j] * (d_out[j] - sum)",
  },
  log_softmax = softmax { VALUE = "x[j] - top - log(sum)", TERM = "d_out[j]", SLOPE = "d_out[j] - exp(out[j]) * sum" },

  rms_norm = {
    template = "rms_norm",
    words = {},
    contract = { 'shapes = { X = { "Rows", "Width" }, Weight = { "Width" } }' },
    run = "t.X, t.Weight, t.Out, n.Rows, n.Width, attrs.eps",
    run_gradient = "t.X, t.Weight, t.dOut, t.dX, t.dWeight, n.Rows, n.Width, attrs.eps",
  },
  layer_norm = {
    template = "layer_norm",
    words = {},
    contract = { 'shapes = { X = { "Rows", "Width" }, Weight = { "Width" }, Bias = { "Width" } }' },
    run = "t.X, t.Weight, t.Bias, t.Out, n.Rows, n.Width, attrs.eps",
    run_gradient = "t.X, t.Weight, t.dOut, t.dX, t.dWeight, t.dBias, n.Rows, n.Width, attrs.eps",
  },
  matmul = {
    template = "matmul",
    words = {},
    contract = { 'shapes = { A = { "M", "K" }, B = { "K", "N" } }' },
    run = "t.A, t.B, t.Out, n.M, n.N, n.K",
    run_gradient = "t.A, t.B, t.dOut, t.dA, t.dB, n.M, n.N, n.K",
  },
}
starters.gelu.contract = { 'attrs = { approximate = "none" }' }

return starters
