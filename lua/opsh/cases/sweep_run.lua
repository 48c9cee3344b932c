-- Checks a list of a sweep's cases in a process of its own, until one fails. The parent, in which the kernel has no
-- past, can then repeat and shrink that case.

local Agenda = require "opsh.search.agenda"
local common = require "opsh.cases.common"
local endings = require "opsh.sandbox.ending"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local notes = require "opsh.sandbox.notes"
local process = require "opsh.core.process"
local source = require "opsh.source"
local tallies = require "opsh.cases.sweep_tally"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local runs = {}

---@class opsh.SweepFailure
---@field index integer of its case in the list
---@field verdict? opsh.Verdict
---@field ending? opsh.Ending in place of a verdict
---@field printed? string
---@field kind? string of the case that shows it
---@field error_kind? string

---@class opsh.RunResult
---@field total? opsh.Verdict of the cases that passed
---@field tally? opsh.Tally
---@field failure? opsh.SweepFailure

---Failures of one class are reported once.
---@param failure opsh.SweepFailure
---@return string
function runs.class_of(failure)
  local is_backward = failure.kind == "gradient"
    or failure.ending and (failure.ending.activity or ""):find "_grad%f[%W]"
  local category = failure.ending and endings.category(failure.ending) or assert(failure.verdict).category
  local is_accident = failure.ending or category == "access"
  return (is_backward and "gradient " or "forward ") .. (is_accident and "accident" or "result")
end

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@return opsh.Call? call
---@return string|opsh.OpError|nil why the operator's error, or the kernel's reason to decline
function runs.plan(subject, recipe, inputs, attrs)
  local op, kernel = subject:target(recipe.is_backward)
  local call, why = common.try_plan(op, kernel, inputs, attrs)
  if call and recipe.hides_unread and not op.folder then
    process.doing("the reference", true)
    local spoilt = require("opsh.search.unread").spoil(call, subject:space(recipe.dtype).domains[1])
    process.doing()
    return spoilt and common.try_plan(op, kernel, fields.merge(inputs, spoilt), attrs) or call
  end
  return call, why
end

---Draws a case and plans its call, or counts why there is none.
---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param tally opsh.Tally
---@return opsh.Call?
function runs.call_of(subject, recipe, tally)
  process.doing "the generator"
  local inputs, attrs = subject:realize(recipe)
  if not inputs then
    return tallies.count(tally.left_out, Agenda.TOO_LARGE)
  end
  local op, call, why = subject:target(recipe.is_backward), runs.plan(subject, recipe, inputs, attrs)
  if errors.is(why) then
    local is_overridden = next(subject:space(recipe.dtype).fixed.attrs)
    if
      op.folder and not is_overridden
      or not op.folder and not pcall(require("opsh.core.op").plan, op.handle, inputs, attrs)
    then
      error(("the generator of %s drew an invalid case: %s"):format(op.name, why), 0)
    end
    tallies.count(tally.left_out, "refused by the shape rule")
  elseif why and tostring(why):find "`supports`" then
    tallies.count(tally.counts, "declined")
    tallies.count(tally.declined, recipe.dtype)
  elseif why then
    tallies.count(tally.left_out, "outside what the kernel takes")
  end
  return call
end

---@param tally opsh.Tally
---@param recipe opsh.Recipe
---@param kind string
---@param more? string
local function count_gradient(tally, recipe, kind, more)
  if more == "passed" or recipe.is_backward then
    tallies.count(tally.counts, "gradients")
  elseif more == "skipped" then
    tallies.count(tally.counts, "declined")
  end
  if kind == "gradient" and recipe.style == 1 then
    tallies.count(tally.counts, "plain")
    if more == "inconclusive" then
      tallies.count(tally.counts, "unjudged")
    end
  end
end

---@class opsh.Running
---@field subject opsh.Subject
---@field total opsh.Verdict
---@field tally opsh.Tally
---@field proven table<string, opsh.Verdict> by dtype
---@field known table<string, boolean> classes of failure that have been reported

---@param state opsh.Running
---@param recipe opsh.Recipe
---@param call opsh.Call
---@return table? failure of a class that is not known yet
local function check(state, recipe, call)
  local dtype = call.dtype or recipe.dtype
  state.proven[dtype] = state.proven[dtype] or verdicts.passed()
  local settings = { proven = state.proven[dtype].evidence }
  for _ = 1, 2 do
    local verdict, kind, more = state.subject:check(recipe, call, settings)
    if not verdict then
      return tallies.count(state.tally.counts, "declined")
    elseif verdict.status ~= "failed" then
      verdicts.absorb(state.proven[dtype], verdict)
      verdicts.absorb(state.total, verdict, dtype .. " ")
      tallies.note_call(state.tally, recipe, call)
      return count_gradient(state.tally, recipe, kind, more)
    end
    local failure = { verdict = verdict, kind = kind, error_kind = more }
    if not state.known[runs.class_of(fields.merge(failure, recipe.is_backward and { kind = "gradient" } or nil))] then
      return failure
    elseif kind ~= "forward" or not recipe.has_gradient then
      return nil
    end
    settings.skips_forward = true
  end
end

---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param known table<string, boolean>
---@return opsh.RunResult
local function run_here(subject, list, known)
  local state = { subject = subject, total = verdicts.passed(), tally = tallies.new(), proven = {}, known = known }
  for index, recipe in ipairs(list) do
    process.progress(index)
    notes.progress(index, #list)
    process.rewind_output(0)
    local call = runs.call_of(subject, recipe, state.tally)
    local failure = call and check(state, recipe, call)
    if failure then
      return { failure = fields.merge(failure, { index = index }) }
    end
  end
  process.rewind_output(0)
  return { total = state.total, tally = state.tally }
end

---@param list opsh.Recipe[]
---@param most integer
---@return opsh.Recipe[] at most that many, evenly spread
function runs.spread(list, most)
  local chosen = {}
  for index = 1, #list, #list // most + 1 do
    table.insert(chosen, list[index])
  end
  return chosen
end

---Runs `work` in a process of its own, and passes its errors on.
---@param work fun(): table
---@return table? result
---@return opsh.Ending? ending
---@return string? printed
function runs.isolate(work)
  local result, ending, printed = workers.isolate(function()
    local ok, found = xpcall(work, source.locate)
    return ok and found or { error = source.text(found) }
  end)
  if result and result.error then
    error(result.error, 0)
  end
  return result, ending, printed
end

---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param known? table<string, boolean> classes of failure to pass over, where the process survives them
---@return opsh.RunResult
function runs.run(subject, list, known)
  local result, ending, printed = runs.isolate(function()
    return run_here(subject, list, known or {})
  end)
  result = result or { failure = { index = math.max(assert(ending).progress, 1), ending = ending } }
  if result.failure then
    result.failure.printed = printed
  end
  return result
end

return runs
