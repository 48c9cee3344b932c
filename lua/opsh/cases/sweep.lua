-- A `sweep` case: generated cases, forward and gradient, in every dtype that the kernel declares.

local common = require "opsh.cases.common"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local trial_check = require "opsh.check.trial"
local trials = require "opsh.search.trials"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

---A shape rule may make small inputs into huge outputs.
local MOST_USER_OUTPUTS = 1 << 19
---After the large trials some small ones run again, against whatever the large ones left behind.
local ENCORE = 12
---The share of the gradient checks on plain values that may be inconclusive.
local MOST_UNJUDGED = 0.8

---@class opsh.Counts
---@field ran integer
---@field gradients integer
---@field declined integer
---@field refused integer
---@field plain integer gradient checks on plain values
---@field unjudged integer those of them that were inconclusive

---@return opsh.Counts
local function no_counts()
  return { ran = 0, gradients = 0, declined = 0, refused = 0, plain = 0, unjudged = 0 }
end

---@param unit opsh.Unit
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param list opsh.Suspect[] added to
local function add_share(unit, op, kernel, list)
  local case = unit.case
  for _, dtype in ipairs(case.given.dtypes or op.dtypes) do
    local first, is_declared = #list + 1, kernels.takes_dtype(kernel, op, dtype)
    local groups = is_declared and trials.list(op, dtype, case.seed, case.given.largest or math.huge) or {}
    for index = (unit.part - 1 + fields.index_of(op.dtypes, dtype)) % unit.parts + 1, #groups, unit.parts do
      for _, trial in ipairs(groups[index]) do
        local options = trial.options
        local settings = { seed = trial.seed .. trial.style, tolerance = case.tolerance, is_brief = options.is_long }
        settings.has_gradient = options.has_gradient
        list[#list + 1] = { trial = trial, kernel = kernel, settings = settings }
      end
    end
    local middle = first + (#list - first) // 4
    table.move(list, middle, math.min(middle + ENCORE // unit.parts - 1, #list), #list + 1)
  end
end

---@param unit opsh.Unit
---@return opsh.Suspect[]
local function list_part(unit)
  local op, kernel, list = unit.case.operator, assert(unit.kernel), {}
  process.doing "the generator"
  add_share(unit, op, kernel, list)
  local gradient_kernel = op.folder and trial_check.gradient_kernel(op, kernel)
  if gradient_kernel then
    add_share(unit, assert(registry.gradient(op)), gradient_kernel, list)
  end
  process.doing()
  return list
end

---@param suspect opsh.Suspect
---@param counts opsh.Counts
---@return opsh.Call?
local function plan(suspect, counts)
  local op = suspect.trial.op
  process.doing "the generator"
  local inputs, attrs = trials.draw(suspect.trial)
  if not inputs then
    return nil
  end
  local call, why = common.try_plan(op, suspect.kernel, inputs, attrs)
  if errors.is(why) and (op.folder or not pcall(require("opsh.core.op").plan, op.handle, inputs, attrs)) then
    error(("the generator of %s drew an invalid case: %s"):format(op.name, why), 0)
  elseif why then
    local count = errors.is(why) and "refused" or "declined"
    counts[count] = counts[count] + 1
  end
  return call and (op.folder or values.count_elements(call.outputs) <= MOST_USER_OUTPUTS) and call or nil
end

---Stops at the first failure.
---@param list opsh.Suspect[]
---@return { total?: opsh.Verdict, index?: integer, [string]: any }
local function run_trials(list)
  local total, counts, proven = verdicts.passed(), no_counts(), {}
  for index, suspect in ipairs(list) do
    process.progress(index)
    process.rewind_output(0)
    local call, dtype = plan(suspect, counts), suspect.trial.dtype
    if call then
      proven[dtype] = proven[dtype] or verdicts.passed()
      suspect.settings.proven = proven[dtype].evidence
      local verdict, kind, more = trial_check.check(suspect.kernel, call, suspect.settings)
      if verdict.status == "failed" then
        return { index = index, verdict = verdict, kind = kind, error_kind = more }
      end
      verdicts.absorb(proven[dtype], verdict)
      verdicts.absorb(total, verdict, dtype .. " ")
      local is_gradient = more == "passed" or call.op ~= list[1].trial.op
      counts.ran, counts.gradients = counts.ran + 1, counts.gradients + (is_gradient and 1 or 0)
      counts.declined = counts.declined + (more == "skipped" and 1 or 0)
      if kind == "gradient" and suspect.trial.style == 1 then
        counts.plain, counts.unjudged = counts.plain + 1, counts.unjudged + (more == "inconclusive" and 1 or 0)
      end
    end
  end
  process.rewind_output(0)
  return { total = total, counts = counts }
end

---@param counts opsh.Counts
---@param unit opsh.Unit
---@return string
local function describe_counts(counts, unit)
  local op, text = unit.case.operator, ("%d cases ran"):format(counts.ran)
  if registry.gradient(op) and not op:get_rules().as_gradient then
    local has_kernel = trial_check.gradient_kernel(op, unit.kernel)
    text = text
      .. (has_kernel and (" (%d with the gradient)"):format(counts.gradients) or " (it has no gradient kernel)")
  end
  local refused = counts.refused > 0 and (", %d refused by the shape rule"):format(counts.refused) or ""
  return ("%s, %d declined by `supports`%s"):format(text, counts.declined, refused)
end

---What only the whole sweep shows, although each of its cases passed.
---@param unit opsh.Unit
---@param total opsh.Verdict
---@param counts opsh.Counts
---@return opsh.Verdict?
local function find_shortfall(unit, total, counts)
  local unproven, has_gradient = verdicts.unproven(total), trial_check.gradient_kernel(unit.case.operator, unit.kernel)
  local biased = not unit.case.tolerance and require("opsh.verdict.bias").judge(total.biases or {})
  if counts.ran == 0 then
    return verdicts.failed("declined", "the sweep ran no case, so it checked nothing")
  elseif has_gradient and counts.gradients + counts.unjudged == 0 then
    return verdicts.failed("declined", "the sweep ran no case on the gradient kernel, so it checked nothing there")
  elseif biased then
    return biased
  elseif counts.unjudged > MOST_UNJUDGED * counts.plain then
    local summary = "inconclusive: most cases have outputs that are not finite, so their gradients went unchecked\n"
    return verdicts.inconclusive(summary .. "Give g:tensor a `min` and a `max` within the operator's domain.")
  elseif #unproven > 0 or not next(total.evidence) then
    local where = #unproven > 0 and table.concat(unproven, ", ") or "every output"
    return verdicts.inconclusive("inconclusive: a kernel that writes only zeros to %s would pass this sweep", where)
  end
end

---@type opsh.CaseRunner
return {
  parts = 4,
  is_long = true,
  -- The trials run one process further down, so that this one can shrink a failure with a kernel that has no past.
  run = function(unit)
    local list = list_part(unit)
    local result, ending, printed = workers.isolate(function()
      local ok, found = xpcall(run_trials, source.locate, list)
      return ok and found or { error = source.text(found) }
    end)
    if result and result.error then
      error(result.error, 0)
    elseif result and result.total then
      return fields.merge(result.total, { counts = result.counts })
    end
    local suspect = list[result and result.index or math.max(assert(ending).progress, 1)]
    return require("opsh.cases.sweep_failure").report(
      suspect,
      fields.merge(result, { ending = ending, printed = printed })
    )
  end,
  merge = function(unit, parts)
    local total, counts, seconds = verdicts.passed(), no_counts(), 0
    for _, part in ipairs(parts) do
      verdicts.absorb(total, part)
      seconds = seconds + part.seconds
      for name, count in pairs(part.counts) do
        counts[name] = counts[name] + count
      end
    end
    total = find_shortfall(unit, total, counts) or total
    total.biases = nil
    total.note, total.seconds = describe_counts(counts, unit), seconds
    return total
  end,
}
