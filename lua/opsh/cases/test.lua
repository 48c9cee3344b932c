-- A `test` case: any Lua. It fails by raising an error, or by returning false, or nil and a message.

local core = require "opsh.core.op"
local errors = require "opsh.op.errors"
local notes = require "opsh.sandbox.notes"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local verdicts = require "opsh.verdict"

---@param raised any
---@return any
local function keep_refusal(raised)
  return errors.is(raised) and { refusal = raised, text = source.locate(raised) } or { text = source.locate(raised) }
end

---@param refusal? opsh.OpError
---@param kernel? opsh.Kernel
---@return string? why the kernel declined a call, if that is what was raised
local function reason_to_decline(refusal, kernel)
  if refusal and kernel and refusal.kind == "Unimplemented" then
    local name, why = refusal.message:match "^kernel '(.*)' does not take this call: (.*)"
    return name == kernel.name and why or nil
  end
end

---@param unit opsh.Unit
---@return fun(): boolean whether the unit's kernel or its gradient has run since
local function watch_kernel(unit)
  local op, kernel = unit.case.operator, unit.kernel
  local calls = kernel and core.calls(kernel.name)
  return function()
    if not (kernel and kernel.key) then
      return not (kernel and op.folder) or core.calls(kernel.name) > calls
    end
    local gradient = registry.gradient_kernel(op, kernel)
    return notes.has("ran", kernel.key) or gradient ~= nil and notes.has("ran", gradient.key)
  end
end

---@param unit opsh.Unit
---@return opsh.Verdict
local function report_uncalled(unit)
  local case, name = unit.case, unit.kernel.name
  if not case.given.kernel then
    return unit.kernel.key and verdicts.skipped "the test did not call it" or verdicts.passed()
  end
  local summary = "nothing was checked: the test names kernel '%s', but never called it\n"
    .. "Call it as ops.%s(..., { kernel = %q })."
  return verdicts.failed("declined", summary, name, case.op, name)
end

---@param result any
---@param report any
---@return opsh.Verdict? failure
local function judge_result(result, report)
  if result == false or (result == nil and report ~= nil) then
    return verdicts.failed("error", "the test returned %s%s", result, report and "\n" .. tostring(report) or "")
  elseif tensors.is_tensor(result) or tensors.is_array(result) then
    return verdicts.failed("error", "the test returned a tensor, which is no verdict: use allclose, or t:all()")
  elseif type(result) == "function" then
    return verdicts.failed("error", "the test returned a function, which is no verdict: call it")
  end
end

---@type opsh.CaseRunner
return {
  run = function(unit)
    local was_called = watch_kernel(unit)
    process.doing("the test", true)
    local ok, result, report = xpcall(unit.case.given[1], keep_refusal, unit.kernel and unit.kernel.name)
    if ok then
      return judge_result(result, report) or was_called() and verdicts.passed() or report_uncalled(unit)
    elseif type(result) ~= "table" then -- Lua calls no handler when memory runs out
      error(result, 0)
    end
    local why = reason_to_decline(result.refusal, unit.kernel)
    return why and verdicts.skipped(why) or error(result.text, 0)
  end,
}
