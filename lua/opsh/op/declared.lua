-- The shape rule and the generator that follow from an operator's `shapes`, `sizes` and `values`.

local domain = require "opsh.op.domain"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local shapes = require "opsh.op.shapes"
local source = require "opsh.source"

local declared = {}

local MOST_LEADING_AXES = 3

---An integer attribute that is named like an axis gives that axis its size.
---@param op opsh.Operator
---@return string[]
local function size_attrs(op)
  local names, found = shapes.names(op.rules.shapes), {}
  for _, attr in ipairs(op.attrs) do
    if attr.type == "int" and fields.index_of(names, attr.name) then
      table.insert(found, attr.name)
    end
  end
  return found
end

---Refuses inputs that do not match the operator's patterns. A `max` only bounds its sweeps.
---@param op opsh.Operator
---@param own? function the operator's `infer`, for outputs whose shapes take arithmetic
---@return function
local function shape_rule(op, own)
  local rules, from_attrs = assert(op.rules), size_attrs(op)
  local limited = fields.sorted_keys(rules.sizes)
  return function(given, attrs)
    local n, misfits, results = {}, {}, {}
    for _, name in ipairs(from_attrs) do
      n[name] = attrs[name] >= 0 and attrs[name] or errors.fail("InvalidArgument", name .. " must not be negative")
    end
    shapes.match(op.inputs, rules.shapes, given, n, misfits)
    for _, name in ipairs(limited) do
      shapes.limit(name, { min = rules.sizes[name].min, multiple = rules.sizes[name].multiple }, n[name], misfits)
    end
    if misfits[1] then
      errors.fail("InvalidArgument", misfits[1].why)
    elseif own then
      return own(given, attrs)
    end
    for i, slot in ipairs(op.outputs) do
      results[i] = shapes.fill(rules.shapes[slot.name], n)
    end
    return table.unpack(results, 1, #op.outputs)
  end
end

---@param op opsh.Operator
---@param g opsh.Draw
---@return table<string, any> sizes by name, each drawn when it is first read
local function lazy_sizes(op, g)
  return setmetatable({}, {
    __index = function(n, name)
      if name == shapes.LEADING then
        n[name] = g:shape(name, { min_rank = 0, max_rank = MOST_LEADING_AXES })
      else
        n[name] = g:size(fields.merge(op.rules.sizes[name], { name = name }))
      end
      return n[name]
    end,
  })
end

---@param op opsh.Operator
---@return function
local function generator(op)
  local rules, from_attrs = assert(op.rules), size_attrs(op)
  return function(g)
    local n, inputs, attrs = lazy_sizes(op, g), {}, {}
    for _, slot in ipairs(op.inputs) do
      if not slot.optional or g:has(slot.name) then
        local rule, shape = rules.values[slot.name] or {}, shapes.fill(rules.shapes[slot.name], n)
        local options = { min = rule.min, max = rule.max, special = rule.special, dtype = slot.dtype }
        if rule.below then
          options.min, options.max = rule.min or 0, math.min(n[rule.below] - 1, rule.max or math.huge)
        end
        inputs[slot.name] = g:tensor(shape, options)
      end
    end
    for _, name in ipairs(from_attrs) do
      attrs[name] = n[name]
    end
    return inputs, attrs
  end
end

---@param slots opsh.Slot[]
---@param patterns opsh.Patterns
---@return string? the first slot that has no pattern
local function find_unlisted(slots, patterns)
  for _, slot in ipairs(slots) do
    if not patterns[slot.name] then
      return slot.name
    end
  end
end

---Without an `infer`, every output's axes must be known from the inputs and attributes.
---@param op opsh.Operator
local function check_outputs(op)
  local patterns, known = assert(op.rules.shapes), {}
  for _, name in ipairs(size_attrs(op)) do
    known[name] = true
  end
  for _, slot in ipairs(op.inputs) do
    for _, size in ipairs(patterns[slot.name] or {}) do
      known[size] = true
    end
  end
  local unlisted = find_unlisted(op.outputs, patterns)
  if unlisted then
    source.raise(nil, "operator %s needs `infer`, or the shape of %s in `shapes`", op.name, unlisted)
  end
  for _, slot in ipairs(op.outputs) do
    for _, size in ipairs(patterns[slot.name] or {}) do
      if type(size) == "string" and not known[size] then
        local message = "operator %s: size %s of %s is no axis of an input and no integer attribute"
        source.raise(nil, message, op.name, size, slot.name)
      end
    end
  end
end

---Checks what an operator declares, and gives it the `infer` and `generate` that follow.
---@param op opsh.Operator
function declared.complete(op)
  local rules, owner = assert(op.rules), "operator " .. op.name
  local names = shapes.names(rules.shapes)
  shapes.check_patterns(op, rules.shapes, owner)
  shapes.check_sizes(rules.sizes, names, owner)
  domain.check_values(op, rules.values, owner, "OperatorValues")
  for slot, rule in pairs(rules.values) do
    if rules.generate and (rule.special or rule.below) then
      source.raise(nil, "%s: beside `generate`, `values` can only narrow %s; give g:tensor the rest", owner, slot)
    elseif rule.below then
      fields.check_word(rule.below, names, "size")
      local size = fields.merge(rules.sizes[rule.below])
      size.min = math.max(size.min or 0, (rule.min or 0) + 1)
      rules.sizes[rule.below] = size
    end
  end
  if not rules.infer then
    check_outputs(op)
  end
  if next(rules.shapes) then
    rules.infer = shape_rule(op, rules.infer)
  end
  if not rules.generate and not find_unlisted(op.inputs, rules.shapes) then
    rules.generate, rules.is_declared = generator(op), true
  end
end

return declared
