-- Turns a failure in a sweep into a report: repeated alone, shrunk, and written out as a case. Then it looks a little
-- further, for failures of other classes.

local costs = require "opsh.search.cost"
local domain = require "opsh.op.domain"
local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local process = require "opsh.core.process"
local runs = require "opsh.cases.sweep_run"
local system = require "opsh.core.system"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local failures = {}

-- The counts make shrinking repeatable; the time stops it where attempts are slow, as after a hang.
local MOST_ATTEMPTS, SHRINK_BUDGET = 400, 2.5 * costs.SECOND
local SHRINK_SECONDS, HANG_SHRINK_SECONDS, HANG_ATTEMPT_SECONDS = 20, 4, 0.2
---Shrinking must not wear a plain fault down to one that barely shows: the error stays this many times its tolerance.
local PLAIN_EXCESS = 100
---What is spent on looking for further failures, and how many crashes that may meet.
local FURTHER_BUDGET, MOST_FURTHER_CASES, MOST_RESTARTS = 0.4 * costs.SECOND, 150, 6

---A case that fails, as it is being shrunk.
---@class opsh.Suspect
---@field subject opsh.Subject
---@field recipe opsh.Recipe
---@field inputs opsh.Values
---@field attrs opsh.Attrs
---@field failure opsh.SweepFailure

---@param failure opsh.SweepFailure
---@return string?
local function category_of(failure)
  return failure.ending and endings.category(failure.ending) or failure.verdict and failure.verdict.category
end

---@param failure opsh.SweepFailure
---@return number how many times its tolerance the error is
local function excess_of(failure)
  return failure.verdict and failure.verdict.tolerance_used or math.huge
end

---What shrinking must keep: the class, the category, and the output or the kernel that the report begins with.
---@param failure opsh.SweepFailure
---@return string
local function identity_of(failure)
  local first_word = failure.verdict and failure.verdict.lines[1]:match "[%w_]+" or ""
  return table.concat({ runs.class_of(failure), category_of(failure), failure.kind or "", first_word }, " ")
end

---Checks inputs in a fresh process, where the kernel has no past.
---@param suspect opsh.Suspect
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param time_limit? number
---@return opsh.SweepFailure?
---@return opsh.Call?
local function fails_alone(suspect, inputs, attrs, time_limit)
  local planned, call = pcall(runs.plan, suspect.subject, suspect.recipe, inputs, attrs)
  if not (planned and call) then
    return nil
  end
  local settings = { skips_forward = suspect.failure.kind == "gradient" }
  local result, ending, printed = workers.isolate(function()
    local ok, verdict, kind, error_kind = pcall(suspect.subject.check, suspect.subject, suspect.recipe, call, settings)
    return ok and verdict and verdict.status == "failed" and { verdict = verdict, kind = kind, error_kind = error_kind }
      or nil
  end, time_limit)
  return (result or ending) and fields.merge(result, { ending = ending, printed = printed }) or nil, call
end

---@param suspect opsh.Suspect changed
---@param drawn opsh.Tensor[] the tensors that its recipe drew
local function minimise(suspect, drawn)
  local identity, least_excess = identity_of(suspect.failure), math.min(excess_of(suspect.failure), PLAIN_EXCESS)
  local is_hang, attempts, spent = category_of(suspect.failure) == "hang", 0, 0
  local deadline = system.clock() + (is_hang and HANG_SHRINK_SECONDS or SHRINK_SECONDS)
  local function is_spent()
    return attempts >= MOST_ATTEMPTS or spent > SHRINK_BUDGET or system.clock() > deadline
  end
  local function still_fails(inputs, attrs, cost)
    attempts, spent = attempts + 1, spent + cost
    local found = fails_alone(suspect, inputs, attrs, is_hang and HANG_ATTEMPT_SECONDS or nil)
    if found and identity_of(found) == identity and excess_of(found) >= least_excess then
      suspect.inputs, suspect.attrs, suspect.failure = inputs, attrs, found
      return true
    end
    return false
  end
  local subject, recipe = suspect.subject, suspect.recipe
  if recipe.example then
    require("opsh.search.cut").inputs((subject:target(recipe.is_backward)), suspect.inputs, function(inputs)
      return not is_spent() and still_fails(inputs, suspect.attrs, 0)
    end)
  else
    require("opsh.search.shrink").draws(subject:space(recipe.dtype), recipe, drawn, still_fails, is_spent)
  end
end

---@param failure opsh.SweepFailure
---@return opsh.Verdict
local function as_verdict(failure)
  local verdict = failure.verdict or verdicts.failed("accident", endings.lines(failure.ending, workers.time_limit))
  verdict.printed = failure.printed
  return verdict
end

---Special values that outlast shrinking are likely to be the cause.
---@param verdict opsh.Verdict may gain a line
---@param inputs opsh.Values
local function suggest_values(verdict, inputs)
  local rules = {}
  for _, name in ipairs(verdict.category == "values" and fields.sorted_keys(inputs) or {}) do
    local input = inputs[name]
    if tensors.is_tensor(input) and values.is_float(input) and domain.is_special(input):any() then
      table.insert(rules, name .. " = { special = false }")
    end
  end
  if rules[1] then
    local line = "If the kernel is not meant to take NaN, infinity or subnormals, give it `values = { %s }`."
    table.insert(verdict.lines, line:format(table.concat(rules, ", ")))
  end
end

---@param suspect opsh.Suspect
---@param origin string
---@return opsh.Verdict
local function with_case(suspect, origin)
  local failure, subject = suspect.failure, suspect.subject
  local op, kernel = subject:target(suspect.recipe.is_backward)
  local is_in_gradient = not suspect.recipe.is_backward and runs.class_of(failure):find "^gradient"
  local kind = failure.kind or is_in_gradient and "gradient" or "forward"
  local verdict, call = as_verdict(failure), runs.plan(subject, suspect.recipe, suspect.inputs, suspect.attrs)
  local written = {
    op = op,
    inputs = call and require("opsh.contract.adapt").as_written(call) or suspect.inputs,
    attrs = suspect.attrs,
  }
  local extra = { kernel = kernel.name, kind = kind == "raises" and failure.error_kind or nil }
  extra.tolerance = subject.tolerance
  verdict.counterexample = { op = op.name, inputs = written.inputs, attrs = written.attrs, kind = failure.kind }
  if kernel.run and not suspect.recipe.hides_unread then
    suggest_values(verdict, suspect.inputs)
  end
  table.insert(verdict.lines, origin .. "; as a case to paste:")
  for _, line in ipairs(require("opsh.spec.write").case(kind, written, extra)) do
    table.insert(verdict.lines, "  " .. line)
  end
  return verdict
end

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@return opsh.Values inputs
---@return opsh.Attrs attrs
---@return opsh.Draw g
local function redraw(subject, recipe)
  process.doing "the generator"
  local inputs, attrs, g = subject:realize(recipe)
  process.doing()
  return assert(inputs), attrs, g
end

---@param suspect opsh.Suspect
---@param previous? opsh.Recipe the case before it
---@return opsh.Verdict
local function with_history(suspect, previous)
  local verdict, subject = as_verdict(suspect.failure), suspect.subject
  local lines = {
    ("on generated inputs %s. Alone they pass, so the kernel keeps state"):format(runs.describe_inputs(suspect.inputs)),
  }
  lines[2] = "from earlier calls, or its threads race."
  if previous and runs.run(subject, { previous, suspect.recipe }).failure then
    lines[3] = ("One earlier call is enough: that on %s."):format(runs.describe_inputs((redraw(subject, previous))))
  end
  table.move(lines, 1, #lines, #verdict.lines + 1, verdict.lines)
  local name = subject:target(suspect.recipe.is_backward).name
  verdict.counterexample = { op = name, inputs = suspect.inputs, attrs = suspect.attrs, kind = suspect.failure.kind }
  return verdict
end

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@param failure opsh.SweepFailure
---@return opsh.Verdict
local function with_stretch(subject, recipe, failure)
  local verdict, parts = as_verdict(failure), {}
  for _, slot in ipairs(subject.op.inputs) do
    local shape = recipe.stretch.shapes[slot.name]
    if shape then
      table.insert(parts, slot.name .. " " .. values.shape_text(shape))
    end
  end
  table.insert(verdict.lines, ("on %s inputs %s, too large to shrink."):format(recipe.dtype, table.concat(parts, ", ")))
  table.insert(verdict.lines, "Only both ends of the long axis were judged, and an index above counts only those.")
  return verdict
end

---An overrun of the kernel's own heap crashes a later case, and often in opsh's code. A sanitizer sees where it was.
---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param failure opsh.SweepFailure
---@return opsh.Verdict?
local function find_overrun(subject, list, failure)
  if failure.ending and category_of(failure) == "crash" and not subject.is_bare then
    return require("opsh.cases.sweep_instrumented").replay(subject, table.move(list, 1, failure.index, 1, {}))
  end
end

---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param failure opsh.SweepFailure as it happened in the sweep
---@return opsh.Verdict
local function report_one(subject, list, failure)
  if failure.ending and failure.ending.activity == "the generator" then
    return find_overrun(subject, list, failure) or as_verdict(failure)
  end
  local recipe = list[failure.index]
  if recipe.stretch then
    return with_stretch(subject, recipe, failure)
  end
  local inputs, attrs, g = redraw(subject, recipe)
  local suspect = { subject = subject, recipe = recipe, inputs = inputs, attrs = attrs, failure = failure }
  local alone = category_of(failure) == "hang" and failure or fails_alone(suspect, inputs, attrs)
  if not alone then
    return find_overrun(subject, list, failure) or with_history(suspect, list[failure.index - 1])
  end
  suspect.failure = alone
  minimise(suspect, g.tensors)
  local drawn = runs.describe_inputs(inputs)
  return with_case(
    suspect,
    runs.describe_inputs(suspect.inputs) == drawn and "found on " .. drawn or "shrunk from " .. drawn
  )
end

---Cases spread evenly over the rest of a list, within a small budget.
---@param list opsh.Recipe[]
---@param first integer
---@return opsh.Recipe[]
local function sample(list, first)
  local chosen, spent = {}, 0
  for _, recipe in ipairs(runs.spread(table.move(list, first, #list, 1, {}), MOST_FURTHER_CASES)) do
    spent = spent + (recipe.cost or 0)
    if spent > FURTHER_BUDGET or recipe.stretch then
      break
    end
    table.insert(chosen, recipe)
  end
  return chosen
end

---@param list opsh.Recipe[]
---@param failure opsh.SweepFailure
---@return string
local function class_in(list, failure)
  return runs.class_of(list[failure.index].is_backward and fields.merge(failure, { kind = "gradient" }) or failure)
end

---Reports a failure, and with it one of each other class that a short search finds.
---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@param failure opsh.SweepFailure
---@return opsh.Verdict
function failures.report(subject, list, failure)
  local verdict, known = report_one(subject, list, failure), { [class_in(list, failure)] = true }
  local rest = sample(list, failure.index + 1)
  for _ = 1, MOST_RESTARTS do
    local is_stuck = category_of(failure) == "hang" or failure.ending and failure.ending.activity == "the generator"
    local ok, result = pcall(runs.run, subject, not is_stuck and rest or {}, known)
    if not (ok and result.failure) then
      break
    end
    failure = result.failure --[[@as opsh.SweepFailure]]
    if not known[class_in(rest, failure)] then
      known[class_in(rest, failure)] = true
      local lines = assert(report_one(subject, rest, failure).lines)
      lines[1] = "also: " .. lines[1]
      table.move(lines, 1, #lines, #verdict.lines + 1, verdict.lines)
    end
    rest = table.move(rest, failure.index + 1, #rest, 1, {})
  end
  return verdict
end

return failures
