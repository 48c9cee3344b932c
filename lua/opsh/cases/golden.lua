-- A `golden` case: the kernel's outputs against the accepted ones.

local common = require "opsh.cases.common"
local compare = require "opsh.verdict.compare"
local fingerprint = require "opsh.cases.fingerprint"
local forward = require "opsh.check.forward"
local oracles = require "opsh.oracle"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

---@param unit opsh.Unit
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param attempts opsh.Attempt[]
---@return opsh.Verdict
local function compare_with_stored(unit, call, oracle, attempts)
  local stored = unit.stored --[[@as opsh.Golden?]]
  if not stored then
    return verdicts.failed("missing", "no golden has been accepted for this case")
  end
  local inputs, expectations = fingerprint.compare(stored.inputs, call), {}
  for name, expectation in pairs(oracles.within(oracle.expectations, unit.case.tolerance)) do
    expectations[name] = { value = stored.outputs[name], tolerance = expectation.tolerance, origin = "the golden" }
  end
  local total = verdicts.passed()
  for _, attempt in ipairs(attempts) do
    local verdict = compare.outputs(call.op, attempt.outputs, expectations)
    if inputs == "changed" or (inputs == "rounding" and verdict.status == "failed") then
      return fingerprint.report_change(stored.inputs, call, "golden")
    elseif verdict.status == "failed" then
      return verdict
    end
    verdicts.absorb(total, verdict)
  end
  return total
end

---A `tolerance` may hold a kernel closer to its golden than it could ever be to the reference.
---@param unit opsh.Unit
---@param call opsh.Call
---@param oracle opsh.Oracle
---@return opsh.Verdict
---@return opsh.Attempt[]
local function compare_with_reference(unit, call, oracle)
  local kernel, tolerance = assert(unit.kernel), unit.case.tolerance
  local verdict, attempts = forward.expect(kernel, call, oracle.expectations)
  if verdict.category == "values" and tolerance then
    return forward.expect(kernel, call, oracles.within(oracle.expectations, tolerance))
  end
  return common.require_evidence(verdict, unit.case), attempts
end

---@param outputs opsh.Values
---@return opsh.Verdict? failure
local function refuse_oversized(outputs)
  for name, value in pairs(outputs) do
    for _, leaf in ipairs(values.leaves(value)) do
      local size, most = values.count_bytes(leaf), require("opsh.store.goldens").most_bytes
      if size > most then
        return verdicts.failed("size", "%s takes %d bytes, and a golden's tensor may take %d", name, size, most)
      end
    end
  end
end

---@type opsh.CaseRunner
return {
  fetch = function(case, _, store)
    return store():get(case.id)
  end,
  run = function(unit, settings)
    local case = unit.case
    local call, verdict = common.plan(unit)
    local oversized = call and refuse_oversized(call.outputs)
    if not call or oversized then
      return oversized or verdict
    end
    local oracle = oracles.consult(call, unit.kernel)
    if oracle.raised then
      return verdicts.failed("error", "unexpected error: %s", oracle.raised)
    end
    local sound, attempts = compare_with_reference(unit, call, oracle)
    if sound.status ~= "passed" then
      table.insert(sound.lines, settings.update and "The golden was not updated." or "Its golden was not consulted.")
      return sound
    end
    verdict = compare_with_stored(unit, call, oracle, attempts)
    if verdict.status == "failed" and settings.update then
      -- One golden serves all kernels, so it is the reference's, unless the case is about one kernel.
      local outputs = type(case.given.kernel) == "string" and attempts[1].outputs or oracle.outputs
      sound.golden = { id = case.id, inputs = fingerprint.of(call), outputs = outputs, file = case.spec }
      sound.note = unit.stored and "golden replaced" or "golden accepted"
      return sound
    end
    verdict.is_acceptable = verdict.status == "failed"
    return verdict
  end,
}
