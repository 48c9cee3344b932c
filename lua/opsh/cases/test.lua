-- A `test` case: any Lua. It fails by raising an error, or by returning false, or nil and a message.

local process = require "opsh.core.process"
local verdicts = require "opsh.verdict"

---@type opsh.CaseRunner
return {
  run = function(unit)
    process.doing("the test", true)
    local result, report = unit.case.given[1](unit.kernel and unit.kernel.name)
    if result == false or (result == nil and report ~= nil) then
      return verdicts.failed("error", "the test returned %s%s", result, report and "\n" .. tostring(report) or "")
    end
    return verdicts.passed()
  end,
}
