-- The one place where a clock decides which cases run. Counts of work cannot see into a kernel that is quadratic in a
-- size, or a reference in another process. Neither must fail or stall a sweep, so cases that are about to take far
-- longer than their estimate are left out. The margins are wide: an ordinary kernel never meets them, even under load.

local costs = require "opsh.search.cost"
local system = require "opsh.core.system"

---@class opsh.Pace
---@field slow table<string, { size: integer, elements: number, seconds: number }> by draw, its last slow case
---@field was_slow table<string, boolean> by draw
---@field most_seconds number of one case
---@field deadline number
---@field started number of the current case, in seconds of CPU time
local Pace = {}
Pace.__index = Pace

---A case is slow if it takes this many times its estimate, and at least this many seconds of CPU time.
local SLOW_FACTOR, SLOW_SECONDS = 12, 0.1
---At a shorter size, slowness is a fixed cost such as that of starting threads.
local LEAST_SLOW_SIZE = 2000
---A case this long that is not slow clears its size of suspicion.
local LONG = 1 << 15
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
  local pace =
    { slow = {}, was_slow = {}, most_seconds = SHARE_OF_LIMIT * time_limit, deadline = system.clock() + seconds }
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

---A kernel that was slow along one size is taken to be quadratic in it.
---@param recipe opsh.Recipe
---@return boolean whether to run it
function Pace:begin(recipe)
  local longest, length = Pace.longest(recipe)
  self.started = os.clock()
  for key, slow in pairs(recipe.elements and self.slow or {}) do
    local size = key == longest and length or recipe.draws[key] or 1
    if slow.seconds * (recipe.elements / slow.elements) * (size / slow.size) > self.most_seconds then
      return false
    end
  end
  return system.clock() < self.deadline
end

---@param recipe opsh.Recipe
function Pace:finish(recipe)
  local seconds = os.clock() - self.started
  local key, size = Pace.longest(recipe)
  if not (key and recipe.elements and size >= LEAST_SLOW_SIZE) then
    return
  elseif seconds > SLOW_SECONDS and seconds > SLOW_FACTOR * recipe.cost / costs.SECOND then
    -- One slow case may be chance, such as fresh memory.
    self.slow[key] = self.was_slow[key] and { size = size, elements = recipe.elements, seconds = seconds } or nil
    self.was_slow[key] = true
  elseif size > LONG then
    self.was_slow[key] = nil
  end
end

return Pace
