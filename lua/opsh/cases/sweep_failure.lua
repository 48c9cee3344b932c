-- Turns a sweep's first failure into a report: repeated alone, shrunk, and written out as a case.

local common = require "opsh.cases.common"
local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local process = require "opsh.core.process"
local shrink = require "opsh.search.shrink"
local trial_check = require "opsh.check.trial"
local trials = require "opsh.search.trials"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local failures = {}

local SHRINK_SECONDS, HANG_SHRINK_SECONDS, HANG_ATTEMPT_SECONDS = 10, 4, 0.2
local PLAIN_EXCESS = 100

---@class opsh.SweepFailure
---@field verdict? opsh.Verdict
---@field ending? opsh.Ending in place of a verdict
---@field printed? string
---@field kind? string of the case that shows it
---@field error_kind? string

---@class opsh.Suspect
---@field trial opsh.SweepTrial
---@field kernel opsh.Kernel
---@field settings opsh.TrialSettings

---@param failure opsh.SweepFailure
---@return string?
local function category_of(failure)
  return failure.ending and endings.category(failure.ending) or failure.verdict and failure.verdict.category
end

---@param failure? opsh.SweepFailure
---@return number how many times its tolerance the error is
local function excess_of(failure)
  return failure and failure.verdict and failure.verdict.tolerance_used or math.huge
end

---Checks inputs in a fresh process, where the kernel has no past.
---@param suspect opsh.Suspect
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@param time_limit? number
---@return opsh.SweepFailure?
local function fails_alone(suspect, inputs, attrs, time_limit)
  local planned, call = pcall(common.try_plan, suspect.trial.op, suspect.kernel, inputs, attrs)
  if not (planned and call) then
    return nil
  end
  local result, ending, printed = workers.isolate(function()
    local ok, verdict, kind, error_kind = pcall(trial_check.check, suspect.kernel, call, suspect.settings)
    return ok and verdict.status == "failed" and { verdict = verdict, kind = kind, error_kind = error_kind } or nil
  end, time_limit)
  return (result or ending) and fields.merge(result, { ending = ending, printed = printed }) or nil
end

---@param suspect opsh.Suspect
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@param failure opsh.SweepFailure
---@return opsh.Values, opsh.SweepFailure
local function minimise(suspect, inputs, attrs, failure)
  local category = category_of(failure)
  local is_hang, least_excess = category == "hang", math.min(excess_of(failure), PLAIN_EXCESS)
  local time_limit = math.min(workers.time_limit, is_hang and HANG_ATTEMPT_SECONDS or 2)
  inputs = shrink.inputs(suspect.trial.op, inputs, function(candidate)
    local found = fails_alone(suspect, candidate, attrs, time_limit)
    local is_same = found ~= nil and category_of(found) == category and found.kind == failure.kind
    -- Shrinking must not wear a plain fault down to one that barely shows.
    is_same = is_same and excess_of(found) >= least_excess
    failure = is_same and found or failure
    return is_same
  end, is_hang and HANG_SHRINK_SECONDS or SHRINK_SECONDS)
  return inputs, failure
end

---@param inputs opsh.Values
---@return string
local function describe_inputs(inputs)
  local parts = {}
  for i, slot in ipairs(fields.sorted_keys(inputs)) do
    parts[i] = slot .. " " .. values.describe(inputs[slot])
  end
  return table.concat(parts, ", ")
end

---@param failure opsh.SweepFailure
---@return opsh.Verdict
local function as_verdict(failure)
  local verdict = failure.verdict or verdicts.failed("accident", endings.lines(failure.ending, workers.time_limit))
  verdict.printed = failure.printed
  return verdict
end

---@param suspect opsh.Suspect
---@param failure opsh.SweepFailure
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@return string[]
local function case_lines(suspect, failure, inputs, attrs)
  local op, tolerance = suspect.trial.op, suspect.settings.tolerance
  local is_in_gradient = failure.ending and (failure.ending.activity or ""):find(op.name .. "_grad", 1, true)
  local kind = failure.kind or is_in_gradient and "gradient" or "forward"
  local extra = { kernel = suspect.kernel.name, kind = kind == "raises" and failure.error_kind or nil }
  extra.tolerance = tolerance and { tolerance.rtol, tolerance.atol }
  return require("opsh.spec.write").case(kind, { op = op, inputs = inputs, attrs = attrs or {} }, extra)
end

---@param suspect opsh.Suspect
---@param failure opsh.SweepFailure as it happened in the sweep
---@return opsh.Verdict
function failures.report(suspect, failure)
  if failure.ending and failure.ending.activity == "the generator" then
    return as_verdict(failure)
  end
  process.doing "the generator"
  local inputs, attrs = trials.draw(suspect.trial)
  process.doing()
  ---@cast inputs opsh.Values
  local drawn, is_hang = describe_inputs(inputs), category_of(failure) == "hang"
  local alone = is_hang and failure or fails_alone(suspect, inputs, attrs)
  if not alone then
    local verdict = as_verdict(failure)
    table.insert(verdict.lines, ("on generated inputs %s. Alone they pass, so the kernel keeps state"):format(drawn))
    table.insert(verdict.lines, "from earlier calls, or its threads race.")
    verdict.counterexample = { op = suspect.trial.op.name, inputs = inputs, attrs = attrs, kind = failure.kind }
    return verdict
  end
  inputs, failure = minimise(suspect, inputs, attrs, alone)
  local verdict, shrunk = as_verdict(failure), describe_inputs(inputs)
  verdict.counterexample = { op = suspect.trial.op.name, inputs = inputs, attrs = attrs, kind = failure.kind }
  local origin = shrunk == drawn and "found on " .. drawn or "shrunk from " .. drawn
  table.insert(verdict.lines, origin .. "; as a case to paste:")
  for _, line in ipairs(case_lines(suspect, failure, inputs, attrs)) do
    table.insert(verdict.lines, "  " .. line)
  end
  return verdict
end

return failures
