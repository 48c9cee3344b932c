-- Cuts a failing input down, for as long as it keeps failing in the same way.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local system = require "opsh.core.system"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local shrink = {}

---@alias opsh.Try fun(inputs: opsh.Values): boolean

-- The count makes shrinking repeatable; the time stops it where attempts are slow, as after a hang.
local MOST_ATTEMPTS = 400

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
  local cut = fields.merge(inputs)
  for _, member in ipairs(group) do
    cut[member.slot] = cut[member.slot]:slice(member.axis, from, to)
  end
  return cut
end

---@param inputs opsh.Values
---@param try opsh.Try
---@return boolean
local function cut_axes(inputs, try)
  for _, group in ipairs(axis_groups(inputs)) do
    local size = group.size
    -- Keeping a multiple of a block in the cut keeps the same tail.
    local cut = 1 << math.floor(math.log(size - 1, 2))
    if try(sliced(inputs, group, 0, 1)) or try(sliced(inputs, group, size - 1, size)) then
      return true
    end
    while cut > 0 do
      if try(sliced(inputs, group, 0, size - cut)) or try(sliced(inputs, group, cut, size)) then
        return true
      end
      cut = cut // 2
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
---@param may_leave_range boolean
---@return opsh.Tensor[] plainer values, the plainest first
local function plainer(leaf, may_leave_range)
  local candidates, wide = {}, leaf:to "float64"
  local counting = tensors.arange(leaf:numel()):reshape(leaf:shape()) + 1
  candidates[1] = may_leave_range and leaf:dtype() ~= "bool" and counting - (counting / 100):floor() * 100 or nil
  if values.is_float(leaf) then
    wide = tensors.where(wide:isnan(), 0 / 0, wide)
    local finite = tensors.where(wide:isfinite(), wide, 0)
    for _, factor in ipairs { 1, 10, 1000 } do
      -- A user's generator may have kept its values inside a domain.
      local rounded = (wide * factor):round() / factor
      local is_inside = may_leave_range or rounded:sign():eq(wide:sign()):maximum(wide:isnan()):all()
      candidates[#candidates + 1] = is_inside and finite:abs():max() < 1e4 and rounded or nil
    end
    candidates[#candidates + 1] = wide
  end
  return candidates
end

---@param inputs opsh.Values
---@param try opsh.Try
---@param may_leave_range boolean
local function simplify_values(inputs, try, may_leave_range)
  inputs = fields.merge(inputs)
  for _, slot in ipairs(fields.sorted_keys(inputs)) do
    local leaf = inputs[slot]
    for _, candidate in ipairs(tensors.is_tensor(leaf) and leaf:numel() > 0 and plainer(leaf, may_leave_range) or {}) do
      local changed = fields.merge(inputs, { [slot] = values.with_lod_of(candidate:to(leaf:dtype()), leaf) })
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
---@param seconds number
---@return opsh.Values the last inputs that failed
function shrink.inputs(op, inputs, still_fails, seconds)
  local attempts, deadline, tried = 0, system.clock() + seconds, { [identity(inputs)] = true }
  local function try(candidate)
    if attempts >= MOST_ATTEMPTS or system.clock() > deadline then
      return false
    end
    local key = identity(candidate)
    if tried[key] then
      return false
    end
    tried[key], attempts = true, attempts + 1
    local fails = still_fails(candidate)
    inputs = fails and candidate or inputs
    return fails
  end
  local own = op:get_rules().shrink
  repeat
    local has_shrunk = own and own(inputs, try)
      or not own and (cut_axes(inputs, try) or op.folder and lower_rank(inputs, try))
  until not has_shrunk
  if not own then
    attempts = math.min(attempts, MOST_ATTEMPTS - 20)
    -- The slots of a gradient operator belong together, so their values are not replaced.
    simplify_values(inputs, try, op.folder ~= nil and not op.name:find "_grad$")
  end
  return inputs
end

return shrink
