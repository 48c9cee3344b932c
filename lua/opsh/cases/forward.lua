-- A `forward` case: the kernel's outputs against those written in the spec, and otherwise the reference's.

local adapt = require "opsh.contract.adapt"
local common = require "opsh.cases.common"
local compare = require "opsh.verdict.compare"
local forward = require "opsh.check.forward"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
local tolerances = require "opsh.tolerance"
local verdicts = require "opsh.verdict"

---@param name string
---@param written any
---@param planned any
---@return any
local function read_expected(name, written, planned)
  if tensors.is_tensor(written) or tensors.is_array(written) then
    return written
  elseif tensors.is_array(planned) and type(written) == "table" then
    local items = {}
    for i, item in ipairs(written) do
      items[i] = read_expected(name, item, i <= #planned and planned:get(i - 1) or tensors.zeros(0))
    end
    return tensors.array(items)
  end
  local ok, result = pcall(compare.from_plain, written, planned)
  if not ok then
    error(("expect.%s: %s"):format(name, require("opsh.source").text(result)), 0)
  end
  return result
end

---@param case opsh.Case
---@param call opsh.Call
---@param derived table<string, opsh.Expectation> the oracle's, whose tolerances hold for `expect` too
---@return table<string, opsh.Expectation>
local function read_written(case, call, derived)
  local expectations = {}
  for name, written in pairs(case.given.expect or {}) do
    local tolerance = derived[name] and derived[name].tolerance or tolerances.of_output(case.tolerance, name)
    if call.outputs[name] then
      -- Lua has no way to write a NaN's bits.
      tolerance = tolerance.rule == "bits" and { rule = "exact" } or tolerance
      local value = read_expected(name, written, call.outputs[name])
      expectations[name] = { value = value, tolerance = tolerance, origin = "`expect`", is_written = true }
    end
  end
  return expectations
end

---@param case opsh.Case
---@param call opsh.Call
---@return boolean whether the case states every value and tolerance of a gradient, whose reference may need more inputs
local function stands_alone(case, call)
  for name in pairs(call.outputs) do
    if not (case.given.expect and case.given.expect[name] and tolerances.of_output(case.tolerance, name)) then
      return false
    end
  end
  return call.op.forward ~= nil
end

---@param case opsh.Case
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param ignores_expect? boolean
---@return opsh.Verdict
local function judge(case, kernel, call, ignores_expect)
  local oracle = stands_alone(case, call) and { expectations = {} } or oracles.consult(call, kernel)
  if oracle.raised then
    return verdicts.failed("error", "unexpected error: %s", oracle.raised)
  end
  local written = ignores_expect and {} or read_written(case, call, oracles.within(oracle.expectations, case.tolerance))
  local verdict = forward.against_reference(kernel, call, oracle, { tolerance = case.tolerance }, written)
  local may_cancel = verdict.status == "passed" and oracle.provider and not (case.tolerance or verdict.has_only_nan)
  if may_cancel and verdicts.unproven(verdict)[1] then
    require("opsh.check.cancellation").add_evidence(kernel, call, oracle, verdict)
  end
  return common.require_evidence(verdict, case)
end

---@type opsh.CaseRunner
return {
  run = function(unit)
    local case, kernel = unit.case, assert(unit.kernel)
    local call, verdict = common.plan(unit)
    if not call then
      return verdict
    end
    if case.given.expect and call.replaced then
      return verdicts.skipped(call.replaced)
    elseif case.given.expect and call.initial then
      -- What is written is the result, so it is compared with a sum that starts from zero.
      verdict = not stands_alone(case, call) and judge(case, kernel, call, true) or verdicts.passed()
      return verdict.status == "passed" and judge(case, kernel, adapt.from_zero(call)) or verdict
    end
    return judge(case, kernel, call)
  end,
}
