-- The one place where a clock decides which cases run. Counts of work cannot see into a kernel that is quadratic in a
-- size, or a reference in another process. Neither must fail or stall a sweep, so cases that are about to take far
-- longer than their estimate are left out. The margins are wide: an ordinary kernel never meets them, even under load.

local costs = require "opsh.search.cost"
local system = require "opsh.core.system"

---@class opsh.Pace
---@field last table<string, { size: integer, seconds: number, is_slow: boolean }> by draw, its longest case so far
---@field most_seconds number of one case
---@field deadline number
---@field started number of the current case, in seconds of CPU time
local Pace = {}
Pace.__index = Pace

---Up to this size every kernel must cope.
Pace.LONG = 5000
---A case is slow if it takes this many times its estimate, and at least this many seconds of CPU time.
local SLOW_FACTOR, SLOW_SECONDS = 8, 0.1
---A whole list may take this many times its estimate, and this many seconds more.
local LIST_FACTOR, LIST_SECONDS = 30, 60
local SHARE_OF_LIMIT = 0.2

---@param list opsh.Recipe[]
---@param time_limit number on one call
---@return opsh.Pace
function Pace.new(list, time_limit)
  local seconds = LIST_SECONDS
  for _, recipe in ipairs(list) do
    local is_estimated = not (recipe.example or recipe.stretch and recipe.stretch.is_mapped)
    seconds = seconds + (is_estimated and LIST_FACTOR * recipe.cost / costs.SECOND or math.huge)
  end
  local pace = { last = {}, most_seconds = SHARE_OF_LIMIT * time_limit, deadline = system.clock() + seconds }
  return setmetatable(pace, Pace)
end

---@param recipe opsh.Recipe
---@return string? key of its greatest draw
---@return integer size to which that is stretched
function Pace.longest(recipe)
  local key, size = nil, 0
  for name, value in pairs(recipe.draws) do
    if value > size or value == size and key and name < key then
      key, size = name, value
    end
  end
  return key, recipe.stretch and size // 3 * (recipe.stretch.times + 3) or size
end

---@param recipe opsh.Recipe
---@return boolean whether to run it
function Pace:begin(recipe)
  local key, size = Pace.longest(recipe)
  local last = size > Pace.LONG and self.last[key]
  self.started = os.clock()
  if last and last.is_slow and last.seconds * (size / last.size) ^ 2 > self.most_seconds then
    return false
  end
  return system.clock() < self.deadline
end

---@param recipe opsh.Recipe
function Pace:finish(recipe)
  local key, size = Pace.longest(recipe)
  local seconds = os.clock() - self.started
  if key and size > Pace.LONG and size >= (self.last[key] or { size = 0 }).size then
    local is_slow = seconds > SLOW_SECONDS and seconds > SLOW_FACTOR * recipe.cost / costs.SECOND
    self.last[key] = { size = size, seconds = seconds, is_slow = is_slow and not recipe.stretch }
  end
end

return Pace
