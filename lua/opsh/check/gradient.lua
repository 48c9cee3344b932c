-- Checks a kernel's gradient, for a signed random gradient of the outputs, against the float64 reference.

local backwards = require "opsh.check.backward"
local compare = require "opsh.verdict.compare"
local forward = require "opsh.check.forward"
local guarded = require "opsh.contract.guarded"
local models = require "opsh.differences.model"
local oracles = require "opsh.oracle"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local rescale = require "opsh.check.rescale"
local screen = require "opsh.differences.screen"
local slopes = require "opsh.differences.slopes"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local gradient = {}

gradient.THOROUGH = { jacobian = 1024, all_elements = 1 << 21, samples = 48, directions = 4, rescalings = 16 }
gradient.QUICK = { jacobian = 6, all_elements = 1 << 9, samples = 8, directions = 2, rescalings = 1 }
gradient.BRISK = { jacobian = 0, all_elements = 0, samples = 3, directions = 1, rescalings = 0 }

local NOT_FINITE = "the outputs are not all finite, so there are no differences to take"

---@class opsh.GradientOptions
---@field seed string
---@field effort opsh.Effort
---@field wrt? string[] by default every input that has a gradient
---@field tolerance? opsh.Tolerance
---@field is_brief? boolean
---@field proven? table<string, boolean> gradients for which zeros are already known to fail

---A built-in gradient has a reference and a bound of its own. A user's is only held to its layout here.
---@param backward opsh.Backward
---@param call opsh.Call of the gradient operator
---@param options opsh.GradientOptions
---@return table<string, opsh.Expectation>
local function direct_expectations(backward, call, options)
  if not call.op.forward then
    return forward.within(oracles.consult(call, backward.kernel).expectations, options.tolerance)
  end
  local expectations = {}
  for name, planned in pairs(call.outputs) do
    local unjudged = { bound = tensors.full(planned:shape(), math.huge) }
    expectations[name] = { value = backwards.zeros_like(planned), tolerance = unjudged, origin = "its input" }
  end
  return expectations
end

---@param expectation opsh.Expectation
---@param is_builtin boolean
---@param leaf opsh.Tensor
---@param tolerance? opsh.Tolerance
---@return opsh.Tensor
local function allowance_for(expectation, is_builtin, leaf, tolerance)
  if tolerance or not is_builtin or expectation.tolerance.rule == "bits" then
    return tensors.full(leaf:numel(), tolerance and tolerance.atol or 0)
  end
  -- Once for the kernel's arithmetic, and once for the rounding of the outputs that it was given.
  return (models.as_bound(expectation.tolerance, expectation.value) * 2):reshape(-1)
end

---@param backward opsh.Backward
---@param weights opsh.Values
---@param options opsh.GradientOptions
---@return opsh.SlopeCheck
---@return opsh.Values inputs
local function new_context(backward, weights, options)
  local model, inputs = models.new(backward.kernel, backward.call, backward.oracle)
  if options.tolerance then
    model.rounding, model.sum_unit, model.bound, model.widening = 0, 0, model.noise, nil
  end
  return {
    model = model,
    weights = models.flatten(weights, backward.outputs):to "float64",
    largest_weight = 2,
    effort = options.effort,
    random = tensors.random(options.seed .. " probes"),
    work = values.count_elements(inputs) + model.base:numel(),
    rtol = options.tolerance and options.tolerance.rtol,
  },
    inputs
end

---@param backward opsh.Backward
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param wide { call: opsh.Call, input: string, output: string }
---@param position integer
---@return opsh.Verdict
local function judge_claim(backward, context, claim, wide, position)
  local outputs, failure = context.model.base:numel(), nil
  local is_small = outputs > 0 and math.max(outputs, context.work - outputs) <= context.effort.jacobian
  if is_small and not context.model.is_masked then
    claim.jacobian, failure = backward:jacobian("d" .. wide.input, position)
  end
  if failure or wide.call.op.folder then
    local can_screen = wide.call.dtype and #backward.outputs == 1
    return failure or can_screen and screen.judge(context, claim, wide) or (slopes.judge(context, claim))
  end
  -- A built-in gradient meets other scales in a sweep of its own.
  local verdict, trials = slopes.judge(context, claim)
  return trials and rescale.judge { backward = backward, context = context, claim = claim, trials = trials } or verdict
end

---@param backward opsh.Backward
---@param weights opsh.Values
---@param results opsh.Values the kernel's gradients
---@param expectations table<string, opsh.Expectation>
---@param options opsh.GradientOptions
---@return opsh.Verdict
local function judge_slopes(backward, weights, results, expectations, options)
  local call, total = backward.call, verdicts.passed()
  local context, inputs = new_context(backward, weights, options)
  local wide_call = { op = call.op, inputs = inputs, attrs = call.attrs, dtype = call.dtype and "float64" }
  for _, name in ipairs(options.wrt or (registry.differentiable(call.op))) do
    local slot, wide = "d" .. name, { call = wide_call, input = name, output = backward.outputs[1] }
    context.is_proven = options.proven and options.proven[slot]
    for position, input in ipairs(results[slot] and inputs[name] and values.leaves(inputs[name]) or {}) do
      local claimed = values.leaves(results[slot])[position]
      if values.is_float(input) and input:numel() > 0 then
        local claim =
          { name = call.dtype and slot or ("%s[%d]"):format(slot, position - 1), input = input, gradient = claimed }
        claim.allowance = allowance_for(expectations[slot], call.op.folder ~= nil, claimed, options.tolerance)
        local verdict = judge_claim(backward, context, claim, wide, position)
        if verdict.status == "failed" then
          return verdict
        end
        verdicts.absorb(total, verdict)
      end
    end
  end
  return total
end

---@param a opsh.Values
---@param b opsh.Values
---@return boolean
local function is_rounding_apart(a, b)
  for name, leaf in pairs(a) do
    local tolerance = { rtol = 2 * values.DTYPES[leaf:dtype()].unit }
    if compare.value(name, b[name], { value = leaf, tolerance = tolerance, origin = "" }).status ~= "passed" then
      return false
    end
  end
  return true
end

---@param slots opsh.Values
---@param masks? opsh.Values where these are minus infinity, a slot may be too
---@return boolean
local function is_finite(slots, masks)
  for name, value in pairs(slots) do
    for _, leaf in ipairs(values.leaves(value)) do
      local is_fine = not values.is_float(leaf) or leaf:isfinite():all()
      if not (is_fine or masks and leaf:isfinite():maximum(masks[name]:eq(-math.huge)):all()) then
        return false
      end
    end
  end
  return true
end

---@param backward opsh.Backward
---@param seed string
---@param has_masks boolean
---@return opsh.Values
local function draw_weights(backward, seed, has_masks)
  local random = tensors.random(seed)
  return backward:weights(function(like)
    if not values.is_float(like) then
      return backwards.zeros_like(like)
    end
    local weights = slopes.signed_random(random, like:shape())
    return (has_masks and tensors.where(like:isfinite(), weights, 0) or weights):to(like:dtype())
  end)
end

---@param backward opsh.Backward
---@param options opsh.GradientOptions
---@param has_masks boolean some outputs are minus infinity
---@return opsh.Verdict
local function judge(backward, options, has_masks)
  local weights = draw_weights(backward, options.seed, has_masks)
  local call, why = backward:plan(weights)
  if why then
    return verdicts.skipped(why)
  end
  local expectations = direct_expectations(backward, call, options)
  local verdict, attempts = forward.expect(backward.kernel, call, expectations, options.is_brief)
  -- Another layout's result needs differences of its own only if nothing else has vouched for it.
  for i, attempt in ipairs(attempts) do
    local outputs = assert(attempt.outputs)
    if has_masks and not is_finite(outputs) then
      -- Zero times infinity is NaN in a sound kernel too.
      return verdicts.inconclusive(NOT_FINITE)
    elseif i == 1 or (call.op.forward and not is_rounding_apart(attempts[1].outputs, outputs)) then
      verdict = judge_slopes(backward, weights, outputs, expectations, options)
    end
    if verdict.status ~= "passed" then
      verdict = verdict.status == "failed" and guarded.explain(backward.kernel, call, attempt, verdict) or verdict
      break
    end
  end
  for _, name in ipairs(verdict.category == "values" and backward.outputs or {}) do
    local shown = tensors.is_tensor(weights[name]) and weights[name]:numel() <= 8
    verdict.lines[#verdict.lines + 1] = shown
        and ("with d%s = %s"):format(name, require("opsh.spec.write").elements(weights[name]))
      or nil
  end
  return verdict
end

---The verdict's evidence says, for each gradient, whether zeros would have failed.
---@param kernel opsh.Kernel a forward kernel that has a gradient kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.GradientOptions
---@return opsh.Verdict
function gradient.check(kernel, call, oracle, options)
  local has_masks = not is_finite(oracle.outputs)
  if has_masks and not is_finite(oracle.outputs, oracle.derived and oracle.derived.expected) then
    return verdicts.inconclusive(NOT_FINITE)
  end
  local outer, was_patient = process.doing()
  local verdict = judge(backwards.new(kernel, call, oracle), options, has_masks)
  process.doing(outer, was_patient)
  return verdict
end

---The whole check of a `gradient` case or of `gradcheck`: the forward result first, and no pass without proof.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param options opsh.GradientOptions
---@return opsh.Verdict
function gradient.prove(kernel, call, options)
  if call.dtype and values.DTYPES[call.dtype].kind ~= "float" then
    return verdicts.failed("error", "a gradient check needs floating inputs, got %s", call.dtype)
  end
  local oracle = oracles.consult(call, kernel)
  if oracle.raised then
    return verdicts.failed("error", "the reference refuses these inputs: %s", oracle.raised)
  end
  local verdict = forward.against_reference(kernel, call, oracle, { tolerance = options.tolerance })
  verdict = verdict.status == "passed" and gradient.check(kernel, call, oracle, options) or verdict
  local unproven = verdicts.unproven(verdict)
  if verdict.status == "passed" and (#unproven > 0 or not next(verdict.evidence)) then
    local summary = "inconclusive: the check could not have told %s from zero\nTry inputs at which the gradient is "
      .. "larger than its rounding error, and away from kinks."
    return verdicts.inconclusive(summary, #unproven > 0 and table.concat(unproven, " or ") or "the gradient")
  end
  return verdict
end

return gradient
