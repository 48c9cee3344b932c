-- A `raises` case: the operator, or the kernel, must refuse the input with the error described.

local common = require "opsh.cases.common"
local errors = require "opsh.op.errors"
local guarded = require "opsh.contract.guarded"
local verdicts = require "opsh.verdict"

---@param given table
---@return string
local function describe_wanted(given)
  local parts = { given.kind or "an error" }
  parts[#parts + 1] = given.message and ('holding "%s"'):format(given.message)
  parts[#parts + 1] = given.pattern and ('matching "%s"'):format(given.pattern)
  return table.concat(parts, " ")
end

---@param given table
---@param raised? opsh.OpError
---@param checks_text boolean
---@return opsh.Verdict
local function judge(given, raised, checks_text)
  if not raised then
    return verdicts.failed("accepted", "expected %s, but no error was raised", describe_wanted(given))
  end
  local holds = not given.message or raised.message:find(given.message, 1, true) or tostring(raised) == given.message
  local matches = not given.pattern or raised.message:find(given.pattern)
  if (given.kind and given.kind ~= raised.kind) or (checks_text and not (holds and matches)) then
    return verdicts.failed("kind", "expected %s, but got\n%s", describe_wanted(given), raised)
  end
  return verdicts.passed()
end

---@param case opsh.Case
---@return opsh.Verdict
local function run_inference(case)
  local ok, raised = pcall(case.operator.infer, case.operator, case.given.shapes, case.given.attrs)
  if not ok and not errors.is(raised) then
    error(raised, 0)
  end
  return judge(case.given, not ok and raised --[[@as opsh.OpError]] or nil, true)
end

---@param case opsh.Case
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Verdict
local function run_kernel(case, kernel, call)
  local attempts, failure = guarded.run(kernel, call)
  local may_accept = kernel.run and not case.given.kernel and call.op:get_rules().may_accept
  -- A spec cannot know the wording of a kernel that comes from a library.
  local checks_text = not kernel.run or case.scope.own[kernel] == true or case.given.kernel ~= nil
  for _, attempt in ipairs(attempts or {}) do
    if not attempt.raised and may_accept and may_accept(call) then
      local refuses = require("opsh.oracle").consult(call, kernel).raised
      return refuses and verdicts.skipped "a user's kernel need not refuse this input" or judge(case.given, nil, true)
    end
    local verdict = judge(case.given, attempt.raised, checks_text)
    if verdict.status ~= "passed" then
      return verdict
    end
  end
  return failure or verdicts.passed()
end

---@type opsh.CaseRunner
return {
  run = function(unit)
    local case, kernel = unit.case, unit.kernel
    if not kernel then
      return run_inference(case)
    end
    local call, why = common.try_plan(case.operator, kernel, common.inputs(case), case.given.attrs)
    if type(why) == "string" then
      return verdicts.skipped(why)
    end
    return call and run_kernel(case, kernel, call) or judge(case.given, why, true)
  end,
}
