-- Checks a list of a sweep's cases in a process of its own, until one fails. The parent, in which the kernel has no
-- past, can then repeat and shrink that case.

local Agenda = require "opsh.search.agenda"
local Pace = require "opsh.search.pace"
local common = require "opsh.cases.common"
local endings = require "opsh.sandbox.ending"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local floats = require "opsh.search.floats"
local guard = require "opsh.core.guard"
local notes = require "opsh.sandbox.notes"
local oracles = require "opsh.oracle"
local process = require "opsh.core.process"
local source = require "opsh.source"
local system = require "opsh.core.system"
local tallies = require "opsh.cases.sweep_tally"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local runs = {}

local TOO_EMPTY = "with an empty axis, on which the reference raises an error"
local TOO_SLOW, TOO_MUCH_FOR_REFERENCE = "too slow", "too large for the reference"
local TOO_EXTREME = "too extreme for the reference"
---One consultation of the oracle may take this many steps on one element, and more as the case's cost allows. The most
---keeps its memory within about 2 GB.
local LEAST_WORK, WORK_PER_COST, MOST_WORK = 1 << 24, 0.5, 1 << 28
---A kernel is slow, and did not hang, if a shorter case takes this share of the time limit.
local SLOW_SHARE, MOST_HALVINGS = 0.025, 4

---@class opsh.SweepFailure
---@field index integer of its case in the list
---@field style? integer in which that case failed
---@field verdict? opsh.Verdict
---@field ending? opsh.Ending in place of a verdict
---@field printed? string
---@field kind? string of the case that shows it
---@field error_kind? string

---@class opsh.RunResult
---@field total? opsh.Verdict of the cases that passed
---@field tally? opsh.Tally
---@field failure? opsh.SweepFailure

---@param inputs opsh.Values
---@return string
function runs.describe_inputs(inputs)
  local parts = {}
  for i, slot in ipairs(fields.sorted_keys(inputs)) do
    parts[i] = slot .. " " .. values.describe(inputs[slot])
  end
  return table.concat(parts, ", ")
end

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

---A long sum of exponentials has no zero terms, so small integers leave its bound wider than itself. Peaks do not.
---@param recipe opsh.Recipe
---@param verdict opsh.Verdict
---@return boolean
local function needs_peaks(recipe, verdict)
  local is_sharp = recipe.style == floats.INTEGERS or recipe.style == floats.SPARSE
  local is_drawn = not (recipe.example or recipe.stretch or recipe.first_code)
  return is_sharp and is_drawn and recipe.is_brief == true and (verdict.unjudged or 0) > (verdict.judged or 0)
end

---@param state opsh.Running
---@param recipe opsh.Recipe
---@param call opsh.Call that has just kept memory
local function note_leak(state, recipe, call)
  local is_wanted = state.subject.is_bare and not next(state.tally.leaks)
  local leaker = is_wanted and require("opsh.search.leaks").find(state.subject, recipe, call)
  if leaker then
    local text = "%s keeps more memory at each repetition of a call on %s"
    tallies.count(state.tally.leaks, text:format(leaker, runs.describe_inputs(call.inputs)))
  end
end

---@param state opsh.Running
---@param recipe opsh.Recipe its style may change
---@param call opsh.Call
---@return table? failure of a class that is not known yet
local function check(state, recipe, call)
  local dtype = call.dtype or recipe.dtype
  state.proven[dtype] = state.proven[dtype] or verdicts.passed()
  local settings = { proven = state.proven[dtype].evidence }
  local kept = guard.kept_bytes()
  for _ = 1, 2 do
    local verdict, kind, more = state.subject:check(recipe, call, settings)
    if not verdict then
      return tallies.count(state.tally.counts, "declined")
    elseif verdict.status ~= "failed" and needs_peaks(recipe, verdict) then
      recipe.style = floats.PEAKS
      local again = runs.call_of(state.subject, recipe, state.tally)
      return again and check(state, recipe, again)
    elseif verdict.status ~= "failed" then
      verdicts.absorb(state.proven[dtype], verdict)
      verdicts.absorb(state.total, verdict, dtype .. " ")
      tallies.note_call(state.tally, recipe, call)
      if guard.kept_bytes() > kept then
        note_leak(state, recipe, call)
      end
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

---A reference need not have been written for the ends of a dtype's range.
---@param recipe opsh.Recipe
---@return boolean
local function is_extreme(recipe)
  return not recipe.example and recipe.style >= floats.WHOLE_RANGE and recipe.style <= floats.SUBNORMAL
end

---Sizes start at 0 unless an operator's `sizes` say otherwise, and a maximum of nothing has no value.
---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@return boolean
local function is_unasked_empty(subject, recipe)
  for key, value in pairs(subject.op:get_rules().is_declared and recipe.draws or {}) do
    if value == 0 and not key:find " rank$" then
      return true
    end
  end
  return false
end

---A reference that needs more work or memory than the case was thought to cost leaves it out.
---@param state opsh.Running
---@param recipe opsh.Recipe
---@return table? failure
local function check_within_limits(state, recipe)
  local shortages = system.shortages()
  oracles.limit_work(math.min(LEAST_WORK + (recipe.cost or 0) * WORK_PER_COST, state.subject.effort * MOST_WORK))
  local ok, failure = xpcall(function()
    local call = runs.call_of(state.subject, recipe, state.tally)
    return call and check(state, recipe, call)
  end, function(raised)
    return raised == oracles.TOO_LARGE and raised or source.locate(raised)
  end)
  oracles.limit_work()
  if not ok and (failure == oracles.TOO_LARGE or system.shortages() > shortages and recipe.is_brief) then
    system.shortages(shortages - system.shortages())
    return tallies.count(state.tally.left_out, TOO_MUCH_FOR_REFERENCE)
  elseif not ok and is_extreme(recipe) and tostring(failure):find "the reference of %S+ failed" then
    return tallies.count(state.tally.left_out, TOO_EXTREME)
  elseif
    not ok
    and is_unasked_empty(state.subject, recipe)
    and tostring(failure):find "the reference of %S+ failed"
  then
    return tallies.count(state.tally.left_out, TOO_EMPTY)
  elseif not ok then
    error(failure, 0)
  end
  return failure
end

---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param known table<string, boolean>
---@return opsh.RunResult
local function run_here(subject, list, known)
  local state = { subject = subject, total = verdicts.passed(), tally = tallies.new(), proven = {}, known = known }
  local pace = Pace.new(list, workers.time_limit)
  for index, recipe in ipairs(list) do
    process.progress(index)
    notes.progress(index, #list)
    process.rewind_output(0)
    local failure
    if pace:begin(recipe) then
      failure = check_within_limits(state, recipe)
      pace:finish(recipe)
    else
      tallies.count(state.tally.left_out, TOO_SLOW)
    end
    if failure then
      return { failure = fields.merge(failure, { index = index, style = recipe.style }) }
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
---@param time_limit? number
---@return table? result
---@return opsh.Ending? ending
---@return string? printed
function runs.isolate(work, time_limit)
  local result, ending, printed = workers.isolate(function()
    local ok, found = xpcall(work, source.locate)
    return ok and found or { error = source.text(found) }
  end, time_limit)
  if result and result.error then
    error(result.error, 0)
  end
  return result, ending, printed
end

---Tells the spaces what their cases cost. What goes wrong here will do so again in the sweep, which reports it.
---@param subject opsh.Subject
---@param spaces opsh.Space[]
function runs.calibrate(subject, spaces)
  local rates = spaces[1]
    and workers.isolate(function()
      local ok, found = pcall(require("opsh.search.calibrate").rates, spaces[1], function(recipe)
        local call = runs.call_of(subject, recipe, tallies.new())
        return call and subject:check(recipe, call)
      end)
      return ok and found or nil
    end)
  for _, space in ipairs(rates and spaces or {}) do
    space.rates = rates
    space:survey().usual = space:sketch(space:survey().usual.recipe)
  end
end

---@param recipe opsh.Recipe
---@return opsh.Recipe half as long
local function halved(recipe)
  if recipe.stretch then
    return fields.merge(recipe, { stretch = fields.merge(recipe.stretch, { times = recipe.stretch.times // 2 }) })
  end
  local key, size = Pace.longest(recipe)
  return fields.merge(recipe, { draws = fields.merge(recipe.draws, key and { [key] = size // 2 } or nil) })
end

---Whether a case ran out of time only because it is large: it was not the kernel that ran, or the kernel's time grows
---smoothly with the size, as a shorter case shows. A kernel that hangs from some size on is quick below it.
---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param ending opsh.Ending
---@return boolean
local function was_too_slow(subject, recipe, ending)
  if ending.stopped ~= "time" or not (recipe.is_brief or recipe.stretch) then
    return false
  elseif (ending.activity or ""):find "^the " or recipe.stretch and recipe.stretch.is_mapped then
    return true
  end
  for _ = 1, recipe.example and 0 or MOST_HALVINGS do
    recipe = halved(recipe)
    local seconds = workers.isolate(function()
      local call = runs.call_of(subject, recipe, tallies.new())
      local started = os.clock()
      subject.is_bare = true
      subject:check(recipe, assert(call))
      return os.clock() - started
    end, workers.time_limit / 4)
    if seconds then
      -- CPU time, which a loaded machine does not stretch.
      return seconds > SLOW_SHARE * workers.time_limit
    end
  end
  return false
end

---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param known table<string, boolean>
---@param time_limit? number
---@return opsh.RunResult
local function run_apart(subject, list, known, time_limit)
  local result, ending, printed = runs.isolate(function()
    return run_here(subject, list, known)
  end, time_limit)
  result = result or { failure = { index = math.max(assert(ending).progress, 1), ending = ending } }
  if result.failure then
    local recipe = list[result.failure.index]
    result.failure.printed, recipe.style = printed, result.failure.style or recipe.style
  end
  return result
end

---@param subject opsh.Subject
---@param list opsh.Recipe[] the cheapest first
---@param known? table<string, boolean> classes of failure to pass over, where the process survives them
---@param time_limit? number
---@return opsh.RunResult
function runs.run(subject, list, known, time_limit)
  local result = run_apart(subject, list, known or {}, time_limit)
  local failure = result.failure
  if not (failure and failure.ending and was_too_slow(subject, list[failure.index], failure.ending)) then
    return result
  end
  result = runs.run(subject, table.move(list, 1, failure.index - 1, 1, {}), known, time_limit)
  if result.tally then
    tallies.count(result.tally.left_out, TOO_SLOW, #list - failure.index + 1)
  end
  return result
end

return runs
