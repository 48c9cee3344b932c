-- Resizing of images, one axis after the other.
--
-- A kernel rounds its source coordinates, so near a pixel's own coordinate it may land on either side. Each result is
-- therefore written in terms of the closest pixel, found in integers, and of the coordinate's distance from it, which
-- carries the rounding.

local common = require "opsh.stock.common"
local tensors = require "opsh.core.tensor"
local trace = require "opsh.trace"
local windows = require "opsh.stock.windows"

---Up to this side, a float32 coordinate is off by well under half a pixel.
local LONGEST_SIDE = 1 << 18

---@param x opsh.Tensor
---@param axis integer
---@param pixels opsh.Tensor one past an edge stands for the edge
---@return opsh.Tensor
local function pick(x, axis, pixels)
  return x:take(axis, pixels:clamp(0, x:size(axis) - 1))
end

---@param axis integer 2 or 3
---@param vector opsh.Tensor
---@return opsh.Tensor that broadcasts along that axis
local function along(axis, vector)
  return axis == 2 and vector:reshape { -1, 1 } or vector
end

---@param numerators opsh.Tensor integers
---@param denominator integer
---@param shift number what a kernel subtracts from its quotients to get these
---@return opsh.Tensor pixels the closest integers
---@return opsh.Tensor distances of the quotients from them
local function locate(numerators, denominator, shift)
  local pixels = (2 * numerators + denominator) // (2 * denominator)
  -- Unlike a number, a tensor is never taken for an exact divisor. Kernels also divide by the inverse ratio.
  local quotients = (numerators + shift * denominator) / tensors.full({}, denominator)
  return pixels, quotients - (pixels + shift)
end

---@param a integer
---@param b integer
---@return boolean
local function differ_by_power_of_two(a, b)
  local ratio = math.max(a, b) // math.min(a, b)
  return math.max(a, b) % math.min(a, b) == 0 and ratio & (ratio - 1) == 0
end

---@param x opsh.Tensor
---@param axis integer
---@param length integer
---@return opsh.Tensor
local function nearest(x, axis, length)
  local numerators = tensors.arange(length, "int64") * x:size(axis)
  if differ_by_power_of_two(x:size(axis), length) then
    return pick(x, axis, numerators // length)
  end
  local pixels, is_before = trace.in_full_width(function()
    local closest, distances = locate(numerators, length, 0)
    return closest, distances:lt(0)
  end)
  return tensors.where(along(axis, is_before), pick(x, axis, pixels - 1), pick(x, axis, pixels))
end

---@param x opsh.Tensor
---@param axis integer
---@param length integer
---@param aligns_corners boolean
---@return opsh.Tensor
local function linear(x, axis, length, aligns_corners)
  local targets, side = tensors.arange(length, "int64"), x:size(axis)
  local pixels, distances = trace.in_full_width(function()
    if aligns_corners then
      return locate(targets * (side - 1), math.max(length - 1, 1), 0)
    end
    return locate((2 * targets + 1) * side - length, 2 * length, 0.5)
  end)
  local centre = pick(x, axis, pixels)
  -- A kernel rounds the weight of the later pixel, and takes the earlier one's from that.
  local earlier = tensors.where(distances:lt(0), 1 - (1 + distances), 0)
  local backward = (pick(x, axis, pixels - 1) - centre) * along(axis, earlier)
  return centre + backward + (pick(x, axis, pixels + 1) - centre) * along(axis, distances:maximum(0))
end

local MODES = { nearest = nearest, bilinear = linear }

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function resized_shape(shapes, attrs)
  if not MODES[attrs.mode] then
    common.refuse('mode must be "nearest" or "bilinear", got "%s"', attrs.mode)
  elseif attrs.align_corners and attrs.mode == "nearest" then
    common.refuse 'align_corners needs mode "bilinear"'
  end
  return { shapes.X[1], shapes.X[2], table.unpack(windows.per_axis("size", attrs.size, 2, 1)) }
end

---@param g opsh.Draw
---@param name string
---@param side integer
---@return integer
local function draw_length(g, name, side)
  local likely = { 2 * side, 2 * side, 3 * side, side, side // 2, false, false, false }
  return g:size { name = name, min = 1, max = LONGEST_SIDE, likely = likely }
end

---@param g opsh.Draw
---@return opsh.Values
---@return opsh.Attrs
local function generate(g)
  local attrs = { mode = g:attr "mode" }
  attrs.align_corners = g:attr("align_corners", { false, attrs.mode == "bilinear" })
  -- A kernel may fix align_corners alone.
  attrs.mode = attrs.align_corners and "bilinear" or attrs.mode
  local height = g:size { name = "H", min = 1, max = LONGEST_SIDE }
  local width = g:size { name = "W", min = 1, max = LONGEST_SIDE }
  attrs.size = g:attr("size", function()
    return { draw_length(g, "OH", height), draw_length(g, "OW", width) }
  end)
  local shape = { g:size { name = "N", likely = { 1, 2, false } }, g:size { name = "C", min = 1 }, height, width }
  -- Some kernels multiply a neighbour by a weight of 0, and some skip it.
  return { X = g:tensor(shape, { special = attrs.mode == "nearest" or nil }) }, attrs
end

local resize = {
  help = "Images resized, as by PyTorch's interpolate. Where rounding decides the nearest pixel, either one is right.",
  inputs = { "X" },
  outputs = { "Out" },
  attrs = {
    size = { type = "ints", help = "the result's height and width" },
    mode = {
      type = "string",
      default = "nearest",
      choices = { "nearest", "bilinear" },
      help = '"nearest" or "bilinear"',
    },
    align_corners = { type = "bool", default = false, help = "bilinear only: the corner pixels keep their centres" },
  },
  dtypes = common.FLOATS,
  shapes = { X = { "N", "C", "H", "W" }, Out = { "N", "C", "OH", "OW" } },
  sizes = { H = { min = 1 }, W = { min = 1 } },
  infer = resized_shape,
  reference = function(t, attrs)
    local x, size = t.X, windows.per_axis("size", attrs.size, 2, 1)
    -- The axis that grows less goes first, so that nothing is larger than both X and Out.
    for _, axis in ipairs(size[1] * x:size(3) < size[2] * x:size(2) and { 2, 3 } or { 3, 2 }) do
      x = MODES[attrs.mode](x, axis, size[axis - 1], attrs.align_corners)
    end
    return x
  end,
  grad = common.GRAD,
  generate = generate,
  models = {
    { N = 1, C = 64, H = 20, W = 20, size = { 40, 40 } }, -- YOLO
    { N = 1, C = 16, H = 25, W = 34, size = { 50, 67 } }, -- a feature pyramid
    { N = 1, C = 3, H = 65, W = 65, size = { 513, 513 } }, -- DeepLab
    { N = 1, C = 3, H = 480, W = 640, size = { 224, 224 } }, -- a photograph, for a classifier
  },
}

return { resize = resize }
