-- Sliding windows, for convolutions and pools.
--
-- A plane is the spatial axes of one channel, flattened. A window's taps are positions in that plane, and every tap
-- in the padding has the position just past its end. So one `take` lays out all windows, whatever their number of axes.

local common = require "opsh.stock.common"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"

local windows = {}

---Each list has an item for each spatial axis.
---@class opsh.Window
---@field size integer[]
---@field stride integer[]
---@field padding integer[]
---@field dilation integer[]
---@field ceil_mode? boolean a last window may hang over the padding's end

---A list attribute with an item for each spatial axis. One item stands for all.
---@param name string
---@param given integer|integer[]
---@param rank integer
---@param least integer
---@return integer[]
function windows.per_axis(name, given, rank, least)
  local items, list = type(given) == "table" and given or { given }, {}
  if #items ~= rank and #items ~= 1 then
    common.refuse("%s must have an item for each of the %d spatial axes, got %s", name, rank, items)
  end
  for axis = 1, rank do
    list[axis] = items[axis] or items[1]
    if list[axis] < least then
      common.refuse("%s must be at least %d, got %s", name, least, items)
    end
  end
  return list
end

---@param size integer[]
---@param attrs opsh.Attrs
---@return opsh.Window
function windows.new(size, attrs)
  return {
    size = size,
    stride = windows.per_axis("stride", attrs.stride, #size, 1),
    padding = windows.per_axis("padding", attrs.padding, #size, 0),
    dilation = windows.per_axis("dilation", attrs.dilation or 1, #size, 1),
    ceil_mode = attrs.ceil_mode,
  }
end

---@param shape integer[] [batch, channels, ...]
---@return integer[]
function windows.sides(shape)
  return table.move(shape, 3, #shape, 1, {})
end

---@param window opsh.Window
---@param axis integer
---@return integer the distance that it covers
function windows.span(window, axis)
  return window.dilation[axis] * (window.size[axis] - 1) + 1
end

---@param window opsh.Window
---@param axis integer
---@return integer the shortest side that has a window
function windows.least_side(window, axis)
  local overhang = window.ceil_mode and window.stride[axis] - 1 or 0
  return math.max(windows.span(window, axis) - 2 * window.padding[axis] - overhang, 1)
end

---@param window opsh.Window
---@param axis integer
---@param side integer
---@return integer
local function count_along(window, axis, side)
  local stride, padding = window.stride[axis], window.padding[axis]
  local room = side + 2 * padding - windows.span(window, axis)
  if not window.ceil_mode then
    return room // stride + 1
  end
  local last = (room + stride - 1) // stride
  -- No window starts in the padding after the end.
  return last * stride < side + padding and last + 1 or last
end

---@param window opsh.Window
---@param shape integer[] of X
---@return integer[] how many windows there are along each spatial axis
function windows.counts(window, shape)
  local counts = {}
  for axis, side in ipairs(windows.sides(shape)) do
    local is_known, least = side ~= -1 and window.size[axis] ~= -1, windows.least_side(window, axis)
    if is_known and side < least then
      common.refuse("no window fits: axis %d of X must be at least %d, got shape %s", axis + 1, least, shape)
    end
    counts[axis] = is_known and count_along(window, axis, side) or -1
  end
  return counts
end

---@param window opsh.Window
---@param sides integer[] of the plane
---@param counts integer[] of the windows
---@param from integer the first window, in row-major order
---@param to integer past the last
---@return opsh.Tensor [taps, windows]
function windows.taps(window, sides, counts, from, to)
  local area, numbers = common.product(sides), tensors.arange(to - from, "int64") + from
  local taps, step = tensors.zeros({ 1, 1 }, "int64"), 1
  for axis = #sides, 1, -1 do
    local size = window.size[axis]
    local offsets = tensors.arange(size, "int64"):reshape { size, 1, 1 } * window.dilation[axis]
    local places = offsets + (numbers % counts[axis] * window.stride[axis] - window.padding[axis])
    places = tensors.where(places:ge(0) & places:lt(sides[axis]), places * step, area)
    taps = (places + taps):reshape { -1, to - from }
    numbers, step = numbers // counts[axis], step * sides[axis]
  end
  return taps:minimum(area)
end

---@param x opsh.Tensor [batch, channels, ...]
---@param padding? number
---@return opsh.Tensor [batch, channels, area + 1]
function windows.planes(x, padding)
  local flat = x:reshape { x:size(0), x:size(1), common.product(windows.sides(x:shape())) }
  return flat:pad({ 0, 0, 0 }, { 0, 0, 1 }, padding)
end

---Calls `visit` with the taps of one run of windows after another.
---@param window opsh.Window
---@param shape integer[] of the tensor that they slide over
---@param counts integer[]
---@param visit fun(taps: opsh.Tensor, from: integer, to: integer)
function windows.each_run(window, shape, counts, visit)
  local width = math.max(shape[1] * shape[2], 1) * common.product(window.size)
  for from, to in common.runs(common.product(counts), width, common.product(shape)) do
    visit(windows.taps(window, windows.sides(shape), counts, from, to), from, to)
  end
end

---Joins what `reduce` makes of each run of windows.
---@param window opsh.Window
---@param shape integer[] of X
---@param reduce fun(taps: opsh.Tensor, from: integer, to: integer): opsh.Tensor gives [batch, channels, windows]
---@return opsh.Tensor [batch, channels, ...]
function windows.map(window, shape, reduce)
  local counts, parts = windows.counts(window, shape), {}
  windows.each_run(window, shape, counts, function(taps, from, to)
    table.insert(parts, reduce(taps, from, to))
  end)
  local joined = parts[2] and tensors.concat(parts, 2) or parts[1]
  return joined:reshape { shape[1], joined:size(1), table.unpack(counts) }
end

---@param list integer[][] of pairs
---@param rank integer
---@return integer[][] the same options for one axis or two
function windows.options(list, rank)
  local options, seen = {}, {}
  for _, pair in ipairs(list) do
    if rank == 2 or not seen[pair[1]] then
      table.insert(options, rank == 2 and fields.merge(pair) or { pair[1] })
    end
    seen[pair[1]] = true
  end
  return options
end

return windows
