-- Which value of a draw would turn a comparison in the kernel the other way.
--
-- The kernel is traced at the draw's value, one step above it, and far above it. If the distance between a
-- comparison's two sides moved, a line through those points says where it reaches 0. That is exact for a size, a
-- multiple or a product of it. The near slope taken from the far point finds a remainder's next zero, and the far slope
-- comes close for a quotient. A wrong guess only costs one traced call.

local draw = require "opsh.search.draw"

local solve = {}

---Prime, so that every remainder differs there.
solve.FAR_STEPS = 257
---Sides further apart are addresses or hashes, or beyond any case.
local MOST_DISTANCE = 1 << 36

---The distance of a comparison's operand from its constant that gives each outcome.
solve.OUTCOMES = { "equal", "above", "below" }
local DISTANCES = { equal = 0, above = 1, below = -1 }

---@class opsh.Point
---@field value integer of the draw
---@field distances table<integer, integer> by comparison

---@param trace opsh.Trace
---@return table<integer, integer> by comparison, how far its operand first was from its constant
function solve.distances(trace)
  local distances = {}
  for _, comparison in ipairs(trace.comparisons) do
    local distance = comparison.operand - comparison.constant
    distances[comparison.site] = math.abs(distance * 1.0) < MOST_DISTANCE and distance or nil
  end
  return distances
end

---@param from opsh.Point
---@param to? opsh.Point
---@param site integer
---@return number? nil if the distance did not move
local function slope(from, to, site)
  local a, b = from.distances[site], to and to.distances[site]
  return to and a and b and a ~= b and (b - a) / (to.value - from.value) or nil
end

---@param point opsh.Point
---@param rate number
---@param site integer
---@param outcome string
---@return integer
local function crossing(point, rate, site, outcome)
  local wanted = DISTANCES[outcome]
  local exact = point.value + (wanted - point.distances[site]) / rate
  return wanted * rate < 0 and math.floor(exact) or math.ceil(exact)
end

---@param range opsh.Drawn
---@param points { base: opsh.Point, near?: opsh.Point, far?: opsh.Point }
---@param site integer
---@param outcome string
---@return integer[] values of the draw to try, the likeliest first
function solve.values(range, points, site, outcome)
  local base, far, guesses, values = points.base, points.far, {}, {}
  local near_rate, far_rate = slope(base, points.near, site), slope(base, far, site)
  if near_rate then
    table.insert(guesses, crossing(base, near_rate, site, outcome))
  end
  local is_linear = near_rate and near_rate == far_rate
  if far and near_rate and far.distances[site] and not is_linear then
    -- A remainder that just wrapped round has its usual slope everywhere else.
    table.insert(guesses, crossing(far, near_rate < -1 and 1 / range.step or near_rate, site, outcome))
  end
  if far and far_rate and not is_linear then
    local guess = crossing(far, far_rate, site, outcome)
    table.move({ guess, guess + guess // 8 }, 1, 2, #guesses + 1, guesses)
  end
  for _, guess in ipairs(guesses) do
    if guess >= range.low and guess <= range.high and guess ~= base.value then
      table.insert(values, draw.snap(range, guess))
    end
  end
  return values
end

---A product may step over its limit, as 49 C does over 2304.
---@param range opsh.Drawn
---@param points { base: opsh.Point, near?: opsh.Point, far?: opsh.Point }
---@param site integer
---@return integer[] values of the draw that come nearest on each side; none if one meets the limit
function solve.straddling(range, points, site)
  local base, rate = points.base, slope(points.base, points.near, site)
  if not rate or points.far and rate ~= slope(base, points.far, site) then
    return {}
  end
  local steps = -base.distances[site] / (rate * range.step)
  local below = base.value + math.floor(steps) * range.step
  local is_within = below >= range.low and below + range.step <= range.high
  return is_within and steps % 1 ~= 0 and { below, below + range.step } or {}
end

return solve
