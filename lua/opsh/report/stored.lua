-- Goldens and baselines as text for people and for git: a summary, the values, and how two of them differ.

local check = require "opsh.core.check"
local goldens = require "opsh.store.goldens"
local tensors = require "opsh.core.tensor"
local text = require "opsh.report.text"

local stored = {}

local VALUES_PER_LINE, SHOWN_DIFFERENCES = 8, 3

---@param piece opsh.Piece
---@return string
local function name_of(piece)
  return text.line(piece.items and piece.value and ("%s[%d]"):format(piece.slot, piece.item) or piece.slot)
end

---Such as "int64 [5, 1] offsets [[0, 2, 5]]".
---@param value? opsh.Tensor
---@return string
local function type_of(value)
  if not value then
    return "an empty array"
  end
  local offsets = value:offsets()
  local lod = offsets and " offsets " .. goldens.list_text(offsets) or ""
  return (("%s %s%s"):format(value:dtype(), goldens.list_text(value:shape()), lod):gsub(",", ", "))
end

---@param shape integer[]
---@param flat integer
---@return string
local function index_text(shape, flat)
  local index = {}
  for axis = #shape, 1, -1 do
    index[axis], flat = flat % shape[axis], flat // shape[axis]
  end
  return "[" .. table.concat(index, ", ") .. "]"
end

---Every element, exactly. A line begins with the index of its first element, and stays within one row.
---@param value opsh.Tensor
---@param lines string[]
local function add_elements(value, lines)
  local shape, first = value:shape(), 0
  local width = shape[#shape] or 1
  while first < value:numel() do
    local elements = {}
    for i = 1, math.min(VALUES_PER_LINE, width - first % width) do
      elements[i] = tensors.element_text(value, first + i - 1)
    end
    lines[#lines + 1] = ("    %s %s"):format(index_text(shape, first), table.concat(elements, " "))
    first = first + #elements
  end
end

---@class opsh.StoredText
---@field summary fun(entry: any): string
---@field details fun(entry: any, lines: string[], exact: boolean) `exact` leaves out no element and no digit
---@field differences fun(old: any, new: any, lines: string[])

local golden = {}
stored.golden = golden --[[@as opsh.StoredText]]

---@param entry opsh.Golden
---@return string
function golden.summary(entry)
  local types = {}
  for i, piece in ipairs(goldens.pieces(entry)) do
    types[i] = name_of(piece) .. " " .. type_of(piece.value):gsub(" offsets .*", " with LoD")
  end
  return table.concat(types, ", ")
end

---@param entry opsh.Golden
---@param lines string[]
---@param exact boolean
function golden.details(entry, lines, exact)
  for _, piece in ipairs(goldens.pieces(entry)) do
    local printed = piece.value and not exact and ("\n" .. tostring(piece.value)):gsub("\n", "\n    ")
    lines[#lines + 1] = ("  %s:%s"):format(name_of(piece), printed or (" " .. type_of(piece.value)))
    if piece.value and exact then
      add_elements(piece.value, lines)
    end
  end
end

---@param old string an element's text
---@param new string
---@return number distance infinite if either is not finite
---@return number size of the old one
local function distance(old, new)
  local truth = { ["true"] = 1, ["false"] = 0 }
  local a, b = truth[old] or tonumber(old), truth[new] or tonumber(new)
  if not (a and b) then
    return math.huge, 0
  end
  -- Integers of one sign subtract exactly; with different signs they could wrap.
  return math.abs((a < 0) == (b < 0) and b - a or b - (a + 0.0)), math.abs(a + 0.0)
end

---@param old opsh.Tensor flat
---@param new opsh.Tensor
---@return opsh.Tensor in float64
local function subtract(old, new)
  local half = ({ int64 = "int32", uint64 = "uint32" })[old:dtype()]
  if not half then
    return old:to "float64" - new:to "float64"
  end
  -- Neighbouring 64-bit integers may be one float64, so their halves are subtracted apart.
  local function subtract_halves(dtype, index)
    local shape = { old:numel(), 2 }
    local a, b = tensors.from_bytes(old:bytes(), dtype, shape), tensors.from_bytes(new:bytes(), dtype, shape)
    return subtract(a:take(1, index), b:take(1, index))
  end
  return subtract_halves(half, 1) * 2 ^ 32 + subtract_halves("uint32", 0)
end

---@param old opsh.Tensor
---@param new opsh.Tensor of the same type
---@return integer count how many elements differ in any bit
---@return { flat: integer, distance: number, size: number }[] worst the largest differences, largest first
local function compare_elements(old, new)
  old, new = old:reshape { old:numel() }, new:reshape { new:numel() }
  local differs, gaps = check.shares(old, new, { rule = "bits" }):gt(1), subtract(old, new):abs()
  local ranks = tensors.where(differs, tensors.where(gaps:isnan(), math.huge, gaps), -1)
  local count, worst = differs:sum(), {}
  for rank = 1, math.min(count, SHOWN_DIFFERENCES) do
    local flat = ranks:argmax()
    local by, of = distance(tensors.element_text(old, flat), tensors.element_text(new, flat))
    worst[rank] = { flat = flat, distance = by, size = of }
    ranks:set(flat, -1)
  end
  return count, worst
end

---@param name string
---@param old opsh.Tensor
---@param new opsh.Tensor
---@param lines string[]
local function add_value_differences(name, old, new, lines)
  local count, worst = compare_elements(old, new)
  if count > 0 then
    local summary = "  %s: %d of %d elements differ, by at most %.6g"
    lines[#lines + 1] = summary:format(name, count, old:numel(), worst[1].distance)
  end
  for _, element in ipairs(worst) do
    lines[#lines + 1] = ("    %s %s -> %s%s"):format(
      index_text(old:shape(), element.flat),
      tensors.element_text(old, element.flat),
      tensors.element_text(new, element.flat),
      element.size > 0 and (" (relative %.2g)"):format(element.distance / element.size) or ""
    )
  end
end

---@param old opsh.Golden
---@param new opsh.Golden
---@param lines string[]
function golden.differences(old, new, lines)
  local unmatched = {}
  for _, piece in ipairs(goldens.pieces(old)) do
    unmatched[name_of(piece)] = piece
  end
  for _, piece in ipairs(goldens.pieces(new)) do
    local name = name_of(piece)
    local before = unmatched[name]
    if not before or type_of(before.value) ~= type_of(piece.value) then
      lines[#lines + 1] = ("  %s: %s -> %s"):format(
        name,
        before and type_of(before.value) or "nothing",
        type_of(piece.value)
      )
    elseif piece.value then
      add_value_differences(name, before.value, piece.value, lines)
    end
    unmatched[name] = nil
  end
  for _, piece in ipairs(goldens.pieces(old)) do
    lines[#lines + 1] = unmatched[name_of(piece)]
      and ("  %s: %s -> nothing"):format(name_of(piece), type_of(piece.value))
  end
end

local baseline = {}
stored.baseline = baseline --[[@as opsh.StoredText]]

---@param entry opsh.Baseline
---@return string
function baseline.summary(entry)
  return ("%s, spread %.1f%%"):format(text.duration(entry.seconds), 100 * entry.spread)
end

---@param entry opsh.Baseline
---@param lines string[]
---@param exact boolean
function baseline.details(entry, lines, exact)
  local number, loads = exact and "%.17g" or "%.3g", {}
  lines[#lines + 1] = ("  seconds: %s (%s)"):format(number:format(entry.seconds), text.duration(entry.seconds))
  lines[#lines + 1] = "  spread: " .. number:format(entry.spread)
  for load, seconds in pairs(entry.calibration) do
    loads[#loads + 1] = ("  calibration %s: %s"):format(text.line(load), number:format(seconds))
  end
  table.sort(loads)
  table.move(loads, 1, #loads, #lines + 1, lines)
end

---@param old opsh.Baseline
---@param new opsh.Baseline
---@param lines string[]
function baseline.differences(old, new, lines)
  lines[#lines + 1] = "  " .. text.time_change(old.seconds, new.seconds)
end

return stored
