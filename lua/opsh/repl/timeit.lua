-- `timeit`: a quick measurement of a function. Timing cases are the ones that gate a change.

local clock = require("opsh.core.system").clock
local text = require "opsh.report.text"

local timeit = {}

local ROUND_SECONDS, TOTAL_SECONDS, MOST_ROUNDS = 0.01, 1, 15

---@param calls integer
---@param work function
---@param ... any
---@return number seconds
local function time_round(calls, work, ...)
  local started = clock()
  for _ = 1, calls do
    work(...)
  end
  return clock() - started
end

---@param work any a function, an operator or anything else that can be called
---@param ... any its arguments
---@return number seconds per call
function timeit.timeit(work, ...)
  if type(work) ~= "function" and not rawget(debug.getmetatable(work) or {}, "__call") then
    local message = "timeit takes a function, got %s: timeit(function() ... end)"
    require("opsh.source").raise(nil, message, require("opsh.values").describe(work))
  end
  -- The first call warms the caches, and counts only if there is no time for another.
  local calls, first = 1, time_round(1, work, ...)
  local samples, deadline = { first > TOTAL_SECONDS and first or nil }, clock() + TOTAL_SECONDS
  while #samples == 0 or first <= TOTAL_SECONDS and #samples < MOST_ROUNDS and clock() < deadline do
    local seconds = time_round(calls, work, ...)
    if #samples == 0 and seconds < ROUND_SECONDS then
      calls = calls * 2
    else
      samples[#samples + 1] = seconds / calls
    end
  end
  table.sort(samples)
  local median = samples[(#samples + 1) // 2] --[[@as number]]
  local range = ("%s to %s"):format(text.duration(samples[1]), text.duration(samples[#samples]))
  local effort = ("%s of %s"):format(text.count(#samples, "round"), text.count(calls, "call"))
  print(("%s per call (the median of %s; %s)"):format(text.duration(median), effort, range))
  return median
end

return timeit
