-- Shrinks a failing example of a built-in operator by cutting its tensors. An example lists its shapes instead of
-- drawing them, and a built-in operator is defined wherever its shape rule accepts, so no cut can leave its domain.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local cut = {}

---@alias opsh.Try fun(inputs: opsh.Values): boolean

---@class opsh.Axis
---@field slot string
---@field axis integer

---Axes that may have to change together: all of one size, those at one position, then each alone.
---@param inputs opsh.Values
---@return { size: integer, [integer]: opsh.Axis }[] largest first
local function axis_groups(inputs)
  local groups, by_key = {}, {}
  for _, slot in ipairs(fields.sorted_keys(inputs)) do
    local shape = tensors.is_tensor(inputs[slot]) and inputs[slot]:shape() or {}
    for position, size in ipairs(shape) do
      local is_matrix = position > #shape - 2 and shape[#shape - 1] == shape[#shape]
      for _, key in
        ipairs(size > 1 and { "", "from " .. position, "matrix " .. tostring(is_matrix), slot .. position } or {})
      do
        key = size .. key
        if not by_key[key] then
          by_key[key] = { size = size, order = #groups }
          groups[#groups + 1] = by_key[key]
        end
        table.insert(by_key[key], { slot = slot, axis = position - 1 })
      end
    end
  end
  table.sort(groups, function(a, b)
    return a.size > b.size or a.size == b.size and a.order < b.order
  end)
  return groups
end

---@param inputs opsh.Values
---@param group opsh.Axis[]
---@param from integer
---@param to integer
---@return opsh.Values
local function sliced(inputs, group, from, to)
  local parts = fields.merge(inputs)
  for _, member in ipairs(group) do
    parts[member.slot] = parts[member.slot]:slice(member.axis, from, to)
  end
  return parts
end

---@param inputs opsh.Values
---@param try opsh.Try
---@return boolean
local function cut_axes(inputs, try)
  for _, group in ipairs(axis_groups(inputs)) do
    local size = group.size
    -- Keeping a multiple of a block in the cut keeps the same tail.
    local length = 1 << math.floor(math.log(size - 1, 2))
    if try(sliced(inputs, group, 0, 1)) or try(sliced(inputs, group, size - 1, size)) then
      return true
    end
    while length > 0 do
      if try(sliced(inputs, group, 0, size - length)) or try(sliced(inputs, group, length, size)) then
        return true
      end
      length = length // 2
    end
  end
  return false
end

---Drops an axis of size 1 from every input that has it; failing that, folds the last two axes into one.
---@param inputs opsh.Values
---@param try opsh.Try
---@return boolean
local function lower_rank(inputs, try)
  for _, position in ipairs { 1, 2, "fold" } do
    local lowered = {}
    for slot, value in pairs(inputs) do
      local shape = tensors.is_tensor(value) and value:shape() or {}
      if position == "fold" and #shape > 2 then
        local last = table.remove(shape)
        shape[#shape] = shape[#shape] * last
      elseif shape[position] == 1 and #shape > 1 then
        table.remove(shape, position --[[@as integer]])
      end
      lowered[slot] = tensors.is_tensor(value) and #shape < value:rank() and value:reshape(shape) or value
    end
    if try(lowered) then
      return true
    end
  end
  return false
end

---@param leaf opsh.Tensor
---@param may_replace boolean whether values unlike its own will do
---@return opsh.Tensor[] plainer values, the plainest first
function cut.plainer(leaf, may_replace)
  local candidates, wide = {}, leaf:to "float64"
  if may_replace and leaf:dtype() ~= "bool" then
    candidates[1] = (tensors.arange(leaf:numel()):reshape(leaf:shape()) + 1) % 100
  end
  if values.is_float(leaf) then
    wide = tensors.where(wide:isnan(), 0 / 0, wide)
    table.insert(candidates, tensors.where(wide:isfinite(), wide:sign() + 0.0, wide))
    local is_modest = values.largest_finite_magnitude(wide) < 1e4
    for _, factor in ipairs(is_modest and { 1, 10, 1000 } or {}) do
      -- A zero might be outside the domain, as for a divisor.
      local rounded = (wide * factor):round() / factor + 0.0
      if may_replace or rounded:eq(0):eq(wide:eq(0)):all() then
        table.insert(candidates, rounded)
      end
    end
    table.insert(candidates, wide)
  end
  for i, candidate in ipairs(candidates) do
    candidates[i] = values.is_float(leaf) and tensors.rounded(candidate, leaf:dtype()) or candidate:to(leaf:dtype())
  end
  return candidates
end

---@param inputs opsh.Values
---@param try opsh.Try
---@param may_replace boolean
local function simplify_values(inputs, try, may_replace)
  inputs = fields.merge(inputs)
  for _, slot in ipairs(fields.sorted_keys(inputs)) do
    local leaf = inputs[slot]
    for _, candidate in ipairs(tensors.is_tensor(leaf) and leaf:numel() > 0 and cut.plainer(leaf, may_replace) or {}) do
      local changed = fields.merge(inputs, { [slot] = values.with_lod_of(candidate, leaf) })
      if try(changed) then
        inputs = changed
        break
      end
    end
  end
end

---@param inputs opsh.Values
---@return string
local function identity(inputs)
  local parts = {}
  for _, slot in ipairs(fields.sorted_keys(inputs)) do
    for _, leaf in ipairs(values.leaves(inputs[slot])) do
      local lengths = leaf:lengths()
      parts[#parts + 1] = values.describe(leaf) .. check.digest(leaf) .. table.concat(lengths and lengths[1] or {}, ",")
    end
  end
  return table.concat(parts)
end

---@param op opsh.Operator
---@param inputs opsh.Values
---@param still_fails opsh.Try
function cut.inputs(op, inputs, still_fails)
  local tried = { [identity(inputs)] = true }
  local function try(candidate)
    local key = identity(candidate)
    local fails = not tried[key] and still_fails(candidate)
    tried[key], inputs = true, fails and candidate or inputs
    return fails
  end
  local own = op:get_rules().shrink
  repeat
    local has_shrunk = own and own(inputs, try) or not own and (cut_axes(inputs, try) or lower_rank(inputs, try))
  until not has_shrunk
  if not own then
    -- The slots of a gradient operator belong together, so their values are not replaced.
    simplify_values(inputs, try, not op.name:find "_grad$")
  end
end

return cut
