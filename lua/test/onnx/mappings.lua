-- By ONNX operator, how a test case becomes a call of a stock operator. Each function takes the node's inputs,
-- attributes and outputs. It returns the operator, its inputs, attributes and expected outputs, or raises why not.

local mappings = {}

local function need(condition, why)
  return condition or error({ why = why })
end

local function product(shape, from, to)
  local count = 1
  for i = from, to do
    count = count * shape[i]
  end
  return count
end

-- stylua: ignore
for onnx, name in pairs {
  Abs = "abs", Cos = "cos", Erf = "erf", Exp = "exp", HardSwish = "hardswish", Log = "log", Relu = "relu", Sin = "sin",
  Sigmoid = "sigmoid", Softplus = "softplus", Sqrt = "sqrt", Tanh = "tanh",
  Add = "add", Div = "div", Max = "maximum", Min = "minimum", Mul = "mul", Pow = "pow", Sub = "sub",
} do
  mappings[onnx] = function(x, _, y)
    need(#x == #ops[name].inputs, "not two operands")
    need(x[#x]:dtype() == x[1]:dtype(), "operands of two dtypes")
    return name, { X = x[1], Y = x[2] }, {}, { Out = y[1] }
  end
end

function mappings.Elu(x, a, y)
  return "elu", { X = x[1] }, { alpha = a.alpha }, { Out = y[1] }
end

function mappings.LeakyRelu(x, a, y)
  return "leaky_relu", { X = x[1] }, { negative_slope = a.alpha }, { Out = y[1] }
end

function mappings.Clip(x, _, y)
  return "clamp", { X = x[1] }, { min = x[2] and x[2]:get(), max = x[3] and x[3]:get() }, { Out = y[1] }
end

for onnx, name in pairs { Softmax = "softmax", LogSoftmax = "log_softmax" } do
  mappings[onnx] = function(x, a, y)
    return name, { X = x[1] }, { axis = a.axis }, { Out = y[1] }
  end
end

-- Reductions

-- stylua: ignore
for onnx, name in pairs {
  ReduceSum = "sum", ReduceMean = "mean", ReduceMax = "amax", ReduceMin = "amin", ReduceLogSumExp = "logsumexp",
} do
  mappings[onnx] = function(x, a, y)
    local axes = a.axes or x[2] and x[2]:totable() or {}
    need(#axes == 1 or #axes == 0 and a.noop_with_empty_axes ~= 1, "not one axis, or all")
    if #axes == 0 then
      return name, { X = x[1]:reshape { -1 } }, {}, { Out = y[1]:reshape {} }
    end
    return name, { X = x[1] }, { axis = axes[1], keep = a.keepdims ~= 0 }, { Out = y[1] }
  end
end

function mappings.ArgMax(x, a, y)
  need(a.select_last_index ~= 1, "the last of equal elements")
  return "argmax", { X = x[1] }, { axis = a.axis or 0, keep = a.keepdims ~= 0 }, { Out = y[1] }
end

function mappings.CumSum(x, a, y)
  need(a.exclusive ~= 1 and a.reverse ~= 1, "exclusive or reversed")
  return "cumsum", { X = x[1] }, { axis = x[2]:sum() }, { Out = y[1] }
end

function mappings.TopK(x, a, y)
  local sign = a.largest == 0 and -1 or 1
  return "topk", { X = x[1] * sign }, { k = x[2]:sum(), axis = a.axis }, { Out = y[1] * sign, Index = y[2] }
end

-- Norms

function mappings.LayerNormalization(x, a, y)
  local shape = x[1]:shape()
  local rows = { product(shape, 1, (a.axis or -1) % #shape), -1 }
  return "layer_norm",
    { X = x[1]:reshape(rows), Weight = x[2]:reshape { -1 }, Bias = x[3]:reshape { -1 } },
    { eps = a.epsilon },
    { Out = y[1]:reshape(rows), Mean = y[2]:reshape(rows), Rstd = y[3]:reshape(rows) }
end

function mappings.InstanceNormalization(x, a, y)
  local attrs = { eps = a.epsilon, groups = x[1]:size(1) }
  return "group_norm", { X = x[1], Weight = x[2], Bias = x[3] }, attrs, { Out = y[1] }
end

function mappings.BatchNormalization(x, a, y)
  need(a.training_mode == 1, "running statistics")
  return "batch_norm", { X = x[1], Weight = x[2], Bias = x[3] }, { eps = a.epsilon }, { Out = y[1] }
end

-- Products

function mappings.MatMul(x, _, y)
  return "matmul", { A = x[1], B = x[2] }, {}, { Out = y[1] }
end

function mappings.Gemm(x, a, y)
  if a.transB == 1 and a.transA ~= 1 and (a.alpha or 1) == 1 and (a.beta or 1) == 1 then
    return "linear", { X = x[1], Weight = x[2], Bias = x[3]:reshape { -1 } }, {}, { Out = y[1] }
  end
  return "gemm",
    { A = x[1], B = x[2], C = x[3] or full(y[1]:shape(), 0 / 0, y[1]:dtype()) },
    { alpha = a.alpha, beta = not x[3] and 0 or a.beta, trans_a = a.transA == 1, trans_b = a.transB == 1 },
    { Out = y[1] }
end

-- Windows

local function window(x, a)
  local rank = x:rank() - 2
  need(rank <= 2, "three spatial axes")
  need(not a.auto_pad and not a.output_shape, "implied padding")
  for i = 1, a.pads and rank or 0 do
    need(a.pads[i] == a.pads[i + rank], "uneven padding")
  end
  return { stride = a.strides, dilation = a.dilations, padding = a.pads and table.move(a.pads, 1, rank, 1, {}) }
end

function mappings.Conv(x, a, y)
  local attrs = window(x[1], a)
  attrs.groups = a.group
  return ("conv%dd"):format(x[1]:rank() - 2), { X = x[1], Weight = x[2], Bias = x[3] }, attrs, { Out = y[1] }
end

function mappings.ConvTranspose(x, a, y)
  need(x[1]:rank() == 4, "not two spatial axes")
  local attrs = window(x[1], a)
  attrs.groups, attrs.output_padding = a.group, a.output_padding
  return "conv_transpose2d", { X = x[1], Weight = x[2], Bias = x[3] }, attrs, { Out = y[1] }
end

local function pool(x, a)
  need(x:rank() == 4, "not two spatial axes")
  local attrs = window(x, a)
  for i, padding in ipairs(attrs.padding or {}) do
    need(padding <= a.kernel_shape[i] // 2, "padding past half a window")
  end
  attrs.size, attrs.stride, attrs.ceil_mode = a.kernel_shape, a.strides or { 1, 1 }, a.ceil_mode == 1
  return attrs
end

function mappings.MaxPool(x, a, y)
  return "max_pool2d", { X = x[1] }, pool(x[1], a), { Out = y[1], Index = a.storage_order ~= 1 and y[2] or nil }
end

function mappings.AveragePool(x, a, y)
  local attrs = pool(x[1], a)
  attrs.count_include_pad = a.count_include_pad == 1
  return "avg_pool2d", { X = x[1] }, attrs, { Out = y[1] }
end

for onnx, name in pairs { GlobalMaxPool = "max_pool2d", GlobalAveragePool = "avg_pool2d" } do
  mappings[onnx] = function(x, _, y)
    return name, { X = x[1] }, { size = { x[1]:size(2), x[1]:size(3) } }, { Out = y[1] }
  end
end

function mappings.Resize(x, a, y)
  local size, grid = { y[1]:size(2), y[1]:size(3) }, a.coordinate_transformation_mode or "half_pixel"
  need(a.mode ~= "cubic" and grid ~= "tf_crop_and_resize" and not a.nearest_mode, "another mode")
  for i, length in ipairs(size) do
    local old = x[1]:size(i + 1)
    need(not x[3] or x[3]:get(i + 1) * old == length, "a scale that is not the ratio of the sizes")
    need(a.mode ~= "nearest" or length % old == 0, "another rounding of the nearest index")
    need(grid ~= "pytorch_half_pixel" or length > 1, "a lone pixel taken from the edge")
  end
  local attrs =
    { size = size, mode = a.mode == "linear" and "bilinear" or nil, align_corners = grid == "align_corners" }
  return "resize", { X = x[1] }, attrs, { Out = y[1] }
end

function mappings.Upsample(x, _, y)
  return "resize", { X = x[1] }, { size = { y[1]:size(2), y[1]:size(3) } }, { Out = y[1] }
end

-- Indices and layout. ONNX counts a negative index from the end.

function mappings.Gather(x, a, y)
  need((a.axis or 0) == 0, "not the first axis")
  local rows, shape = x[1]:size(0), x[2]:shape()
  table.insert(shape, -1)
  return "embedding", { Weight = x[1]:reshape { rows, -1 }, Index = x[2] % rows }, {}, { Out = y[1]:reshape(shape) }
end

function mappings.GatherElements(x, a, y)
  local index = x[2]:to "int64" % x[1]:size(a.axis)
  return "gather", { X = x[1], Index = index }, { axis = a.axis }, { Out = y[1] }
end

function mappings.ScatterElements(x, a, y)
  need(a.reduction == "add", "it overwrites")
  return "scatter_add", { X = x[1], Index = x[2], Source = x[3] }, { axis = a.axis }, { Out = y[1] }
end

function mappings.Transpose(x, a, y)
  return "permute", { X = x[1] }, { axes = a.perm or arange(x[1]:rank(), "int64"):flip(0):totable() }, { Out = y[1] }
end

function mappings.Pad(x, a, y)
  need(a.mode == "constant", "not constant")
  local pads, rank = a.pads or x[2]:totable(), x[1]:rank()
  local before, after = table.move(pads, 1, rank, 1, {}), table.move(pads, rank + 1, 2 * rank, 1, {})
  return "pad", { X = x[1] }, { before = before, after = after, value = a.value or x[3]:get() }, { Out = y[1] }
end

function mappings.Concat(x, a, y)
  return "concat", { X = x[1], Y = x[2] }, { axis = a.axis }, { Out = y[1] }
end

function mappings.SoftmaxCrossEntropyLoss(x, a, y)
  need(a.reduction == "mean" and not x[3], "weights, or no mean")
  return "cross_entropy", { X = x[1], Target = x[2] }, { ignore_index = a.ignore_index }, { Out = y[1]:reshape { 1 } }
end

-- Quantization. ONNX's cases are in uint8, which is int8 with a zero point that is 128 higher.

local function signed(codes)
  return (codes:to "int64" - 128):to "int8"
end

local function scale_of(x)
  need(x[2]:numel() == 1, "a scale for each channel")
  return { scale = x[2]:sum(), zero_point = signed(x[3]):sum() }
end

function mappings.QuantizeLinear(x, _, y)
  return "quantize", { X = x[1] }, scale_of(x), { Out = signed(y[1]) }
end

function mappings.DequantizeLinear(x, _, y)
  return "dequantize", { X = signed(x[1]) }, scale_of(x), { Out = y[1] }
end

function mappings.MatMulInteger(x, _, y)
  local attrs = { a_zero_point = x[3]:sum(), b_zero_point = signed(x[4]):sum() }
  return "matmul_integer", { A = x[1], B = signed(x[2]) }, attrs, { Out = y[1] }
end

return mappings
