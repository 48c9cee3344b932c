-- Timing of a Lua call, by the same rule as peers.py.
local measure = {}

local SAMPLE_SECONDS, SAMPLES, CASE_SECONDS, MEAN_SECONDS = 0.003, 7, 0.1, 0.06

---The call stands in the loop itself, because a function around it would show in the time of a tiny one.
---@return fun(count: integer) loop
---@return function once returns the call's results
function measure.compile(call, inputs)
  local lines = { "local inputs = ..." }
  for name in pairs(inputs) do
    lines[#lines + 1] = ("local %s = inputs.%s"):format(name, name)
  end
  lines[#lines + 1] = ("return function(count_) for _ = 1, count_ do local _ = %s end end,"):format(call)
  lines[#lines + 1] = ("function() return %s end"):format(call)
  return assert(load(table.concat(lines, "\n"), "=" .. call))(inputs)
end

local function elapsed(loop, count)
  local start = clock()
  loop(count)
  return clock() - start
end

-- Also warms up the caches and the threads.
local function count_for_a_sample(loop)
  collectgarbage()
  -- A full collection leaves a long pause, in which every result would get fresh pages.
  collectgarbage "step"
  loop(1)
  local count = 1
  while elapsed(loop, count) < SAMPLE_SECONDS do
    count = count * 2
  end
  return count
end

---The median seconds per call of a few samples, fewer if they are long.
function measure.typical(loop)
  local count, samples = count_for_a_sample(loop), {}
  local deadline = clock() + CASE_SECONDS
  repeat
    samples[#samples + 1] = elapsed(loop, count) / count
  until #samples == SAMPLES or clock() > deadline
  table.sort(samples)
  return samples[(#samples + 1) // 2]
end

---The mean seconds per call, in which rare stalls count.
function measure.mean(loop)
  local count, calls, total = count_for_a_sample(loop), 0, 0
  while total < MEAN_SECONDS do
    calls, total = calls + count, total + elapsed(loop, count)
  end
  return total / calls
end

return measure
