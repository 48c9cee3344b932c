-- Affine quantization to int8, and the integer product, as in ONNX.

local common = require "opsh.stock.common"
local errors = require "opsh.op.errors"
local matrices = require "opsh.stock.matrices"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local quantization = {}

local INT8, INT32 = values.DTYPES.int8, values.DTYPES.int32
---With more terms, a sum of products of 255 by 255 could overflow int32.
local MOST_TERMS = INT32.max // (255 * 255)
local ELEMENTWISE = { X = { "..." }, Out = { "..." } }
local AFFINE = {
  scale = { type = "float", default = 1, choices = { 1, 0.0625, 0.02, 3.7 }, help = "the distance between two codes" },
  zero_point = { type = "int", default = 0, choices = { 0, 3, -128, 127, -20 }, help = "the code of 0" },
}
local ACTIVATIONS = { { X = { 1, 64, 56, 56 } }, { X = { 128, 768 } } }

---@param name string
---@param zero_point integer
---@param dtype string
local function check_zero_point(name, zero_point, dtype)
  local info = values.DTYPES[dtype]
  if zero_point < info.min or zero_point > info.max then
    common.refuse("%s must be from %d to %d, got %d", name, info.min, info.max, zero_point)
  end
end

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function affine_shape(shapes, attrs)
  if not (attrs.scale > 0 and attrs.scale < math.huge) then
    common.refuse("scale must be positive and finite, got %s", attrs.scale)
  end
  check_zero_point("zero_point", attrs.zero_point, "int8")
  return shapes.X
end

---@param g opsh.Draw
---@param shape integer[]
---@param scale number
---@return opsh.Tensor multiples of half the scale, from past one end of the codes to past the other
local function draw_ties(g, shape, scale)
  local largest = values.DTYPES[g.dtype].largest
  local function to_ties(drawn)
    local halves = (drawn:to "float64" * 600):round()
    return tensors.rounded((halves * (scale / 2)):clamp(-largest, largest), g.dtype)
  end
  return g:tensor(shape, { min = -1, max = 1, map = to_ties })
end

quantization.quantize = {
  help = "round(X / scale) + zero_point, with ties to even, saturated to int8.",
  inputs = { "X" },
  outputs = { { "Out", dtype = "int8" } },
  attrs = AFFINE,
  dtypes = common.FLOATS,
  shapes = ELEMENTWISE,
  infer = affine_shape,
  reference = function(t, attrs)
    if t.X:isnan():any() then
      common.refuse "X holds NaN, for which there is no code"
    end
    return ((t.X / attrs.scale):round() + attrs.zero_point):clamp(INT8.min, INT8.max)
  end,
  generate = function(g)
    local shape, scale = g:shape "X", g:attr "scale"
    local special = values.DTYPES[g.dtype].has_infinity and { math.huge, -math.huge } or nil
    local x = g:choose { false, true } and draw_ties(g, shape, scale) or g:tensor(shape, { special = special })
    return { X = x }, { scale = scale }
  end,
  models = ACTIVATIONS,
}

quantization.dequantize = {
  help = "(X - zero_point) scale. For a result in another dtype, give Out a `dtype` in `buffers`.",
  inputs = { { "X", dtype = "int8" } },
  outputs = { { "Out", dtype = "float32" } },
  attrs = AFFINE,
  dtypes = { "float32" },
  shapes = ELEMENTWISE,
  infer = affine_shape,
  reference = function(t, attrs)
    return (t.X:to "int32" - attrs.zero_point):to "float64" * attrs.scale
  end,
  generate = function(g)
    return { X = g:tensor(g:shape "X", { dtype = "int8" }) }
  end,
  models = ACTIVATIONS,
}

quantization.matmul_integer = {
  help = "(A - a_zero_point) (B - b_zero_point), exactly, with the shapes of matmul.",
  inputs = { { "A", help = "[..., M, K] or [K]" }, { "B", dtype = "int8", help = "[..., K, N] or [K]" } },
  outputs = { { "Out", dtype = "int32" } },
  attrs = {
    a_zero_point = { type = "int", default = 0, choices = { 0, 128, 7, 255 } },
    b_zero_point = { type = "int", default = 0, choices = { 0, -3, 127, -128 } },
  },
  dtypes = { "uint8" },
  infer = function(shapes, attrs)
    check_zero_point("a_zero_point", attrs.a_zero_point, "uint8")
    check_zero_point("b_zero_point", attrs.b_zero_point, "int8")
    return matrices.product_shape(shapes)
  end,
  reference = function(t, attrs)
    local sums = (t.A:to "int64" - attrs.a_zero_point):matmul(t.B:to "int64" - attrs.b_zero_point)
    if (sums:lt(INT32.min) | sums:gt(INT32.max)):any() then
      errors.fail("OutOfRange", "a sum does not fit int32")
    end
    return sums
  end,
  generate = function(g)
    local a, b = matrices.draw_shapes(g, MOST_TERMS)
    return { A = g:tensor(a), B = g:tensor(b, { dtype = "int8" }) }
  end,
  models = matrices.MODELS,
}

return quantization
