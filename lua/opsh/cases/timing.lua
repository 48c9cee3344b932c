-- A `timing` case: a kernel that is right, timed against its baseline or against another kernel.

local adapt = require "opsh.contract.adapt"
local common = require "opsh.cases.common"
local fingerprint = require "opsh.cases.fingerprint"
local judge = require "opsh.timing.judge"
local kernels = require "opsh.op.kernel"
local machine = require "opsh.store.machine"
local measure = require "opsh.timing.measure"
local oracles = require "opsh.oracle"
local timed = require "opsh.contract.timed"
local verdicts = require "opsh.verdict"
local wording = require "opsh.timing.wording"

local DEFAULT_LIMIT = 1.10

---A call, and kernels that have been found right on it.
---@class opsh.Contest
---@field unit opsh.Unit
---@field call opsh.Call
---@field limit number
---@field contenders opsh.Contender[]
---@field checked opsh.Verdict the check of the case's own kernel

---@param contest opsh.Contest
---@param kernel opsh.Kernel
---@param call opsh.Call as planned for that kernel
---@return opsh.Verdict
local function admit(contest, kernel, call)
  local case, oracle = contest.unit.case, oracles.consult(call, kernel)
  if oracle.raised then
    return verdicts.failed("error", "unexpected error: %s", oracle.raised)
  end
  local contender = { kernel = kernel, call = call, expectations = oracles.within(oracle.expectations, case.tolerance) }
  table.insert(contest.contenders, contender)
  local verdict = common.require_evidence(measure.check(contender), case)
  if verdict.status ~= "passed" then
    table.insert(verdict.lines, ("Kernel '%s' must be right before it is timed."):format(kernel.name))
  end
  return verdict
end

---@param contest opsh.Contest
---@param measured opsh.Measurement
---@param judgement? opsh.Judgement
---@return opsh.Verdict
local function report(contest, measured, judgement)
  local median = measured.seconds.median
  local bytes = timed.bytes(contest.unit.kernel, contest.call)
  local timing = { median = median, spread = measured.spread, bytes_per_second = bytes / median }
  if judgement then
    timing.baseline = measured.against and measured.against.median or contest.unit.stored.seconds
    timing.against, timing.ratio, timing.limit = contest.unit.case.given.against, judgement.ratio.median, contest.limit
  end
  local verdict = judgement and judgement.status ~= "passed" and wording.shortfall(timing, judgement) or contest.checked
  verdict.timing, verdict.note = timing, wording.note(timing, measured, judgement and judgement.is_improved)
  return verdict
end

---@param contest opsh.Contest
---@param judge_it fun(measured: opsh.Measurement): opsh.Judgement
---@return opsh.Verdict
local function gate(contest, judge_it)
  local measured, failure = measure.until_settled(contest.contenders, function(so_far)
    return judge_it(so_far).status ~= "inconclusive"
  end)
  return measured and report(contest, measured, judge_it(measured)) or assert(failure)
end

---@param contest opsh.Contest
---@param name string
---@return opsh.Verdict
local function gate_by_other_kernel(contest, name)
  local call = contest.call
  local other = kernels.find(call.op, name)
  local others_call, why = common.try_plan(call.op, other, adapt.as_written(call), call.attrs)
  if not others_call then
    return verdicts.failed("declined", "nothing was timed: kernel '%s' does not take this case, as %s", name, why)
  end
  local verdict = admit(contest, other, others_call)
  return verdict.status ~= "passed" and verdict
    or gate(contest, function(measured)
      return judge.by_other_kernel(measured, contest.limit)
    end)
end

---@param contest opsh.Contest
---@return opsh.Verdict? failure if there is no baseline to compare with
local function find_baseline(contest)
  local stored, here = contest.unit.stored, machine.current()
  if not stored then
    local summary = "no baseline has been accepted for this case and kernel on this machine\n(%s, %s, threads: %d)"
    return verdicts.failed("missing", summary, here.cpu, here.isa, here.threads)
  elseif fingerprint.compare(stored.inputs, contest.call) == "changed" then
    return fingerprint.report_change(stored.inputs, contest.call, "baseline")
  end
end

---@param measured opsh.Measurement
---@param verdict opsh.Verdict that reports it
---@return opsh.Verdict
local function report_unsteady(measured, verdict)
  local summary = "inconclusive: the rounds disagree, from %s to %s a call, so no baseline was stored\n"
    .. "Accept it on a quiet machine, or time the kernel `against` another."
  local duration = require("opsh.report.text").duration
  local unsteady = verdicts.inconclusive(summary, duration(measured.seconds.low), duration(measured.seconds.high))
  unsteady.timing, unsteady.note = verdict.timing, verdict.note
  return unsteady
end

---@param contest opsh.Contest
---@param measured opsh.Measurement
---@return table
local function baseline_of(contest, measured)
  local unit = contest.unit
  return {
    id = unit.case.id,
    kernel = unit.kernel.name,
    machine = machine.current(),
    inputs = fingerprint.of(contest.call),
    seconds = measured.seconds.median,
    spread = measured.spread,
    calibration = measured.loads,
    file = unit.case.spec,
  }
end

---Stores a new baseline, unless the old one still describes the kernel.
---@param contest opsh.Contest
---@return opsh.Verdict
local function accept(contest)
  local unit = contest.unit
  local old = not find_baseline(contest) and unit.stored
  local function is_unchanged(measured)
    local judgement = old and judge.by_baseline(measured, old, contest.limit)
    return judgement and judgement.status == "passed" and not judgement.is_improved and judgement or nil
  end
  local measured, failure = measure.until_settled(contest.contenders, function(so_far)
    return is_unchanged(so_far) and true or judge.is_steady(so_far)
  end)
  if not measured then
    return assert(failure)
  end
  local unchanged = is_unchanged(measured)
  if unchanged then
    return report(contest, measured, unchanged)
  end
  local verdict = report(contest, measured)
  if not judge.is_steady(measured, contest.limit) then
    return report_unsteady(measured, verdict)
  end
  local change = old and (" (%.2fx the old one)"):format(measured.seconds.median / old.seconds) or ""
  verdict.note = ("%s, baseline %s%s"):format(verdict.note, unit.stored and "replaced" or "accepted", change)
  verdict.baseline = baseline_of(contest, measured)
  return verdict
end

---@param contest opsh.Contest
---@return opsh.Verdict
local function gate_by_baseline(contest)
  local missing = find_baseline(contest)
  local verdict = missing
    or gate(contest, function(measured)
      return judge.by_baseline(measured, contest.unit.stored, contest.limit)
    end)
  verdict.is_acceptable = verdict.status ~= "passed" and (missing or verdict.timing) ~= nil
  return verdict
end

---@type opsh.CaseRunner
return {
  is_exclusive = true,
  fetch = function(case, kernel, store)
    return not case.against and store():baseline(case.id, kernel, machine.current()) or nil
  end,
  run = function(unit, settings)
    local call, verdict = common.plan(unit)
    if not call then
      return verdict
    end
    local given = unit.case.given
    local contest = { unit = unit, call = call, limit = given.limit or DEFAULT_LIMIT, contenders = {} }
    contest.checked = admit(contest, assert(unit.kernel), call)
    if contest.checked.status ~= "passed" then
      return contest.checked
    elseif given.against then
      return gate_by_other_kernel(contest, given.against)
    end
    return settings.update and accept(contest) or gate_by_baseline(contest)
  end,
}
