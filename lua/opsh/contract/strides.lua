-- The ways in which a buffer's strides are tried. Each takes the axes in some order and leaves gaps between them.

local strides = {}

---@alias opsh.StrideKind "padded"|"stepped"|"permuted"|"mixed"

---@class opsh.StrideStyle
---@field arrange fun(rank: integer, random: opsh.Random): opsh.Arrangement
---@field poison integer fixed, so that a fault which needs one of them shows at every size
---@field placement "start"|"end"|"misaligned"
---@field rank integer the least at which it differs from the other styles
---@field kind opsh.StrideKind `strides = "rows"` allows only the first

---@class opsh.Arrangement
---@field order? integer[] the axes from 1, outermost first
---@field step? integer the innermost stride
---@field pad? fun(place: integer, stride: integer): integer how many units to add to a stride

-- As floats, these are NaN, huge and hugely negative.
local NAN, HIGH, LOW = 0xff, 0x7b, 0xfb
---Rows padded to this many elements all have the first one's alignment.
local ROUND_ROW = 16
local MOST_PAD = 7
---Beyond this many elements, a style may take only so many times a dense buffer's memory.
local FREE_SPAN, MOST_GROWTH = 1 << 16, 4

---@param rank integer
---@param a? integer
---@param b? integer
---@return integer[] the axes in order, but for these two
local function swapped(rank, a, b)
  local order = {}
  for axis = 1, rank do
    order[axis] = axis == a and b or axis == b and a or axis
  end
  return order
end

---@param rank integer
---@return integer[]
local function reversed(rank)
  local order = {}
  for axis = 1, rank do
    order[axis] = rank + 1 - axis
  end
  return order
end

---@param random opsh.Random
---@return fun(): integer
local function small_pads(random)
  return function()
    return random:int(1, MOST_PAD)
  end
end

---@param padded integer the place of the one stride to change
---@param amount fun(stride: integer): integer
---@return opsh.Arrangement
local function pad_only(padded, amount)
  return {
    pad = function(place, stride)
      return place == padded and amount(stride) or 0
    end,
  }
end

---@type opsh.StrideStyle[]
local STYLES = {}

---@param kind opsh.StrideKind
---@param rank integer
---@param poison integer
---@param placement "start"|"end"|"misaligned"
---@param arrange fun(rank: integer, random: opsh.Random): opsh.Arrangement
local function style(kind, rank, poison, placement, arrange)
  table.insert(STYLES, { kind = kind, rank = rank, poison = poison, placement = placement, arrange = arrange })
end

-- Every outer axis padded; rows padded to whole vectors; rows further apart than they are long.
style("padded", 2, NAN, "end", function(_, random)
  return { pad = small_pads(random) }
end)
style("padded", 2, HIGH, "start", function(rank)
  return pad_only(rank - 1, function(stride)
    return ROUND_ROW - stride % ROUND_ROW
  end)
end)
style("padded", 2, LOW, "misaligned", function(rank)
  return pad_only(rank - 1, function(stride)
    return stride + 1
  end)
end)
-- Dense rows, and one axis further out padded, which a test of contiguity may overlook.
for padded = 1, 3 do
  style("padded", padded + 2, NAN, "end", function(_, random)
    return pad_only(padded, small_pads(random))
  end)
end
-- Stepped; column-major, dense and padded.
style("stepped", 1, NAN, "end", function()
  return { step = 2 }
end)
style("stepped", 1, HIGH, "misaligned", function()
  return { step = 3 }
end)
style("permuted", 2, NAN, "end", function(rank)
  return { order = reversed(rank) }
end)
style("permuted", 2, LOW, "start", function(rank, random)
  return { order = reversed(rank), pad = small_pads(random) }
end)
-- A batch of transposes; the two axes before the last swapped, as attention's heads are; channels last.
style("permuted", 3, NAN, "start", function(rank)
  return { order = swapped(rank, rank - 1, rank) }
end)
style("permuted", 3, NAN, "end", function(rank)
  return { order = swapped(rank, rank - 2, rank - 1) }
end)
style("permuted", 4, NAN, "end", function(rank)
  local order = swapped(rank)
  table.insert(order, table.remove(order, 2))
  return { order = order }
end)
-- All of it at once.
style("mixed", 1, LOW, "end", function(rank, random)
  return { order = (random:permutation(rank) + 1):totable(), step = random:int(1, 2), pad = small_pads(random) }
end)

---@param kind "rows"|"any"
---@param rank integer
---@return opsh.StrideStyle[]
function strides.styles(kind, rank)
  local styles = {}
  for _, candidate in ipairs(STYLES) do
    if rank >= candidate.rank and (kind == "any" or candidate.kind == "padded") then
      table.insert(styles, candidate)
    end
  end
  return styles
end

---@param shape integer[]
---@param arrangement opsh.Arrangement
---@param unit integer
---@return integer[] strides
---@return integer extent
local function lay_out(shape, arrangement, unit)
  local list, stride = {}, arrangement.step or 1
  for place = #shape, 1, -1 do
    local axis = arrangement.order and arrangement.order[place] or place
    if place < #shape and arrangement.pad then
      stride = stride + unit * arrangement.pad(place, stride // unit)
    end
    list[axis], stride = stride, stride * shape[axis]
  end
  return list, stride
end

---@param shape integer[] with no size of 0
---@param arrangement opsh.Arrangement
---@param unit? integer gaps are multiples of it, as of a packed block's bytes
---@return integer[]
function strides.of(shape, arrangement, unit)
  local list, extent = lay_out(shape, arrangement, unit or 1)
  local _, count = lay_out(shape, {}, 1)
  if extent <= math.max(FREE_SPAN, MOST_GROWTH * count) then
    return list
  end
  local least = pad_only(#shape - 1, function()
    return 1
  end)
  return (lay_out(shape, { order = arrangement.order, pad = least.pad }, unit or 1))
end

---@param shape integer[]
---@param axes integer[] from 1: those that repeat one element
---@param arrangement? opsh.Arrangement of the others
---@return integer[]
function strides.repeating(shape, axes, arrangement)
  local stored = table.move(shape, 1, #shape, 1, {})
  for _, axis in ipairs(axes) do
    stored[axis] = 1
  end
  local list = strides.of(stored, arrangement or {})
  for _, axis in ipairs(axes) do
    list[axis] = 0
  end
  return list
end

return strides
