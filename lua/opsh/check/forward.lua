-- Judges a kernel on one call.

local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local guarded = require "opsh.contract.guarded"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
local variants = require "opsh.contract.variants"
local verdicts = require "opsh.verdict"

local forward = {}

---Runs the kernel in every layout, and compares each result that it gives.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param expectations table<string, opsh.Expectation>
---@param is_brief? boolean
---@return opsh.Verdict
---@return opsh.Attempt[] results none after a failure
---@return opsh.Values? outputs the wrong ones, or else the first
function forward.expect(kernel, call, expectations, is_brief)
  local attempts, failure = guarded.run(kernel, call, is_brief)
  if not attempts then
    return assert(failure), {}
  end
  local total
  local function judge(attempt)
    return attempt.raised and verdicts.failed("refused", "the kernel refused valid input: %s", attempt.raised)
      or compare.outputs(call, attempt.outputs, expectations)
  end
  local function is_wrong(attempt)
    return judge(attempt).status ~= "passed"
  end
  for _, attempt in ipairs(attempts) do
    local verdict = judge(attempt)
    if verdict.status ~= "passed" then
      return guarded.explain(kernel, call, attempt, verdict, is_wrong), {}, attempt.outputs
    end
    -- An element counts once, in however many layouts it was met.
    if total then
      verdict.judged, verdict.unjudged = nil, nil
    end
    total = total and verdicts.absorb(total, verdict) or verdict
  end
  return total, attempts, attempts[1].outputs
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

---@class opsh.CheckOptions
---@field tolerance? opsh.StatedTolerance
---@field is_brief? boolean
---@field is_generated? boolean no user chose the inputs, so what a sound kernel cannot be held to is left unjudged
---@field wrt? string[] of a gradient, the inputs to judge; by default all
---@field origin? string words for where the expected values come from
---@field consult? fun(call: opsh.Call, kernel: opsh.Kernel): opsh.Oracle? by default the oracle's own

---A stated tolerance is one on rounding. It says nothing of an element whose computation overflows.
---@param expectation opsh.Expectation
---@return opsh.Tolerance
local function sparing_unjudged(expectation)
  local bound = expectation.derived and expectation.derived.bound
  local is_unjudged = bound and bound:eq(math.huge)
  if not (is_unjudged and is_unjudged:any()) then
    return expectation.tolerance
  end
  return fields.merge(expectation.tolerance, { bound = tensors.where(is_unjudged, math.huge, 0) })
end

---@param expectations table<string, opsh.Expectation> an oracle's
---@param options opsh.CheckOptions
---@return table<string, opsh.Expectation> as a case asks for them
function forward.expected_of(expectations, options)
  local chosen = {}
  for name, expectation in pairs(oracles.within(expectations, options.tolerance)) do
    if not options.wrt or fields.index_of(options.wrt, name:sub(2)) then
      local tolerance = options.is_generated and sparing_unjudged(expectation) or nil
      chosen[name] = fields.merge(expectation, { origin = options.origin, tolerance = tolerance })
    end
  end
  return chosen
end

---@param expectations table<string, opsh.Expectation> changed in place
local function leave_unjudged(expectations)
  for _, expectation in pairs(expectations) do
    expectation.tolerance = { bound = tensors.full(expectation.value:shape(), math.huge) }
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.CheckOptions
---@param written? table<string, opsh.Expectation> in place of the oracle's
---@return opsh.Verdict
---@return opsh.Values? outputs
local function judge_call(kernel, call, oracle, options, written)
  if oracle.raised then
    return expect_refusal(kernel, call, oracle.raised, options.is_brief)
  end
  local expectations = fields.merge(forward.expected_of(oracle.expectations, options), written)
  if options.is_generated and oracle.may_hide_overflow then
    leave_unjudged(expectations)
  end
  local verdict, _, outputs = forward.expect(kernel, call, expectations, options.is_brief)
  local is_derived = not (options.tolerance or kernel.tolerance or next(written or {}))
  if verdict.category == "values" and outputs and is_derived then
    require("opsh.check.hints").add(verdict, kernel, call, outputs, options.consult or oracles.consult)
  end
  return verdict, outputs
end

---Judges the call, and then those like it in which an input can have a stride of 0.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.CheckOptions
---@param written? table<string, opsh.Expectation> in place of the oracle's, for this call only
---@return opsh.Verdict
---@return opsh.Values? outputs the wrong ones, or else the first
function forward.against_reference(kernel, call, oracle, options, written)
  local verdict, outputs = judge_call(kernel, call, oracle, options, written)
  local has_variants = verdict.status == "passed" and kernel.run and oracle.provider
  for _, variant in ipairs(has_variants and variants.of(kernel, call, options.is_brief) or {}) do
    local other = (options.consult or oracles.consult)(variant, kernel)
    local found = other and judge_call(kernel, variant, other, fields.merge(options, { is_generated = true }))
    if found and found.status == "failed" then
      table.insert(found.lines, variant.variation)
      return found
    end
  end
  return verdict, outputs
end

return forward
