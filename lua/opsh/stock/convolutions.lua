-- Convolutions, as a product of the filters with the windows of X, and the transposed one as its adjoint.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"
local windows = require "opsh.stock.windows"

local convolutions = {}

local SPECIAL = { special = true }
-- An option that is listed twice is drawn twice as often.
local STRIDES = { { 1, 1 }, { 1, 1 }, { 1, 1 }, { 2, 2 }, { 2, 2 }, { 1, 2 }, { 2, 1 }, { 3, 3 }, { 4, 3 } }
local DILATIONS = { { 1, 1 }, { 1, 1 }, { 1, 1 }, { 1, 1 }, { 2, 2 }, { 1, 2 }, { 3, 1 } }
local LIKELY_FILTERS = { { 1, 3, 3, 2, 4, 5, 7, false }, { 1, 1, 3, 3, 3, 3, 2, 4, 5, 7 } }
local SIDES, FILTER_SIDES = { { "L" }, { "H", "W" } }, { { "K" }, { "KH", "KW" } }

---@param rank integer
---@return table<string, table>
local function attributes(rank)
  local function list(value)
    return { type = "ints", default = { value, rank == 2 and value or nil } }
  end
  return { stride = list(1), padding = list(0), dilation = list(1), groups = { type = "int", default = 1 } }
end

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@param filters integer how many channels the result has
---@return opsh.Window
local function check_filters(shapes, attrs, filters)
  local weight, size = shapes.Weight, windows.sides(shapes.Weight)
  if attrs.groups < 1 or weight[1] ~= -1 and weight[1] % attrs.groups ~= 0 then
    common.refuse("groups must be a divisor of axis 0 of Weight, got %d for shape %s", attrs.groups, weight)
  elseif common.product(size) == 0 then
    common.refuse("the filters must not be empty, got Weight of shape %s", weight)
  elseif shapes.Bias and (#shapes.Bias ~= 1 or common.differ(shapes.Bias[1], filters)) then
    common.refuse("Bias must have shape %s, got %s", { filters }, shapes.Bias)
  end
  return windows.new(size, attrs)
end

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function convolved_shape(shapes, attrs)
  local x, weight = shapes.X, shapes.Weight
  local window = check_filters(shapes, attrs, weight[1])
  if weight[2] ~= -1 and common.differ(x[2], weight[2] * attrs.groups) then
    local message = "X must have %d channels for Weight of shape %s with groups = %d, got shape %s"
    common.refuse(message, weight[2] * attrs.groups, weight, attrs.groups, x)
  end
  return { x[1], weight[1], table.unpack(windows.counts(window, x)) }
end

---@param out opsh.Tensor
---@param bias? opsh.Tensor
---@return opsh.Tensor
local function add_bias(out, bias)
  return bias and out + bias:reshape { bias:numel(), 1, out:rank() == 4 and 1 or nil } or out
end

---@param t opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Tensor
local function convolve(t, attrs)
  local window, groups = windows.new(windows.sides(t.Weight:shape()), attrs), attrs.groups
  local batch, channels, terms = t.X:size(0), t.Weight:size(0), t.Weight:size(1) * common.product(window.size)
  local planes, filters = windows.planes(t.X), t.Weight:reshape { groups, channels // groups, terms }
  local out = windows.map(window, t.X:shape(), function(taps, from, to)
    local columns = planes:take(2, taps):reshape { batch, groups, terms, to - from }
    return filters:matmul(columns):reshape { batch, channels, to - from }
  end)
  return add_bias(out, t.Bias)
end

---@param g opsh.Draw
---@param rank integer
---@return opsh.Window
---@return opsh.Attrs
local function draw_window(g, rank)
  local names = FILTER_SIDES[rank]
  local first = g:size { name = names[1], min = 1, likely = LIKELY_FILTERS[rank] }
  local last = rank == 2 and g:size { name = names[2], min = 1, likely = { first, first, first, first, 1, 3 } }
  local size = { first, last or nil }
  local attrs = {
    stride = g:attr("stride", windows.options(STRIDES, rank)),
    dilation = g:attr("dilation", windows.options(DILATIONS, rank)),
  }
  local same, dilation = {}, windows.per_axis("dilation", attrs.dilation, rank, 1)
  for axis = 1, rank do
    same[axis] = dilation[axis] * (size[axis] - 1) // 2
  end
  attrs.padding = g:attr(
    "padding",
    rank == 1 and { { 0 }, same, { 1 }, { 2 }, { first + 1 } }
      or { { 0, 0 }, { 0, 0 }, same, same, same, { 1, 1 }, { 0, 1 }, { 2, 0 }, { 3, 4 } }
  )
  return windows.new(size, attrs), attrs
end

---@param g opsh.Draw
---@return integer groups
---@return integer inputs the channels of one group
---@return integer outputs
local function draw_channels(g)
  local groups = g:attr("groups", function()
    return g:size { name = "groups", min = 1, likely = { 1, 1, 1, 1, 2, false, false } }
  end)
  -- With one input channel in each group, the convolution is depthwise.
  local inputs = g:size { name = "GroupIn", min = 1, likely = groups > 1 and { 1, false } or nil }
  local is_depthwise = groups > 1 and inputs == 1
  return groups, inputs, g:size { name = "GroupOut", min = 1, likely = is_depthwise and { 1, 1, false } or nil }
end

---@param g opsh.Draw
---@param rank integer
---@return opsh.Values
---@return opsh.Attrs
local function draw_convolution(g, rank)
  local window, attrs = draw_window(g, rank)
  local groups, inputs, outputs = draw_channels(g)
  local shape = { g:size { name = "N", likely = { 1, 2, false } }, groups * inputs }
  for axis, name in ipairs(SIDES[rank]) do
    table.insert(shape, g:size { name = name, min = windows.least_side(window, axis) })
  end
  attrs.groups = groups
  -- Some kernels multiply by the padding and some skip it, so only without any may a weight be NaN.
  local is_padded = math.max(table.unpack(window.padding)) > 0
  return {
    X = g:tensor(shape, SPECIAL),
    Weight = g:tensor({ groups * outputs, inputs, table.unpack(window.size) }, not is_padded and SPECIAL or nil),
    Bias = g:has "Bias" and g:tensor({ groups * outputs }, SPECIAL) or nil,
  },
    attrs
end

---@param channels integer[] the groups, and the inputs and outputs of each
---@param sides integer[]
---@param filter integer[] its size, stride and padding, and perhaps its dilation, along every axis
---@return table<string, any> a layer of a real network, on one sample
local function layer(channels, sides, filter)
  local model = { N = 1, groups = channels[1], GroupIn = channels[2], GroupOut = channels[3] }
  for axis, side in ipairs(sides) do
    model[SIDES[#sides][axis]], model[FILTER_SIDES[#sides][axis]] = side, filter[1]
  end
  for i, name in ipairs { "stride", "padding", "dilation" } do
    model[name] = windows.per_axis(name, filter[i + 1] or 1, #sides, 0) --[[@as any]]
  end
  return model
end

convolutions.conv1d = {
  help = "Convolution along one axis, without flipping the filters.",
  inputs = { "X", { "Weight", help = "GroupIn is C / groups" }, { "Bias", optional = true } },
  outputs = { "Out" },
  attrs = attributes(1),
  dtypes = common.FLOATS,
  shapes = { X = { "N", "C", "L" }, Weight = { "O", "GroupIn", "K" }, Out = { "N", "O", "OL" } },
  infer = convolved_shape,
  reference = convolve,
  grad = common.GRAD,
  generate = function(g)
    return draw_convolution(g, 1)
  end,
  models = {
    layer({ 1, 80, 384 }, { 3000 }, { 3, 1, 1 }), -- Whisper
    layer({ 1, 1, 512 }, { 16000 }, { 10, 5, 0 }), -- wav2vec 2.0
    layer({ 1536, 1, 1 }, { 128 }, { 4, 1, 3 }), -- Mamba
    layer({ 256, 1, 1 }, { 100 }, { 31, 1, 15 }), -- Conformer
  },
}

convolutions.conv2d = {
  help = "Convolution along two axes, without flipping the filters.",
  inputs = { "X", { "Weight", help = "GroupIn is C / groups" }, { "Bias", optional = true } },
  outputs = { "Out" },
  attrs = attributes(2),
  dtypes = common.FLOATS,
  shapes = { X = { "N", "C", "H", "W" }, Weight = { "O", "GroupIn", "KH", "KW" }, Out = { "N", "O", "OH", "OW" } },
  infer = convolved_shape,
  reference = convolve,
  grad = common.GRAD,
  generate = function(g)
    return draw_convolution(g, 2)
  end,
  models = {
    layer({ 1, 128, 128 }, { 14, 14 }, { 3, 1, 1 }), -- ResNet
    layer({ 1, 64, 128 }, { 28, 28 }, { 3, 2, 1 }),
    layer({ 1, 512, 32 }, { 7, 7 }, { 3, 1, 1 }),
    layer({ 1, 256, 128 }, { 14, 14 }, { 1, 2, 0 }),
    layer({ 1, 3, 64 }, { 224, 224 }, { 7, 2, 3 }),
    layer({ 96, 1, 1 }, { 56, 56 }, { 3, 2, 1 }), -- MobileNet
    layer({ 96, 1, 1 }, { 14, 14 }, { 7, 1, 3 }), -- ConvNeXt
    layer({ 32, 4, 4 }, { 28, 28 }, { 3, 1, 1 }), -- ResNeXt
    layer({ 1, 32, 32 }, { 33, 33 }, { 3, 1, 6, 6 }), -- DeepLab
    layer({ 1, 3, 192 }, { 224, 224 }, { 16, 16, 0 }), -- ViT
  },
}

---@param window opsh.Window
---@param axis integer
---@param extra integer[] the output padding
---@return integer how much longer the result is than the strides between its inputs
local function margin(window, axis, extra)
  return windows.span(window, axis) - 2 * window.padding[axis] + extra[axis]
end

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function transposed_shape(shapes, attrs)
  local x, weight = shapes.X, shapes.Weight
  local shape = { x[1], weight[2] == -1 and -1 or weight[2] * attrs.groups }
  local window = check_filters(shapes, attrs, shape[2])
  local extra = windows.per_axis("output_padding", attrs.output_padding, 2, 0)
  for axis, side in ipairs(windows.sides(x)) do
    local length = (side - 1) * window.stride[axis] + margin(window, axis, extra)
    local is_known = side ~= -1 and window.size[axis] ~= -1
    if extra[axis] >= math.max(window.stride[axis], window.dilation[axis]) then
      common.refuse("output_padding must be less than stride or dilation, got %s", extra)
    elseif is_known and (length < 1 or side == 0) then
      common.refuse("X of shape %s leaves no result along axis %d after padding %s", x, axis + 1, window.padding)
    end
    table.insert(shape, is_known and length or -1)
  end
  return shape
end

---Each element of X adds its filters into one window of the result.
---@param t opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Tensor
local function convolve_transposed(t, attrs)
  local shape = transposed_shape({ X = t.X:shape(), Weight = t.Weight:shape() }, attrs)
  local window, counts = windows.new(windows.sides(t.Weight:shape()), attrs), windows.sides(t.X:shape())
  local batch, channels, area, groups = shape[1], shape[2], shape[3] * shape[4], attrs.groups
  local inputs, size = t.X:size(1) // groups, common.product(window.size)
  local filters = t.Weight:reshape({ groups, inputs, channels // groups * size }):transpose()
  local x = t.X:reshape { batch, groups, inputs, common.product(counts) }
  local planes = tensors.zeros { batch, channels, area + 1 }
  windows.each_run(window, shape, counts, function(taps, from, to)
    local columns = filters:matmul(x:slice(3, from, to))
    planes = planes:index_add(2, taps, columns:reshape { batch, channels, size, to - from })
  end)
  return add_bias(planes:slice(2, 0, area):reshape(shape), t.Bias)
end

---@param g opsh.Draw
---@param window opsh.Window
---@return integer[]
local function draw_output_padding(g, window)
  local most = {}
  for axis, stride in ipairs(window.stride) do
    most[axis] = math.max(stride, window.dilation[axis]) - 1
  end
  return g:attr("output_padding", { { 0, 0 }, most, { math.min(most[1], 1), 0 }, { 0, math.min(most[2], 1) } })
end

---@param g opsh.Draw
---@return opsh.Values
---@return opsh.Attrs
local function draw_transposed(g)
  local window, attrs = draw_window(g, 2)
  local groups, inputs, outputs = draw_channels(g)
  attrs.groups, attrs.output_padding = groups, draw_output_padding(g, window)
  local extra = windows.per_axis("output_padding", attrs.output_padding, 2, 0)
  local shape = { g:size { name = "N", likely = { 1, 2, false } }, groups * inputs }
  for axis, name in ipairs(SIDES[2]) do
    local least = 1 - (margin(window, axis, extra) - 1) // window.stride[axis]
    table.insert(shape, g:size { name = name, min = math.max(least, 1) })
  end
  -- Kernels fill X, or the filters, with zeros to even out the strides. So neither may be NaN.
  return {
    X = g:tensor(shape),
    Weight = g:tensor { groups * inputs, outputs, table.unpack(window.size) },
    Bias = g:has "Bias" and g:tensor({ groups * outputs }, SPECIAL) or nil,
  },
    attrs
end

local transposed_attributes = attributes(2)
transposed_attributes.output_padding = { type = "ints", default = { 0, 0 }, help = "added at the end of each axis" }

convolutions.conv_transpose2d = {
  help = "The transpose of conv2d, which is its gradient with respect to X.",
  inputs = { "X", { "Weight", help = "GroupOut is O / groups" }, { "Bias", optional = true } },
  outputs = { "Out" },
  attrs = transposed_attributes,
  dtypes = common.FLOATS,
  shapes = { X = { "N", "C", "H", "W" }, Weight = { "C", "GroupOut", "KH", "KW" }, Out = { "N", "O", "OH", "OW" } },
  infer = transposed_shape,
  reference = convolve_transposed,
  grad = common.GRAD,
  generate = draw_transposed,
  models = {
    layer({ 1, 128, 64 }, { 28, 28 }, { 2, 2, 0 }), -- U-Net
    layer({ 1, 256, 128 }, { 8, 8 }, { 4, 2, 1 }), -- DCGAN
    layer({ 1, 100, 512 }, { 1, 1 }, { 4, 1, 0 }),
    layer({ 21, 1, 1 }, { 28, 28 }, { 16, 8, 4 }), -- FCN
  },
}

return convolutions
