-- A `gradient` case.

local common = require "opsh.cases.common"
local gradient = require "opsh.check.gradient"

---@type opsh.CaseRunner
return {
  run = function(unit)
    local case = unit.case
    local call, verdict = common.plan(unit)
    if not call then
      return verdict
    end
    local options = { seed = case.seed .. " gradient", wrt = case.given.wrt }
    options.tolerance = case.tolerance
    return gradient.prove(unit.kernel, call, options)
  end,
}
