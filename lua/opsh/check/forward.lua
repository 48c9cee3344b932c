-- Judges a kernel on one call.

local compare = require "opsh.verdict.compare"
local guarded = require "opsh.contract.guarded"
local verdicts = require "opsh.verdict"

local forward = {}

---Runs the kernel in every layout, and compares each result that it gives.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param expectations table<string, opsh.Expectation>
---@param is_brief? boolean
---@return opsh.Verdict
---@return opsh.Attempt[] results none after a failure
function forward.expect(kernel, call, expectations, is_brief)
  local attempts, failure = guarded.run(kernel, call, is_brief)
  if not attempts then
    return assert(failure), {}
  end
  local total = verdicts.passed()
  local function judge(attempt)
    return attempt.raised and verdicts.failed("refused", "the kernel refused valid input: %s", attempt.raised)
      or compare.outputs(call.op, attempt.outputs, expectations)
  end
  local function is_wrong(attempt)
    return judge(attempt).status ~= "passed"
  end
  for _, attempt in ipairs(attempts) do
    local verdict = judge(attempt)
    if verdict.status ~= "passed" then
      return guarded.explain(kernel, call, attempt, verdict, is_wrong), {}
    end
    verdicts.absorb(total, verdict)
  end
  return total, attempts
end

---Where the reference refuses a call, the kernel must refuse it too, with the same kind of error.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param raised opsh.OpError
---@param is_brief? boolean
---@return opsh.Verdict
local function expect_refusal(kernel, call, raised, is_brief)
  local attempts, failure = guarded.run(kernel, call, is_brief)
  local may_accept = call.op:get_rules().may_accept
  for _, attempt in ipairs(attempts or {}) do
    if attempt.raised and attempt.raised.kind ~= raised.kind then
      return verdicts.failed("kind", "the kernel raised %s\nbut the reference raises %s", attempt.raised, raised)
    elseif not attempt.raised and not (kernel.run and may_accept and may_accept(call)) then
      return verdicts.failed("accepted", "the kernel returned a result, but the reference raises\n%s", raised)
    end
  end
  return failure or verdicts.passed()
end

---@param expectations table<string, opsh.Expectation>
---@param tolerance? opsh.Tolerance replaces the operator's own
---@return table<string, opsh.Expectation>
function forward.within(expectations, tolerance)
  local replaced = {}
  for name, old in pairs(expectations) do
    replaced[name] = { value = old.value, like = old.like, origin = old.origin, tolerance = tolerance or old.tolerance }
  end
  return replaced
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options { tolerance?: opsh.Tolerance, is_brief?: boolean }
---@return opsh.Verdict
function forward.against_reference(kernel, call, oracle, options)
  if oracle.raised then
    return expect_refusal(kernel, call, oracle.raised, options.is_brief)
  end
  return (forward.expect(kernel, call, forward.within(oracle.expectations, options.tolerance), options.is_brief))
end

return forward
