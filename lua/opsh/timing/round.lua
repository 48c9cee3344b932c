-- One round of samples. It runs in a fresh process, where the kernels and the calibration loads take turns.

local compare = require "opsh.verdict.compare"
local core = require "opsh.core.timing"
local kernels = require "opsh.op.kernel"
local loops = require "opsh.timing.loops"
local process = require "opsh.core.process"
local system = require "opsh.core.system"
local timed = require "opsh.contract.timed"

local round = {}

---A sample is far shorter than a time slice, so that most are never interrupted.
local SAMPLE_SECONDS = 150e-6
---Beside a call this long, what the other work left in the caches does not matter.
local COLD_SECONDS = 10e-3
local ROUND_SECONDS = 0.02
local LEAST_TURNS = 3
local PAGE, CACHE_LINE = 4096, 64

---@class opsh.Contender
---@field kernel opsh.Kernel
---@field call opsh.Call as planned for the kernel
---@field expectations table<string, opsh.Expectation>

---Lists of seconds, with one entry for each turn.
---@class opsh.Round
---@field kernel number[]
---@field against? number[]
---@field loads table<string, number[]>
---@field has_lua? boolean
---@field is_threaded? boolean
---@field cores? table<string, number> for threaded kernels, the loads on all cores that followed the round

---Buffers are spread over a page and moved along it from round to round. The contenders share those that they can.
---@param number integer
---@return opsh.Relocate
local function relocator(number)
  local placed, shared = 0, {}
  return function(leaf, alignment, is_input, key)
    local known = shared[key]
    if known and known.offset % alignment == 0 then
      return known.copy
    end
    placed = placed + 1
    local offset = (placed * 1600 + number * 704) % PAGE + placed % 16 * 9 * PAGE
    offset = offset - offset % math.max(alignment, CACHE_LINE)
    local copy = core.place(leaf, offset, is_input)
    if key then
      shared[key] = { copy = copy, offset = offset }
    end
    return copy
  end
end

---Starts the time limit.
---@param contender opsh.Contender
local function enter(contender)
  process.doing(kernels.title(contender.kernel, contender.call))
end

---@param subject opsh.Subject
---@param contender opsh.Contender
---@return opsh.Verdict? failure
local function find_fault(subject, contender)
  enter(contender)
  local outputs = subject.result()
  process.doing()
  local verdict = compare.outputs(contender.call, outputs, contender.expectations)
  return verdict.status == "failed" and verdict or nil
end

---Two kernels of users are timed in the same way: both with their Lua, or both without.
---@param contenders opsh.Contender[]
---@param prepared opsh.Timed[]
---@return opsh.Subject[]
local function make_subjects(contenders, prepared)
  local whole, tightest = {}, {}
  for i, contender in ipairs(contenders) do
    enter(contender)
    whole[i] = loops.whole(prepared[i])
  end
  for i, contender in ipairs(contenders) do
    enter(contender)
    local native = contender.kernel.run and loops.native(prepared[i])
    if contender.kernel.run and (not native or find_fault(native, contender)) then
      return whole
    end
    tightest[i] = native or whole[i]
  end
  return tightest
end

---Warms a kernel up, and gives the function that takes one sample of it.
---@param subject opsh.Subject
---@param contender opsh.Contender
---@return fun(): number
local function sampler(subject, contender)
  local function run(calls)
    enter(contender)
    return subject.loop(calls)
  end
  local calls, seconds = 1, run(1)
  while seconds < COLD_SECONDS do
    seconds = math.min(run(calls), run(calls))
    if calls * seconds > SAMPLE_SECONDS / 4 then
      break
    end
    calls = calls * 4
  end
  calls = math.ceil(SAMPLE_SECONDS / seconds)
  return function()
    if seconds < COLD_SECONDS then
      run(calls // 2 + 1)
    end
    return run(calls)
  end
end

---@param samplers (fun(): number)[]
---@param names string[] of the loads
---@return opsh.Round
local function take_turns(samplers, names)
  local samples, loads, turn, started = { {}, samplers[2] and {} }, {}, 0, system.clock()
  while turn < LEAST_TURNS or system.clock() - started < ROUND_SECONDS * #samplers do
    turn = turn + 1
    for place = 1, #samplers do
      local i = (place + turn) % #samplers + 1
      samples[i][turn] = samplers[i]()
    end
    process.doing()
    for _, name in ipairs(names) do
      loads[name] = loads[name] or {}
      loads[name][turn] = core.load(name)
    end
  end
  return { kernel = samples[1], against = samples[2], loads = loads }
end

---@param contenders opsh.Contender[] the kernel, and any that it runs against
---@param number integer
---@return opsh.Round|opsh.Verdict the latter if a kernel has gone wrong
function round.run(contenders, number)
  local prepared, relocate = {}, relocator(number)
  for i, contender in ipairs(contenders) do
    enter(contender)
    prepared[i] = timed.new(contender.kernel, contender.call, relocate)
  end
  local subjects, samplers = make_subjects(contenders, prepared), {}
  for i, contender in ipairs(contenders) do
    samplers[i] = sampler(subjects[i], contender)
  end
  -- A user's threads would compete with those of the load, so only built-in kernels get it in every turn.
  local is_threaded = core.has_used_threads()
  local is_pooled = is_threaded and not (contenders[1].kernel.run or contenders[#contenders].kernel.run)
  local names = { "clock", "compute", "cache", "memory" }
  local taken = take_turns(samplers, is_pooled and { "threads", table.unpack(names) } or names)
  taken.is_threaded, taken.has_lua = is_threaded, subjects[1].has_lua
  for i, contender in ipairs(contenders) do
    local fault = find_fault(subjects[i], contender)
    if fault then
      table.insert(
        fault.lines,
        ("Kernel '%s' was right at first, and wrong after many calls."):format(contender.kernel.name)
      )
      return fault
    end
    enter(contender)
    kernels.release(contender.kernel, contender.call, prepared[i].t)
    process.doing()
  end
  return taken
end

return round
