-- Pooling over windows of two axes.

local common = require "opsh.stock.common"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local trace = require "opsh.trace"
local windows = require "opsh.stock.windows"

local pools = {}

-- An option that is listed twice is drawn twice as often.
-- stylua: ignore
local SIZES = {
  { 2, 2 }, { 2, 2 }, { 3, 3 }, { 3, 3 }, { 3, 3 }, { 1, 1 }, { 1, 2 }, { 3, 1 }, { 2, 3 }, { 4, 4 }, { 5, 5 },
  { 7, 7 }, { 2, 9 }, { 13, 13 }, { 17, 16 },
}
local DILATIONS = { { 1, 1 }, { 1, 1 }, { 1, 1 }, { 2, 2 }, { 1, 2 }, { 3, 1 } }
local SHAPES = { X = { "N", "C", "H", "W" }, Out = { "N", "C", "OH", "OW" } }
local ATTRS = {
  size = { type = "ints", help = "the height and width of a window" },
  stride = { type = "ints", default = {}, help = "if empty, the same as size" },
  padding = { type = "ints", default = { 0, 0 }, help = "at most half of size" },
  ceil_mode = { type = "bool", default = false, choices = { false, true }, help = "keep a last, partial window" },
}

---@param attrs opsh.Attrs
---@return opsh.Window
local function window_of(attrs)
  local size = windows.per_axis("size", attrs.size, 2, 1)
  local has_stride = type(attrs.stride) ~= "table" or #attrs.stride > 0
  return windows.new(size, has_stride and attrs or fields.merge(attrs, { stride = size }))
end

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function pooled_shape(shapes, attrs)
  local window = window_of(attrs)
  for axis, padding in ipairs(window.padding) do
    if 2 * padding > window.size[axis] then
      common.refuse("padding must be at most half of size, got %s for %s", window.padding, window.size)
    end
  end
  return { shapes.X[1], shapes.X[2], table.unpack(windows.counts(window, shapes.X)) }
end

---@param g opsh.Draw
---@return opsh.Attrs
local function draw_window(g)
  local size = windows.per_axis("size", g:attr("size", SIZES), 2, 1)
  local half = { size[1] // 2, size[2] // 2 }
  local padding = g:attr("padding", { { 0, 0 }, { 0, 0 }, half, half, { math.min(half[1], 1), 0 }, { 0, half[2] } })
  -- A kernel may fix the padding alone.
  for axis, count in ipairs(windows.per_axis("padding", padding, 2, 0)) do
    size[axis] = math.max(size[axis], 2 * count)
  end
  local stride = g:attr("stride", { { 1, 1 }, { 2, 2 }, { 2, 2 }, size, { 1, 2 }, { 2, 1 }, { 3, 3 }, { 4, 5 } })
  return { size = size, stride = stride, padding = padding, ceil_mode = g:attr "ceil_mode" }
end

---@param g opsh.Draw
---@param attrs opsh.Attrs
---@return opsh.Values
---@return opsh.Attrs
local function draw_input(g, attrs)
  local window = window_of(attrs)
  local shape = { g:size { name = "N", likely = { 1, 2, false } }, g:size { name = "C", min = 1 } }
  for axis, name in ipairs { "H", "W" } do
    -- A dilated window could step over a shorter side, and hold nothing but padding.
    local least = math.max(windows.least_side(window, axis), window.padding[axis] > 0 and window.dilation[axis] or 1)
    table.insert(shape, g:size { name = name, min = least })
  end
  return { X = g:tensor(shape, { special = true }) }, attrs
end

---@param channels integer
---@param side integer
---@param window integer[] its size, stride and padding
---@param more? opsh.Attrs
---@return table<string, any> a square layer of a real network, on one image
local function layer(channels, side, window, more)
  local size, stride, padding = table.unpack(window)
  local model = { N = 1, C = channels, H = side, W = side, ceil_mode = false }
  model.size, model.stride, model.padding = { size, size }, { stride, stride }, { padding, padding }
  return fields.merge(model, more)
end

---@param planes opsh.Tensor
---@param taps opsh.Tensor
---@return opsh.Tensor the position of each window's first maximum, or of its last NaN
local function find_winners(planes, taps)
  local elements = planes:take(2, taps)
  local top, padding = elements:max(2, true), planes:size(2) - 1
  local first = tensors.where(elements:eq(top), taps, padding):min(2)
  if not top:isnan():any() then
    return first
  end
  local last_nan = tensors.where(elements:isnan(), taps, -1):max(2)
  return tensors.where(last_nan:ge(0), last_nan, first)
end

---@param t opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Tensor maxima
---@return opsh.Tensor index
local function max_pool(t, attrs)
  local window, planes = window_of(attrs), windows.planes(t.X, common.lowest(t.X:dtype()))
  local index = windows.map(window, t.X:shape(), function(taps)
    return find_winners(planes, taps)
  end)
  -- If X was itself computed, rounding may change the winner, but hardly the maximum.
  if trace.is_uncertain(index) then
    return windows.map(window, t.X:shape(), function(taps)
      return planes:take(2, taps):max(2)
    end), index
  end
  local batch, channels, height, width = table.unpack(index:shape())
  return planes:gather(2, index:reshape { batch, channels, height * width }):reshape(index:shape()), index
end

local UNDILATED = { dilation = { 1, 1 } }

pools.max_pool2d = {
  help = "The largest element of each window, or NaN if it holds one. Its gradient goes to the element at Index.",
  inputs = { "X" },
  outputs = {
    "Out",
    { "Index", dtype = "int64", optional = true, help = "row * W + column of the first maximum, or of the last NaN" },
  },
  attrs = fields.merge(ATTRS, { dilation = { type = "ints", default = { 1, 1 } } }),
  dtypes = common.NUMBERS,
  shapes = SHAPES,
  infer = function(shapes, attrs)
    return pooled_shape(shapes, attrs), pooled_shape(shapes, attrs)
  end,
  reference = max_pool,
  grad = common.GRAD,
  generate = function(g)
    return draw_input(g, fields.merge(draw_window(g), { dilation = g:attr("dilation", DILATIONS) }))
  end,
  models = {
    layer(64, 112, { 3, 2, 1 }, UNDILATED), -- ResNet
    layer(8, 224, { 2, 2, 0 }, UNDILATED), -- VGG
    layer(64, 56, { 3, 2, 0 }, { dilation = { 1, 1 }, ceil_mode = true }), -- GoogLeNet
    layer(128, 20, { 5, 1, 2 }, UNDILATED), -- YOLO
  },
}

pools.avg_pool2d = {
  help = "The mean of each window. In ceil mode, the part of a window beyond the padding is never counted.",
  inputs = { "X" },
  outputs = { "Out" },
  attrs = fields.merge(ATTRS, { count_include_pad = { type = "bool", default = true, choices = { true, false } } }),
  dtypes = common.FLOATS,
  shapes = SHAPES,
  infer = pooled_shape,
  reference = function(t, attrs)
    local window, planes = window_of(attrs), windows.planes(t.X)
    local counts, counted, sides = windows.counts(window, t.X:shape()), window, windows.sides(t.X:shape())
    if attrs.count_include_pad then
      counted = fields.merge(window, { padding = { 0, 0 } })
      sides = { sides[1] + 2 * window.padding[1], sides[2] + 2 * window.padding[2] }
    end
    return windows.map(window, t.X:shape(), function(taps, from, to)
      local divisors = windows.taps(counted, sides, counts, from, to):lt(common.product(sides)):sum(0)
      return planes:take(2, taps):sum(2) / divisors
    end)
  end,
  grad = common.GRAD,
  generate = function(g)
    return draw_input(g, draw_window(g))
  end,
  models = {
    layer(2048, 7, { 7, 1, 0 }), -- ResNet
    layer(128, 56, { 2, 2, 0 }), -- DenseNet
    layer(192, 35, { 3, 1, 1 }), -- Inception
    layer(16, 112, { 112, 112, 0 }), -- squeeze and excitation
  },
}

return pools
