-- Checks a kernel's gradient, for a signed random gradient of the outputs, against the float64 reference.

local compare = require "opsh.check.compare"
local forward = require "opsh.check.forward"
local guarded = require "opsh.check.guarded"
local kernels = require "opsh.op.kernel"
local models = require "opsh.check.model"
local oracles = require "opsh.check.oracle"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local slopes = require "opsh.check.slopes"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.check.verdict"

local gradient = {}

gradient.THOROUGH = { jacobian = 512, all_elements = 1 << 21, samples = 48, directions = 4 }
gradient.QUICK = { jacobian = 6, all_elements = 1 << 9, samples = 8, directions = 2 }
gradient.BRISK = { jacobian = 0, all_elements = 0, samples = 3, directions = 1 }

---@class opsh.GradientOptions
---@field seed string
---@field effort opsh.Effort
---@field wrt? string[] by default every input that has a gradient
---@field tolerance? opsh.Tolerance
---@field is_brief? boolean
---@field proven? table<string, boolean> gradients for which zeros are already known to fail

---@class opsh.Backward
---@field kernel opsh.Kernel of the gradient operator
---@field call opsh.Call the forward one
---@field oracle opsh.Oracle
---@field outputs string[] those that have a gradient

---@param backward opsh.Backward
---@param weights opsh.Values by output
---@return opsh.Call
local function plan_backward(backward, weights)
  local call, inputs, shapes = backward.call, {}, {}
  local op = assert(registry.gradient(call.op))
  for _, slot in ipairs(op.inputs) do
    local name = slot.name
    inputs[name] = call.inputs[name] or backward.oracle.outputs[name] or weights[name:sub(2)]
  end
  for name, input in pairs(op.forward and call.inputs or {}) do
    shapes["d" .. name] = input:shape()
  end
  return op:plan(inputs, call.attrs, shapes)
end

---@param backward opsh.Backward
---@param fill fun(like: opsh.Tensor): opsh.Tensor
---@return opsh.Values
local function make_weights(backward, fill)
  local weights = {}
  for _, name in ipairs(backward.outputs) do
    weights[name] = values.map(backward.oracle.outputs[name], function(like)
      return values.with_lod_of(fill(like), like)
    end)
  end
  return weights
end

---@param like opsh.Tensor
---@return opsh.Tensor
local function zeros_like(like)
  return tensors.zeros(like:shape(), like:dtype())
end

---The kernel's result for each one-hot gradient of the outputs.
---@param backward opsh.Backward
---@return opsh.Values[]? nil if the kernel declines one
---@return opsh.Verdict? failure
local function run_one_hot(backward)
  local weights, results = make_weights(backward, zeros_like), {}
  local call = plan_backward(backward, weights)
  for _, name in ipairs(backward.outputs) do
    for _, leaf in ipairs(values.leaves(weights[name])) do
      local flat = leaf:reshape(-1)
      for index = 0, flat:numel() - 1 do
        flat:set(index, 1)
        local attempt = not kernels.declines(backward.kernel, call) and guarded.once(backward.kernel, call) or {}
        if not attempt.outputs then
          local refusal = attempt.raised and verdicts.failed("refused", "a one-hot d%s: %s", name, attempt.raised)
          return nil, attempt.failure or refusal
        end
        results[#results + 1] = attempt.outputs
        flat:set(index, 0)
      end
    end
  end
  return results
end

---@param one_hot opsh.Values[]
---@param slot string
---@param position integer of the tensor in the slot
---@return opsh.Tensor
local function assemble_jacobian(one_hot, slot, position)
  local rows = {}
  for i, outputs in ipairs(one_hot) do
    rows[i] = values.leaves(outputs[slot])[position]
  end
  local stacked = rows[1]:rank() > 0 and tensors.concat(rows, 0)
  for i = 1, stacked and 0 or #rows do
    rows[i] = rows[i]:reshape(1)
  end
  return (stacked or tensors.concat(rows, 0)):reshape({ #rows, -1 }):transpose()
end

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
    expectations[name] = { value = zeros_like(planned), tolerance = unjudged, origin = "its input" }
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
---@param weights opsh.Values
---@param results opsh.Values the kernel's gradients
---@param expectations table<string, opsh.Expectation>
---@param options opsh.GradientOptions
---@return opsh.Verdict
local function judge_slopes(backward, weights, results, expectations, options)
  local call, total, one_hot, failure = backward.call, verdicts.passed(), nil, nil
  local context, inputs = new_context(backward, weights, options)
  local output_count = context.model.base:numel()
  if output_count > 0 and math.max(output_count, context.work - output_count) <= options.effort.jacobian then
    one_hot, failure = run_one_hot(backward)
  end
  for _, name in ipairs(options.wrt or (models.differentiable(call.op))) do
    local slot = "d" .. name
    context.is_proven = options.proven and options.proven[slot]
    for position, input in ipairs(inputs[name] and values.leaves(inputs[name]) or {}) do
      local claimed = values.leaves(results[slot])[position]
      if not failure and values.is_float(input) and input:numel() > 0 then
        local verdict = slopes.judge(context, {
          name = call.dtype and slot or ("%s[%d]"):format(slot, position - 1),
          input = input,
          gradient = claimed,
          allowance = allowance_for(expectations[slot], call.op.folder ~= nil, claimed, options.tolerance),
          jacobian = one_hot and assemble_jacobian(one_hot, slot, position),
        })
        failure = verdict.status == "failed" and verdict or nil
        verdicts.absorb(total, verdict)
      end
    end
  end
  return failure or total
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

---@param backward opsh.Backward
---@param options opsh.GradientOptions
---@return opsh.Verdict
local function judge(backward, options)
  local random = tensors.random(options.seed)
  local weights = make_weights(backward, function(like)
    return values.is_float(like) and slopes.signed_random(random, like:shape()):to(like:dtype()) or zeros_like(like)
  end)
  local call = plan_backward(backward, weights)
  local why = kernels.declines(backward.kernel, call)
  if why then
    return verdicts.skipped(why)
  end
  local expectations = direct_expectations(backward, call, options)
  local verdict, attempts = forward.expect(backward.kernel, call, expectations, options.is_brief)
  -- Another layout's result needs differences of its own only if nothing else has vouched for it.
  for i, attempt in ipairs(attempts) do
    local outputs = assert(attempt.outputs)
    if i == 1 or (call.op.forward and not is_rounding_apart(attempts[1].outputs, outputs)) then
      verdict = judge_slopes(backward, weights, outputs, expectations, options)
    end
    if verdict.status ~= "passed" then
      break
    end
  end
  return verdict
end

---@param slots opsh.Values
---@return boolean
local function is_finite(slots)
  for _, value in pairs(slots) do
    for _, leaf in ipairs(values.leaves(value)) do
      if values.is_float(leaf) and not leaf:isfinite():all() then
        return false
      end
    end
  end
  return true
end

---The verdict's evidence says, for each gradient, whether zeros would have failed.
---@param kernel opsh.Kernel a forward kernel that has a gradient kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.GradientOptions
---@return opsh.Verdict
function gradient.check(kernel, call, oracle, options)
  if not is_finite(oracle.outputs) then
    return verdicts.inconclusive "the outputs are not all finite, so there are no differences to take"
  end
  local backward = {
    kernel = assert(registry.gradient_kernel(call.op, kernel)),
    call = call,
    oracle = oracle,
    outputs = select(2, models.differentiable(call.op)),
  }
  local outer, was_patient = process.doing()
  local verdict = judge(backward, options)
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
