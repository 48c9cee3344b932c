-- A `test` case: any Lua. It fails by raising an error, or by returning false as `allclose` does.

local process = require "opsh.core.process"
local verdicts = require "opsh.check.verdict"

---@type opsh.CaseRunner
return {
  run = function(unit)
    process.doing("the test", true)
    local result, report = unit.case.given[1](unit.kernel and unit.kernel.name)
    if result == false then
      return verdicts.failed("error", "the test returned false%s", report and "\n" .. tostring(report) or "")
    end
    return verdicts.passed()
  end,
}
