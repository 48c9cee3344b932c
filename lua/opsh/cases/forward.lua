-- A `forward` case: the kernel's outputs against those written in the spec, and otherwise the reference's.

local common = require "opsh.cases.common"
local compare = require "opsh.verdict.compare"
local forward = require "opsh.check.forward"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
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
---@param expectations table<string, opsh.Expectation> the reference's, which `expect` replaces
local function add_written(case, call, expectations)
  for name, written in pairs(case.given.expect or {}) do
    local tolerance = case.tolerance or expectations[name].tolerance
    -- Lua has no way to write a NaN's bits.
    tolerance = tolerance.rule == "bits" and { rule = "exact" } or tolerance
    expectations[name] =
      { value = read_expected(name, written, call.outputs[name]), tolerance = tolerance, origin = "`expect`" }
  end
end

---@type opsh.CaseRunner
return {
  run = function(unit)
    local case, kernel = unit.case, assert(unit.kernel)
    local call, verdict = common.plan(unit)
    if not call then
      return verdict
    end
    local oracle = call.op.forward and { expectations = {} } or oracles.consult(call, kernel)
    if oracle.raised then
      return verdicts.failed("error", "unexpected error: %s", oracle.raised)
    end
    local expectations = forward.within(oracle.expectations, case.tolerance)
    add_written(case, call, expectations)
    return common.require_evidence(forward.expect(kernel, call, expectations), case)
  end,
}
