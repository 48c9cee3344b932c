-- Shapes with named axes, as `shapes` and `sizes` state them on an operator or a kernel.
--
-- A pattern lists a slot's axes, each a name or a fixed size; "..." first stands for any leading axes. Matching binds
-- each name where it first occurs, in the order of the slots, and lists every misfit with the size that would fit.

local fields = require "opsh.fields"
local source = require "opsh.source"
local values = require "opsh.values"

local shapes = {}

shapes.LEADING = "..."

---@alias opsh.Patterns table<string, (string|integer)[]|false> by slot

---@alias opsh.SizeRule opsh.given.SizeRule

---One way in which a call breaks a rule.
---@class opsh.Misfit
---@field id string the same whenever this rule is broken
---@field why string
---@field actual? number
---@field wanted? number the nearest that would fit
---@field multiple? integer
---@field is_structural? boolean it hides other misfits, as a wrong rank does
---@field attr? string the attribute at fault

---The least and the greatest size that a rule allows, and the step between sizes.
---@param rule opsh.SizeRule
---@return integer? low nil if the rule is malformed or allows none
---@return integer? high nil without a `max`
---@return integer step
function shapes.range(rule)
  local low, step = math.tointeger(rule.min or 0), math.tointeger(rule.multiple or 1)
  local high = rule.max and math.tointeger(rule.max)
  if not (low and step and low >= 0 and step >= 1) or (rule.max and not high) then
    return nil, nil, 1
  end
  low, high = (low + step - 1) // step * step, high and high // step * step
  return (not high or low <= high) and low or nil, high, step
end

---@param slot opsh.Slot
---@param pattern any
---@param owner string
local function check_pattern(slot, pattern, owner)
  if pattern == false and not slot.optional then
    source.raise(nil, "%s: %s is not optional, so `shapes` cannot leave it out", owner, slot.name)
  elseif pattern ~= false and (type(pattern) ~= "table" or #fields.sorted_keys(pattern) ~= #pattern) then
    source.raise(nil, '%s: the shape of %s must list its axes, such as { "N", 3 }', owner, slot.name)
  end
  for axis, size in ipairs(pattern or {}) do
    local is_name = type(size) == "string" and (size:find "^[%a_][%w_]*$" or size == shapes.LEADING and axis == 1)
    if not is_name and not (math.type(size) and math.tointeger(size) and size >= 0) then
      source.raise(nil, "%s: axis %d of %s must be a name or a size, got %s", owner, axis - 1, slot.name, size)
    end
  end
end

---@param op opsh.Descriptor
---@return opsh.Slot[] the inputs, then the outputs
function shapes.slots(op)
  return table.move(op.outputs, 1, #op.outputs, #op.inputs + 1, fields.merge(op.inputs))
end

---@param op opsh.Descriptor
---@param patterns opsh.Patterns
---@param owner string who declared them
function shapes.check_patterns(op, patterns, owner)
  local slots = shapes.slots(op)
  fields.check_keys(patterns, fields.names(slots), ("slot of %s:"):format(op.name))
  for _, slot in ipairs(slots) do
    if patterns[slot.name] ~= nil then
      check_pattern(slot, patterns[slot.name], owner)
    end
  end
end

---@param ... opsh.Patterns?
---@return string[] the names of their axes, sorted
function shapes.names(...)
  local names = {}
  for i = 1, select("#", ...) do
    for _, pattern in pairs(select(i, ...) or {}) do
      for _, size in ipairs(pattern or {}) do
        if type(size) == "string" and size ~= shapes.LEADING then
          names[size] = true
        end
      end
    end
  end
  return fields.sorted_keys(names)
end

---@param rules table<string, opsh.SizeRule>
---@param names string[] those that may have a rule
---@param owner string
function shapes.check_sizes(rules, names, owner)
  fields.check_keys(rules, names, "size")
  for name, rule in pairs(rules) do
    fields.check(rule, "SizeRule", ("%s: size %s"):format(owner, name))
    if not shapes.range(rule) then
      source.raise(nil, "%s: no whole number satisfies the `min`, `max` and `multiple` of size %s", owner, name)
    end
  end
end

---@param slot string
---@param pattern (string|integer)[]
---@param shape integer[]
---@param n table<string, any> added to
---@param misfits opsh.Misfit[] added to
local function match_slot(slot, pattern, shape, n, misfits)
  local function misfit(id, actual, wanted, detail)
    local why = ("%s must have shape %s%s, got %s"):format(
      slot,
      values.shape_text(pattern),
      detail,
      values.shape_text(shape)
    )
    table.insert(
      misfits,
      { id = slot .. id, why = why, actual = actual, wanted = wanted, is_structural = id == " rank" }
    )
  end
  if pattern[1] == shapes.LEADING and #shape >= #pattern - 1 then
    local leading = table.move(shape, 1, #shape - #pattern + 1, 1, {})
    n[shapes.LEADING] = n[shapes.LEADING] or leading
    local open = table.move(pattern, 2, #pattern, #n[shapes.LEADING] + 1, fields.merge(n[shapes.LEADING]))
    return match_slot(slot, open, shape, n, misfits)
  elseif #shape ~= #pattern then
    return misfit(" rank", #shape, pattern[1] == shapes.LEADING and #pattern - 1 or #pattern, "")
  end
  for axis, size in ipairs(pattern) do
    local actual, is_name = shape[axis], type(size) == "string"
    local wanted = is_name and (n[size] or -1) or size
    if wanted == -1 and is_name then
      n[size] = actual
    elseif actual ~= wanted and actual ~= -1 and wanted ~= -1 then
      misfit(" " .. axis, actual, wanted, is_name and (" with %s = %d"):format(size, wanted) or "")
    end
  end
end

---Libraries save a statistic of each row as [rows] or as [rows, 1]. So the pattern of an intermediate output may leave
---out a last axis of size 1.
---@param slot opsh.Slot
---@param patterns opsh.Patterns
---@param shape integer[]
---@param n table<string, any> the sizes known so far
---@return integer[] the shape as the pattern has it
function shapes.as_listed(slot, patterns, shape, n)
  local pattern = slot.intermediate and shape[#shape] == 1 and patterns[slot.name]
  local leading = pattern and pattern[1] == shapes.LEADING and n[shapes.LEADING]
  if pattern and #shape - 1 == (leading and #leading + #pattern - 1 or #pattern) then
    return table.move(shape, 1, #shape - 1, 1, {})
  end
  return shape
end

---Binds names to sizes. A size of -1 is unknown, and fits anything. Absent slots are passed over.
---@param slots opsh.Slot[]
---@param patterns opsh.Patterns
---@param given opsh.Shapes
---@param n table<string, any> the sizes known so far, added to
---@param misfits opsh.Misfit[] added to
function shapes.match(slots, patterns, given, n, misfits)
  for _, slot in ipairs(slots) do
    local pattern, shape = patterns[slot.name], given[slot.name]
    if pattern and shape then
      match_slot(slot.name, pattern, shapes.as_listed(slot, patterns, shape, n), n, misfits)
    end
  end
end

---@param name string
---@param rule opsh.SizeRule
---@param size? integer
---@param misfits opsh.Misfit[] added to
function shapes.limit(name, rule, size, misfits)
  local low, high, step = shapes.range(rule)
  if not size or size == -1 then
    return
  end
  local wanted = math.min(math.max((size + step - 1) // step * step, assert(low)), high or math.maxinteger)
  if wanted ~= size then
    local demand = size < (rule.min or 0) and "at least " .. rule.min
      or size > (rule.max or size) and "at most " .. rule.max
      or "a multiple of " .. step
    local why = ("%s must be %s, got %d"):format(name, demand, size)
    table.insert(misfits, { id = name, why = why, actual = size, wanted = wanted, multiple = step })
  end
end

---@param pattern (string|integer)[]
---@param n table<string, any>
---@return integer[]? nil if one of its names is not bound
function shapes.fill(pattern, n)
  local shape = {}
  for _, size in ipairs(pattern) do
    local bound = type(size) ~= "string" and math.tointeger(size) or n[size]
    if not bound then
      return nil
    end
    local sizes = type(bound) == "table" and bound or { bound }
    table.move(sizes, 1, #sizes, #shape + 1, shape)
  end
  return shape
end

return shapes
