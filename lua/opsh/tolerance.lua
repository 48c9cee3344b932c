-- A tolerance as users state it: limits for all outputs, for some by name, or both.

local fields = require "opsh.fields"
local source = require "opsh.source"

local tolerances = {}

---@class opsh.StatedTolerance: opsh.Tolerance
---@field [string] opsh.Tolerance by output

local LIMITS = { "rtol", "atol", "ulps", "nmse" }

---@param given table
---@param place? opsh.Place
---@return opsh.Tolerance
local function read_limits(given, place)
  local limits = { rtol = given[1], atol = given[2] }
  for _, name in ipairs(LIMITS) do
    local limit = given[name] or limits[name]
    if limit and not (limit >= 0 and limit < math.huge) then
      source.raise(place, "a tolerance must be finite and not negative, got %s %s", name, limit)
    end
    limits[name] = limit
  end
  return limits
end

---@param given table `rtol` and `atol` may also stand first, in that order
---@param outputs? string[] the names that it may hold
---@param place? opsh.Place
---@return opsh.StatedTolerance
function tolerances.read(given, outputs, place)
  local schema = fields.merge(require("opsh.accepted").Tolerance)
  for _, name in ipairs(outputs or {}) do
    schema[name] = schema[name] or "table"
  end
  fields.check(given, schema, "a tolerance", place)
  local stated = read_limits(given, place) --[[@as opsh.StatedTolerance]]
  for name, limits in pairs(given) do
    if type(limits) == "table" then
      fields.check(limits, "Tolerance", "the tolerance of " .. name, place)
      stated[name] = read_limits(limits, place)
    end
  end
  return next(stated) and stated or { rtol = 0 }
end

---@param stated? opsh.StatedTolerance
---@param output string
---@return opsh.Tolerance? nil if that output keeps its derived bound
function tolerances.of_output(stated, output)
  if not stated or type(stated[output]) == "table" then
    return stated and stated[output]
  end
  local limits = read_limits(stated)
  return next(limits) and limits or nil
end

return tolerances
