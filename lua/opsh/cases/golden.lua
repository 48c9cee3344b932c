-- A `golden` case: the kernel's outputs against the accepted ones.

local adapt = require "opsh.contract.adapt"
local common = require "opsh.cases.common"
local compare = require "opsh.verdict.compare"
local fingerprint = require "opsh.cases.fingerprint"
local forward = require "opsh.check.forward"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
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
    local verdict = compare.outputs(call, attempt.outputs, expectations)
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
---@param case opsh.Case
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Verdict
---@return opsh.Attempt[]
---@return opsh.Oracle
local function compare_with_reference(case, kernel, call)
  local oracle, tolerance = oracles.consult(call, kernel), case.tolerance
  if oracle.raised then
    return verdicts.failed("error", "unexpected error: %s", oracle.raised), {}, oracle
  end
  local verdict, attempts = forward.expect(kernel, call, oracle.expectations)
  if verdict.category == "values" and tolerance then
    verdict, attempts = forward.expect(kernel, call, oracles.within(oracle.expectations, tolerance))
    return verdict, attempts, oracle
  end
  return common.require_evidence(verdict, case), attempts, oracle
end

---@param kernel opsh.Kernel
---@return boolean whether it computes on other values than a case gives, or in other dtypes
local function converts_slots(kernel)
  for _, buffer in pairs(kernel.buffers or {}) do
    if buffer.format or (buffer.dtype and not buffer.opaque) then
      return true
    end
  end
  return false
end

---A golden holds results from zero. One that all kernels share is of the inputs as they were given, so a kernel that
---converts them is held to the reference, and the reference to the golden.
---@param unit opsh.Unit
---@param call opsh.Call the kernel's
---@param shared? opsh.Call the reference's, if the golden is shared
---@return opsh.Verdict
---@return opsh.Attempt[] attempts those to compare with the golden
---@return opsh.Oracle oracle theirs
local function find_results(unit, call, shared)
  local case, kernel = unit.case, assert(unit.kernel)
  local verdict, attempts, oracle = compare_with_reference(case, kernel, call)
  if verdict.status == "passed" and shared and converts_slots(kernel) then
    return compare_with_reference(case, registry.REFERENCE, shared)
  elseif verdict.status == "passed" and call.initial then
    return compare_with_reference(case, kernel, adapt.from_zero(call))
  end
  return verdict, attempts, oracle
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
    local inputs = common.inputs(case)
    local call, verdict = common.plan(unit, inputs)
    local oversized = call and refuse_oversized(call.outputs)
    if not call or oversized then
      return oversized or verdict
    end
    -- One golden serves all kernels, so it is the reference's, unless the case is about one kernel.
    local is_shared = type(case.given.kernel) ~= "string"
    local shared = is_shared and common.try_plan(call.op, registry.REFERENCE, inputs, call.attrs) or nil
    local sound, attempts, oracle = find_results(unit, call, shared)
    if sound.status ~= "passed" then
      table.insert(sound.lines, settings.update and "The golden was not updated." or "Its golden was not consulted.")
      return sound
    end
    verdict = compare_with_stored(unit, shared or call, oracle, attempts)
    if verdict.status == "failed" and settings.update then
      local outputs = shared and oracles.outputs(oracles.consult(shared, registry.REFERENCE)) or attempts[1].outputs
      sound.golden = { id = case.id, inputs = fingerprint.of(shared or call), outputs = outputs, file = case.spec }
      sound.note = unit.stored and "golden replaced" or "golden accepted"
      return sound
    end
    verdict.is_acceptable = verdict.status == "failed"
    return verdict
  end,
}
