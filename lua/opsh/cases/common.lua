-- What the kinds of case share: their inputs, their call, and the rule that a pass must prove something.

local adapt = require "opsh.contract.adapt"
local declare = require "opsh.spec.declare"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local process = require "opsh.core.process"
local system = require "opsh.core.system"
local verdicts = require "opsh.verdict"

local common = {}

---One piece of work for a worker: a case on one kernel, or a part of that.
---@class opsh.Unit
---@field case opsh.Case
---@field kernel? opsh.Kernel
---@field part integer
---@field parts integer
---@field stored? any what `fetch` took from the database

---How one kind of case runs. The modules beside this one are named after their kinds.
---@class opsh.CaseRunner
---@field run fun(unit: opsh.Unit, settings: opsh.Settings): opsh.Verdict in a worker
---@field fetch? fun(case: opsh.CaseOutline, kernel: string?, store: fun(): table): any in the supervisor, which alone
---opens the database
---@field parts? integer|fun(case: opsh.Case, kernel: opsh.Kernel, options: opsh.Options): integer of the work
---@field merge? fun(unit: opsh.Unit, verdicts: opsh.Verdict[]): opsh.Verdict when no part has failed
---@field is_long? boolean it gets a worker to itself
---@field is_exclusive? boolean nothing else runs meanwhile

---@param case opsh.Case
---@return opsh.Values
function common.inputs(case)
  local inputs = case.given.inputs
  if type(inputs) == "function" then
    process.doing("the `inputs` function", true)
    inputs = inputs()
    process.doing()
    if type(inputs) ~= "table" then
      error(("the `inputs` function must return a table of tensors by name, got %s"):format(type(inputs)), 0)
    end
    declare.check_names(case, inputs, fields.names(case.operator.inputs), "input")
  end
  return inputs
end

---Plans a call, and asks the kernel whether it takes it. Both may run the user's code.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@return opsh.Call? call
---@return string|opsh.OpError|nil why the operator's error, or the kernel's reason to decline
function common.try_plan(op, kernel, inputs, attrs)
  system.defer_collection()
  process.doing "the shape rule or `supports`"
  local ok, result, why = pcall(adapt.plan, kernel, op, inputs, attrs)
  process.doing()
  if ok then
    return result, why
  elseif not errors.is(result) then
    error(result, 0)
  end
  return nil, result --[[@as opsh.OpError]]
end

---@param unit opsh.Unit
---@param inputs? opsh.Values the case's, if they have been made
---@return opsh.Call? call
---@return opsh.Verdict verdict if there is no call to make
function common.plan(unit, inputs)
  local case = unit.case
  local call, why = common.try_plan(case.operator, unit.kernel, inputs or common.inputs(case), case.given.attrs)
  if errors.is(why) then
    return nil, verdicts.failed("error", "unexpected error: %s", why)
  end
  return call, verdicts.skipped(why --[[@as string]])
end

---A pass that zeros would also have earned is no pass.
---@param verdict opsh.Verdict
---@param case opsh.Case
---@return opsh.Verdict
function common.require_evidence(verdict, case)
  verdict = verdicts.require_judged(verdict)
  local unproven = table.concat(verdicts.unproven(verdict), " and ")
  if verdict.status ~= "passed" or unproven == "" then
    return verdict
  elseif verdict.has_only_nan then
    local summary = "inconclusive: the reference's %s is NaN throughout\nIf that is the point, say so in `expect`."
    return verdicts.inconclusive(summary, unproven)
  elseif case.tolerance then
    local summary =
      "inconclusive: the `tolerance` is so wide that zeros would pass for %s\nUse larger inputs, or narrow it."
    return verdicts.inconclusive(summary, unproven)
  end
  local summary = "inconclusive: at these inputs the error bound on %s is so wide that zeros would pass\n"
    .. "Use better conditioned inputs or a wider dtype, or state a `tolerance`."
  return verdicts.inconclusive(summary, unproven)
end

return common
