-- Checks kernels and takes rounds of samples, each in a fresh process.
--
-- The calling process never runs a kernel, so that no fork inherits its state, or a pool without the threads.

local core = require "opsh.core.timing"
local endings = require "opsh.sandbox.ending"
local errors = require "opsh.op.errors"
local forward = require "opsh.check.forward"
local round = require "opsh.timing.round"
local source = require "opsh.source"
local summary = require "opsh.timing.summary"
local system = require "opsh.core.system"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local measure = {}

---A question that is still open after both of these is left inconclusive.
local ENOUGH_SECONDS, ENOUGH_ROUNDS = 3, 9
---Enough to span a few time slices.
local CORE_SAMPLES = 50

---@param raised any
---@return opsh.Verdict
local function report_error(raised)
  return errors.is(raised) and verdicts.failed("refused", "the kernel refused valid input: %s", raised)
    or verdicts.failed("error", "%s", source.text(source.locate(raised)))
end

---@param work fun(): table
---@return any result or a failed verdict
---@return string? printed
local function apart(work)
  local result, ending, printed = workers.isolate(function()
    return (select(2, xpcall(work, report_error)))
  end)
  return ending and verdicts.failed("accident", endings.lines(ending, workers.time_limit)) or result, printed
end

---Judges a kernel's outputs as a forward case does.
---@param contender opsh.Contender
---@return opsh.Verdict
function measure.check(contender)
  local verdict, printed = apart(function()
    return (forward.expect(contender.kernel, contender.call, contender.expectations))
  end)
  verdict.printed = printed
  return verdict
end

---@return table<string, number>
local function load_all_cores()
  local total, handoff = 0, math.huge
  for _ = 1, CORE_SAMPLES do
    total, handoff = total + core.load "threads", math.min(handoff, core.load "handoff")
  end
  return { cores = total / CORE_SAMPLES, handoff = handoff }
end

---Takes rounds until they settle the question, or enough have been taken.
---@param contenders opsh.Contender[]
---@param is_settled fun(measured: opsh.Measurement): boolean
---@return opsh.Measurement? measured
---@return opsh.Verdict? failure
function measure.until_settled(contenders, is_settled)
  core.prepare_loads()
  collectgarbage()
  local rounds, started = {}, system.clock()
  while true do
    local taken, printed = apart(function()
      return round.run(contenders, #rounds + 1)
    end)
    if taken.status then
      taken.printed = printed
      return nil, taken
    end
    taken.cores = taken.is_threaded and load_all_cores() or nil
    rounds[#rounds + 1] = taken
    local measured = summary.of(rounds)
    if is_settled(measured) or (#rounds >= ENOUGH_ROUNDS and system.clock() - started > ENOUGH_SECONDS) then
      return measured
    end
  end
end

return measure
