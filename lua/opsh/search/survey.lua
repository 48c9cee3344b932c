-- What a generator draws, found by running it: each draw, and the range of it that the kernel takes.
--
-- The kernel's range is measured, not derived: a size is wished to be 0, huge and many things between, and the values
-- that repair leaves give its least, its greatest and, as their common divisor, its step.

local draw = require "opsh.search.draw"
local fields = require "opsh.fields"
local steer = require "opsh.search.steer"
local values = require "opsh.values"

local survey = {}

---@class opsh.Range: opsh.Drawn
---@field context table<string, integer> the choices of a case in which it was drawn
---@field is_extent? boolean a size that changes a shape, unlike a position

---@class opsh.Survey
---@field ranges opsh.Range[] in the order of their first use
---@field usual? opsh.Sketch the cheapest ordinary case; nil if the kernel takes none
---@field obstacle? string why it takes none
---@field sizes opsh.Range[] those of the ranges that are sizes, or integers too many to list
---@field choices opsh.Range[] the others
---@field has_patterns? boolean it draws masks, indices or special values

local ROUNDS, FORCING_ROUNDS = 24, 6
local STEP_PROBES = { 1, 37, 101, 130, 259, 1027 }
---Far enough to meet any `max` that the large cases would not meet by themselves.
local FAR = 1 << 16
---A size with nothing but likely values, as a filter's side, is taken only this far past its least.
local SHORT_REACH = 32

---An attribute that the generator cannot be steered to is given its fixed value afterwards.
---@param space opsh.Space
local function find_forced(space)
  local misses = {}
  for round = 1, next(space.fixed.attrs) and FORCING_ROUNDS or 0 do
    local sketch, missed = steer.grant(space, { seed = "forcing " .. round }), {}
    for _, misfit in ipairs(sketch and sketch.misfits or {}) do
      missed[misfit.attr or ""] = true
    end
    for name in pairs(missed) do
      misses[name] = (misses[name] or 0) + 1
    end
  end
  for name, value in pairs(space.fixed.attrs) do
    if misses[name] == FORCING_ROUNDS then
      space.forced[name] = value
    end
  end
end

---@param sketch opsh.Sketch
---@return table<string, integer>
local function choices_of(sketch)
  local choices = {}
  for _, drawn in ipairs(sketch.drawn) do
    if drawn.kind ~= "size" then
      choices[drawn.key] = drawn.value
    end
  end
  return choices
end

---@param found opsh.Survey
---@param by_key table<string, opsh.Range>
---@param sketch opsh.Sketch
local function add_draws(found, by_key, sketch)
  for _, drawn in ipairs(sketch.drawn) do
    local range = by_key[drawn.key]
    if not range then
      range = fields.merge(drawn, { context = choices_of(sketch) })
      by_key[drawn.key] = range
      table.insert(found.ranges, range)
    end
    range.low, range.high = math.min(range.low, drawn.low), math.max(range.high, drawn.high)
  end
end

---@param a integer
---@param b integer
---@return integer
local function common_divisor(a, b)
  return b == 0 and a or common_divisor(b, a % b)
end

---@param space opsh.Space
---@param range opsh.Range
---@param value integer
---@return opsh.Sketch?
local function probe(space, range, value)
  local sketch =
    steer.grant(space, { seed = "probe", scale = "one", draws = range.context, pins = { [range.key] = value } })
  return steer.fits(sketch) and assert(sketch).recipe.draws[range.key] and sketch or nil
end

---@param space opsh.Space
---@param range opsh.Range changed
local function narrow(space, range)
  ---The value that repair left, and how far that is above what the generator alone would have made of the wish.
  local function granted(value)
    local sketch = probe(space, range, value)
    local drawn = sketch and steer.find(sketch, range.key)
    return drawn and drawn.value or 0, drawn and drawn.value - draw.snap(drawn, value) or 0
  end
  local step = 0
  for _, value in ipairs(STEP_PROBES) do
    step = common_divisor(step, (granted(value)))
  end
  -- The generator's own least may depend on its choices, as a side does on its window. Rounding that up shows no limit.
  local least, rise = granted(0)
  if rise >= math.max(step, 1) then
    range.low = least
  elseif step > range.step then
    range.low = math.min((range.low + step - 1) // step * step, least)
  end
  -- Without stand-ins, a far size could take any amount of memory.
  if (space.level or 1) == 1 then
    local greatest, excess = granted(FAR)
    range.high = excess ~= 0 and greatest < FAR // 2 and math.max(greatest, range.low) or range.high
  end
  range.step = step > range.step and range.low < range.high and step or range.step
end

---@param sketch opsh.Sketch
---@param slots opsh.Slot[]
---@return string
local function shapes_text(sketch, slots)
  local parts = {}
  for i, slot in ipairs(slots) do
    parts[i] = table.concat(sketch.shapes[slot.name] or {}, " ")
  end
  return table.concat(parts, ", ")
end

---@param space opsh.Space
---@param range opsh.Range
---@return boolean changes_shapes
---@return boolean is_reduced it changes those of the inputs alone
local function find_effect(space, range)
  local one, other = probe(space, range, range.low), probe(space, range, draw.snap(range, range.low + 7 * range.step))
  if not (one and other) or range.low == range.high then
    return true, false
  end
  local changes_inputs = shapes_text(one, space.op.inputs) ~= shapes_text(other, space.op.inputs)
  local changes_outputs = shapes_text(one, space.op.outputs) ~= shapes_text(other, space.op.outputs)
  return changes_inputs or changes_outputs, changes_inputs and not changes_outputs
end

---@param space opsh.Space
---@return boolean
local function has_several_floats(space)
  local count = 0
  for _, slot in ipairs(space.op.inputs) do
    count = count + (values.DTYPES[slot.dtype or space.dtype].kind == "float" and 1 or 0)
  end
  return count > 1
end

---@param space opsh.Space
---@return boolean
local function has_size_rules(space)
  for _, own in ipairs(space.domains) do
    if next(own.shapes) or next(own.sizes) or next(own.formats) then
      return true
    end
  end
  return false
end

---@param space opsh.Space
---@param range opsh.Range changed
local function study_size(space, range)
  if has_size_rules(space) then
    narrow(space, range)
  end
  local is_extent, is_reduced = find_effect(space, range)
  range.is_extent = is_extent
  if (is_reduced or range.low == range.high) and has_several_floats(space) then
    space.sums_products = true
  end
  local reach = range.likely and not fields.index_of(range.likely, false) and range.low + SHORT_REACH or math.huge
  -- A size that could only be 0 would leave the kernel's loop over it untried.
  local limit = math.max(math.min(space.largest or math.huge, reach), range.step)
  range.high = math.max(range.low, math.floor(math.min(range.high, limit)) // range.step * range.step)
end

---@param space opsh.Space with a `largest`
---@param found opsh.Survey with a usual case
---@return number the longest axis to allow: `largest`, or what the least case needs
local function find_longest(space, found)
  local longest_axis, pins = require("opsh.search.agenda").longest_axis, {}
  for _, range in ipairs(found.sizes) do
    pins[range.key] = range.step > space.largest and range.high or nil
  end
  local least = steer.grant(space, { seed = "least", scale = "least", pins = pins })
  local usual = next(pins) and least or assert(found.usual)
  local needed = math.min(longest_axis(usual, space.op), longest_axis(least or usual, space.op))
  return math.max(assert(space.largest), needed)
end

---Also tells the space what it found, for its fresh draws and its costs.
---@param space opsh.Space
---@return opsh.Survey
function survey.take(space)
  local found, by_key = { ranges = {}, sizes = {}, choices = {} }, {}
  find_forced(space)
  for round = 1, ROUNDS do
    local sketch = steer.grant(space, { seed = "survey " .. round })
    if sketch and steer.fits(sketch) then
      add_draws(found, by_key, sketch)
      found.has_patterns = found.has_patterns or sketch.has_patterns
      found.usual = found.usual and found.usual.cost <= sketch.cost and found.usual or sketch
    else
      found.obstacle = sketch and (sketch.refusal or sketch.misfits[1].why) or "they are too large"
    end
  end
  for _, range in ipairs(found.ranges) do
    if range.kind == "size" then
      study_size(space, range)
    end
    table.insert(draw.is_wide(range) and found.sizes or found.choices, range)
  end
  space.ranges, space.sums_products = by_key, space.sums_products or next(space.domains[1].formats) ~= nil
  space.longest = space.largest and found.usual and find_longest(space, found)
  return found
end

return survey
