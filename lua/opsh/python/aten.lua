-- ATen's operations in tensor arithmetic. Each gets its arguments by their names in its schema, and the shape of its
-- first result. PyTorch decomposes many others into these. Where a stock operator is the same function it is used,
-- since its form allows for all the usual kernels.

local stock = require("opsh.op.registry").stock
local tensors = require "opsh.core.tensor"

---@type table<string, function>
local aten = {}

local where = tensors.where

-- Elementwise

local METHODS = "abs ceil cos erf exp expm1 floor isnan log log1p sign sin sqrt tanh trunc"
for name in METHODS:gmatch "%S+" do
  aten[name] = function(a)
    return a.self[name](a.self)
  end
end
for name in ("eq ge gt le lt ne maximum minimum"):gmatch "%S+" do
  aten[name] = function(a)
    return a.self[name](a.self, a.other)
  end
end
for name in ("hardswish mish relu rsqrt sigmoid silu"):gmatch "%S+" do
  aten[name] = function(a)
    return stock[name](a.self)
  end
end

---A factor of 1 would count as a rounding.
---@param x any
---@param factor? number
---@return any
local function scaled(x, factor)
  return (factor or 1) == 1 and x or x * factor
end

---@param x opsh.Tensor
---@return opsh.Tensor
local function truth(x)
  return x:dtype() == "bool" and x or x:ne(0)
end

-- stylua: ignore
local FORMULAS = {
  add = function(a) return a.self + scaled(a.other, a.alpha) end,
  sub = function(a) return a.self - scaled(a.other, a.alpha) end,
  rsub = function(a) return a.other - scaled(a.self, a.alpha) end,
  mul = function(a) return a.self * a.other end,
  neg = function(a) return -a.self end,
  reciprocal = function(a) return 1 / a.self end,
  pow = function(a) return a.self ^ a.exponent end,
  remainder = function(a) return a.self % a.other end,
  floor_divide = function(a) return a.self // a.other end,
  round = function(a) return assert(not a.decimals) and a.self:round() end,
  sgn = function(a) return a.self:sign() end,
  exp2 = function(a) return 2 ^ a.self end,
  log2 = function(a) return a.self:log() / math.log(2) end,
  log10 = function(a) return a.self:log() / math.log(10) end,
  tan = function(a) return a.self:sin() / a.self:cos() end,
  cosh = function(a) return (a.self:exp() + a.self.exp(-a.self)) / 2 end,
  sinh = function(a) return (a.self:exp() - a.self.exp(-a.self)) / 2 end,
  clamp = function(a) return a.self:clamp(a.min, a.max) end,
  clamp_min = function(a) return a.self:maximum(a.min) end,
  clamp_max = function(a) return a.self:minimum(a.max) end,
  hardtanh = function(a) return a.self:clamp(a.min_val, a.max_val) end,
  where = function(a) return where(a.condition, a.self, a.other) end,
  masked_fill = function(a) return where(a.mask, a.value, a.self) end,
  logical_not = function(a) return ~truth(a.self) end,
  logical_and = function(a) return truth(a.self) & truth(a.other) end,
  logical_or = function(a) return truth(a.self) | truth(a.other) end,
  bitwise_not = function(a) return ~a.self end,
  bitwise_and = function(a) return a.self & a.other end,
  bitwise_or = function(a) return a.self | a.other end,
  clone = function(a) return a.self end,
  _to_copy = function(a) return a.self end,
  gelu = function(a) return stock.gelu(a.self, { approximate = a.approximate }) end,
  leaky_relu = function(a) return stock.leaky_relu(a.self, { negative_slope = a.negative_slope }) end,
  softplus = function(a) return stock.softplus(scaled(a.self, a.beta)) / a.beta end,
  elu = function(a) return scaled(stock.elu(scaled(a.self, a.input_scale), { alpha = a.alpha }), a.scale) end,
  log_sigmoid_forward = function(a) return -stock.softplus(-a.self) end,
  _softmax = function(a) return stock.softmax(a.self, { axis = a.dim }) end,
  _log_softmax = function(a) return stock.log_softmax(a.self, { axis = a.dim }) end,
  cumsum = function(a) return a.self:cumsum(a.dim) end,
  gather = function(a) return a.self:gather(a.dim, a.index) end,
  scatter_add = function(a) return a.self:scatter_add(a.dim, a.index, a.src) end,
  index_add = function(a) return a.self:index_add(a.dim, a.index, scaled(a.source, a.alpha)) end,
  embedding = function(a) return stock.embedding(a.weight, a.indices, { padding_idx = a.padding_idx }) end,
  cat = function(a) return tensors.concat(a.tensors, a.dim) end,
  mm = function(a) return a.self:matmul(a.mat2) end,
  bmm = function(a) return a.self:matmul(a.mat2) end,
  mv = function(a) return a.self:matmul(a.vec) end,
  dot = function(a) return (a.self * a.tensor):sum(0) end,
}
for name, formula in pairs(FORMULAS) do
  aten[name] = formula
end

function aten.div(a)
  local quotient = a.self / a.other
  return a.rounding_mode and quotient[a.rounding_mode](quotient) or quotient
end

function aten.addmm(a)
  local product = scaled(a.mat1:matmul(a.mat2), a.alpha)
  return a.beta == 0 and product or product + scaled(a.self, a.beta)
end

function aten.constant_pad_nd(a)
  local before, after, rank = {}, {}, a.self:rank()
  for i = 1, rank do
    before[i], after[i] = a.pad[2 * (rank - i) + 1] or 0, a.pad[2 * (rank - i) + 2] or 0
  end
  return a.self:pad(before, after, a.value)
end

-- Reductions

---Brings the axes that are reduced together as one. The replay gives each result its shape.
---@param a table
---@return opsh.Tensor
---@return integer axis
local function reduced(a)
  local x, axes = a.self, type(a.dim) == "table" and a.dim or { a.dim }
  if #axes == 1 and x:rank() > 0 then
    return x, axes[1]
  end
  local is_reduced, order, count = {}, {}, 1
  for _, axis in ipairs(axes) do
    is_reduced[axis % math.max(x:rank(), 1)] = true
  end
  for axis = x:rank() - 1, 0, -1 do
    local is_kept = axes[1] and not is_reduced[axis]
    table.insert(order, is_kept and 1 or #order + 1, axis)
    count = count * (is_kept and x:size(axis) or 1)
  end
  return (axes[1] and x:permute(order) or x):reshape { count, -1 }, 1
end

for name, method in pairs { sum = "sum", mean = "mean", amax = "max", amin = "min", any = "any", all = "all" } do
  aten[name] = function(a)
    local x, axis = reduced(a)
    return x[method](x, axis, true)
  end
end

for name, elementwise in pairs { max = "maximum", min = "minimum" } do
  local position = "arg" .. name
  aten[position] = function(a)
    local x, axis = reduced(a)
    return x[position](x, axis, true)
  end
  aten[name] = function(a)
    if a.other then
      return aten[elementwise](a)
    end
    return aten["a" .. name](a), a.dim and aten[position](a)
  end
end

function aten.logsumexp(a)
  local x, axis = reduced(a)
  return stock.logsumexp(x, { axis = axis, keep = true })
end

function aten.var(a)
  local x, axis = reduced(a)
  return stock.var(x, { axis = axis, keep = true, correction = a.correction or 1 })
end

function aten.var_mean(a)
  return aten.var(a), aten.mean(a)
end

function aten.std(a)
  return aten.var(a):sqrt()
end

function aten.sort(a)
  return a.self:sort(a.dim, a.descending)
end

function aten.topk(a)
  local sorted, positions = a.self:sort(a.dim, a.largest)
  return sorted:slice(a.dim, 0, a.k), positions:slice(a.dim, 0, a.k)
end

-- Layers

function aten.native_layer_norm(a)
  local length = require("opsh.trace.node").count(a.normalized_shape)
  local weight, bias = a.weight and a.weight:reshape { length }, a.bias and a.bias:reshape { length }
  return stock.layer_norm { X = a.input:reshape { -1, length }, Weight = weight, Bias = bias, eps = a.eps }
end

function aten.native_group_norm(a)
  return (stock.group_norm { X = a.input, Weight = a.weight, Bias = a.bias, groups = a.group, eps = a.eps })
end

---@param list integer[] with one value for all axes, or one for each
---@param rank integer
---@return integer[]
local function by_axis(list, rank)
  return { list[1], rank > 1 and (list[2] or list[1]) or nil }
end

function aten.convolution(a)
  local rank = a.input:rank() - 2
  local call = { X = a.input, Weight = a.weight, Bias = a.bias, groups = a.groups }
  for _, name in ipairs { "stride", "padding", "dilation", a.transposed and "output_padding" or nil } do
    call[name] = by_axis(a[name], rank)
  end
  return stock[(a.transposed and "conv_transpose%dd" or "conv%dd"):format(rank)](call)
end

---@param a table
---@return table the arguments that the pools share
local function pooling(a)
  return {
    X = a.self:rank() == 3 and a.self:reshape { 1, table.unpack(a.self:shape()) } or a.self,
    size = by_axis(a.kernel_size, 2),
    stride = by_axis(a.stride[1] and a.stride or a.kernel_size, 2),
    padding = by_axis(a.padding, 2),
    dilation = a.dilation and by_axis(a.dilation, 2),
    ceil_mode = a.ceil_mode,
    count_include_pad = a.count_include_pad,
  }
end

---Rounding may change which element wins, but hardly the maximum, so that is not taken through its index.
function aten.max_pool2d_with_indices(a, shape)
  local pool = pooling(a)
  local x = pool.X:pad({ 0, 0, table.unpack(pool.padding) }, { 0, 0, table.unpack(pool.padding) }, -math.huge)
  x = a.ceil_mode and x:pad({ 0, 0, 0, 0 }, { 0, 0, table.unpack(pool.stride) }, -math.huge) or x
  for i = 1, 2 do
    x = x:unfold(i + 1, pool.size[i], pool.stride[i], pool.dilation[i]):slice(i + 1, 0, shape[#shape - 2 + i])
  end
  return x:max { 4, 5 }
end

function aten.avg_pool2d(a)
  return stock.avg_pool2d(pooling(a))
end

for _, mode in ipairs { "nearest", "bilinear" } do
  aten["upsample_" .. mode .. "2d"] = function(a)
    return stock.resize { X = a.self, size = a.output_size, mode = mode, align_corners = a.align_corners }
  end
end

function aten._scaled_dot_product_flash_attention_for_cpu(a)
  return stock.attention {
    Q = a.query,
    K = a.key,
    V = a.value,
    Mask = a.attn_mask,
    causal = a.is_causal,
    scale = a.scale,
  }
end

return aten
