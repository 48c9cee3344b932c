-- Holds a kernel's gradients to finite differences of the float64 reference.

local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local models = require "opsh.oracle.model"
local probes = require "opsh.differences.probe"
local precisions = require "opsh.oracle.precision"
local registry = require "opsh.op.registry"
local rescale = require "opsh.check.rescale"
local screen = require "opsh.differences.screen"
local slopes = require "opsh.differences.slopes"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local differences = {}

---@type table<string, opsh.Effort>
local EFFORTS = {
  thorough = { jacobian = 1024, all_elements = 1 << 21, samples = 48, directions = 4, rescalings = 16 },
  small = { jacobian = 6, all_elements = 1 << 9, samples = 8, directions = 2, rescalings = 1 },
  large = { jacobian = 0, all_elements = 0, samples = 3, directions = 1, rescalings = 0 },
}
differences.MOST_JACOBIAN = EFFORTS.thorough.jacobian

---From this many elements on, a direction finds what more samples would, for far less.
local LARGE_ELEMENTS = 600
---The largest element of a plain dOut.
local LARGEST_WEIGHT = 2

---One run of a gradient kernel, and what is expected of it.
---@class opsh.GradientRun
---@field backward opsh.Backward
---@field call opsh.Call of the gradient
---@field weights opsh.Values dOut, by output
---@field outputs opsh.Values the kernel's
---@field expectations table<string, opsh.Expectation>
---@field options opsh.GradientOptions

---@param run opsh.GradientRun
---@return opsh.Effort
local function effort_of(run)
  local call = run.backward.call
  if run.options.is_thorough then
    return EFFORTS.thorough
  end
  local is_large = values.count_elements(call.inputs) > LARGE_ELEMENTS and values.DTYPES[call.dtype or "bool"].size > 2
  return is_large and EFFORTS.large or EFFORTS.small
end

---What the kernel may lose, beside what the differences allow.
---@param run opsh.GradientRun
---@param expectation opsh.Expectation
---@param claimed opsh.Tensor
---@return opsh.Tensor flat
local function allowance_for(run, expectation, claimed)
  local tolerance = expectation.tolerance
  if expectation.derived then
    local absolute = { atol = tolerance.atol, ulps = tolerance.ulps, nmse = tolerance.nmse }
    return compare.as_bound(absolute, claimed):reshape(-1)
  elseif not run.backward.oracle.provider.has_gradient or tolerance.rule == "bits" then
    return tensors.zeros(claimed:numel())
  end
  -- Once for the kernel's arithmetic, and once for the rounding of the outputs that it was given.
  return (compare.as_bound(tolerance, expectation.value) * 2):reshape(-1)
end

---@param run opsh.GradientRun
---@param model opsh.Model
---@param slot string
---@param position integer of the tensor in the slot
---@return opsh.Claim without its input
local function claim_of(run, model, slot, position)
  local claimed, initial = values.leaves(run.outputs[slot])[position], run.call.initial and run.call.initial[slot]
  local claim = { name = run.call.dtype and slot or ("%s[%d]"):format(slot, position - 1), gradient = claimed }
  claim.allowance = allowance_for(run, run.expectations[slot], claimed)
  if initial then
    claim.gradient = claimed:to "float64" - initial
    claim.allowance = claim.allowance + (initial:to("float64"):abs() * model.rounding):reshape(-1)
  end
  return claim
end

---@param run opsh.GradientRun
---@param context opsh.SlopeCheck
---@param claim opsh.Claim
---@param wide { call: opsh.Call, input: string, output: string }
---@param position integer
---@return opsh.Verdict
local function judge_claim(run, context, claim, wide, position)
  local backward, model, failure = run.backward, context.model, nil
  local outputs, has_reference = model.base:numel(), backward.oracle.provider.has_gradient
  local is_small = outputs > 0 and math.max(outputs, context.work - outputs) <= context.effort.jacobian
  if is_small and not model.is_masked and (model.vary or not has_reference) then
    claim.jacobian, failure = backward:jacobian("d" .. wide.input, position)
  end
  local can_screen = model.vary and wide.call.dtype and #backward.outputs == 1
  local screened = failure or can_screen and screen.judge(context, claim, wide)
  if screened then
    return screened
  end
  probes.look_afar(model, claim.input:reshape(-1))
  local verdict, comparisons = slopes.judge(context, claim)
  local job = comparisons
    and not has_reference
    and { backward = backward, context = context, claim = claim, comparisons = comparisons }
  return job and rescale.judge(job) or verdict
end

---@param run opsh.GradientRun
---@param model opsh.Model
---@param expectation opsh.Expectation
---@return opsh.SlopeCheck
local function new_context(run, model, expectation)
  if expectation.derived then
    model = setmetatable(
      { rounding = 0, sum_unit = 0, bound = model.noise, evaluate_with_bound = false },
      { __index = model }
    )
  end
  return {
    model = model,
    weights = models.flatten(run.weights, run.backward.outputs):to "float64",
    largest_weight = LARGEST_WEIGHT,
    effort = effort_of(run),
    random = tensors.random(run.options.seed .. " probes"),
    work = values.count_elements(run.backward.call.inputs) + model.base:numel(),
    rtol = expectation.derived and (expectation.tolerance.rtol or 0),
  }
end

---The model follows the forward call's dtypes, and the gradient kernel may store its slots in coarser ones.
---@param run opsh.GradientRun
---@return opsh.Kernel
local function modelled_kernel(run)
  local backward, kernel = run.backward, run.backward.kernel
  local dtype = kernel.buffers and precisions.dtype_of(backward.call, kernel, backward.outputs[1])
  for name in pairs(dtype and run.call.outputs or {}) do
    local own = precisions.dtype_of(run.call, backward.kernel, name)
    if values.DTYPES[own].unit > values.DTYPES[dtype].unit then
      dtype, kernel = own, fields.merge(kernel, { compute = own, accumulator = kernel.accumulator or "float32" })
    end
  end
  return kernel
end

---@param run opsh.GradientRun
---@return opsh.Verdict
function differences.judge(run)
  local backward, total = run.backward, verdicts.passed()
  local model, wide_call = models.new(modelled_kernel(run), backward.call, backward.oracle)
  for _, name in ipairs((registry.differentiable(backward.call.op))) do
    local slot, wide = "d" .. name, { call = wide_call, input = name, output = backward.outputs[1] }
    local context = run.expectations[slot] and new_context(run, model, run.expectations[slot])
    for position, input in ipairs(context and values.leaves(wide_call.inputs[name]) or {}) do
      if values.is_float(input) and input:numel() > 0 then
        local claim = claim_of(run, model, slot, position)
        claim.input, context.is_proven = input, run.options.proven and run.options.proven[slot]
        local verdict = judge_claim(run, context, claim, wide, position)
        if verdict.status == "failed" then
          return verdict
        end
        verdicts.absorb(total, verdict)
      end
    end
  end
  total.judged, total.unjudged = nil, nil
  return total
end

return differences
