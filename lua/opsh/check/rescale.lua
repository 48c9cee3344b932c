-- A gradient is linear in the outputs' gradient. So once it has passed for weights near 1, the same differences
-- judge it for weights that are huge or tiny, and for weights that are huge only where they should not matter.

local buffers = require "opsh.op.buffers"
local fields = require "opsh.fields"
local guarded = require "opsh.contract.guarded"
local probes = require "opsh.differences.probe"
local slopes = require "opsh.differences.slopes"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"
local weights = require "opsh.check.weights"

local rescale = {}

local HUGE, TINY = weights.HUGE, weights.TINY
---Unrelated outputs get gradients this many times larger than an accumulator can tell from 1.
local MIXED_EXCESS = 2 ^ 12

---A gradient that has passed, and the means to take it again.
---@class opsh.Rescaling
---@field backward opsh.Backward
---@field context opsh.SlopeCheck
---@field claim opsh.Claim
---@field comparisons opsh.Comparison[] of single elements

---@param job opsh.Rescaling
---@param flat opsh.Tensor the weights of all outputs, end to end
---@return opsh.Tensor? gradient flat, in float64; nil if the kernel declines
---@return opsh.Verdict? failure
local function run_with(job, flat)
  local backward, first = job.backward, 0
  local call = backward:plan(
    backward:weights(function(like)
      first = first + like:numel()
      return flat:slice(0, first - like:numel(), first):reshape(like:shape()):to(like:dtype())
    end),
    true
  )
  local attempt = call and guarded.once(backward.kernel, call) or {}
  if attempt.raised then
    return nil, verdicts.failed("refused", "the kernel refused valid input: %s", attempt.raised)
  end
  return attempt.outputs and attempt.outputs[job.claim.name]:reshape(-1):to "float64", attempt.failure
end

---A result that is not finite may have overflowed fairly, and is not judged.
---@param job opsh.Rescaling
---@param comparison opsh.Comparison
---@param claimed number
---@param underflow number
---@return boolean
local function is_wrong(job, comparison, claimed, underflow)
  local again = fields.merge(comparison, { claimed = claimed, allowance = comparison.allowance + underflow })
  return math.abs(claimed) < math.huge and not slopes.agrees(job.context, again)
end

---@param job opsh.Rescaling
---@param comparison opsh.Comparison
---@return string
local function element_name(job, comparison)
  return job.claim.name .. values.shape_text(values.unravel(job.claim.gradient:shape(), comparison.index))
end

---@param job opsh.Rescaling
---@param factor number a power of two
---@return opsh.Verdict? failure
local function judge_scaled(job, factor)
  local gradient, failure = run_with(job, job.context.weights * factor)
  -- A step on the way may underflow, and then be multiplied.
  local underflow = math.sqrt(job.context.model.precision.tiny) / factor
  for _, comparison in ipairs(gradient and job.comparisons or {}) do
    local got = assert(gradient):get(comparison.index)
    if is_wrong(job, comparison, got / factor, underflow) then
      local summary = "%s is right for an output gradient of about 1, but not for one of about %.0e:\n"
        .. "got %.9g, expected %.9g"
      return verdicts.failed("scale", summary, element_name(job, comparison), factor, got, comparison.expected * factor)
    end
  end
  return failure
end

---@param job opsh.Rescaling
---@param comparison opsh.Comparison
---@return opsh.Verdict? failure
local function judge_mixed(job, comparison)
  local context, is_apart = job.context, comparison.probe.slope:eq(0)
  if not is_apart:any() or is_apart:all() then
    return nil
  end
  local factor = MIXED_EXCESS / context.model.precision.sum_unit
  local gradient, failure = run_with(job, tensors.where(is_apart, context.weights * factor, context.weights))
  local got = gradient and gradient:get(comparison.index)
  if
    got
    and is_wrong(job, comparison, got, 0)
    and probes.never_moves(context.model, comparison.probe.line, is_apart)
  then
    local summary = "%s is lost when the outputs that do not depend on that element have gradients of about %.0e:\n"
      .. "got %.9g, expected %.9g. The kernel adds terms and takes them away again, or mixes in others."
    return verdicts.failed("scale", summary, element_name(job, comparison), factor, got, comparison.expected)
  end
  return failure
end

---@type (fun(job: opsh.Rescaling): opsh.Verdict?)[]
local CHECKS = {
  function(job)
    return judge_scaled(job, HUGE)
  end,
  function(job)
    return judge_scaled(job, TINY)
  end,
  function(job)
    return judge_mixed(job, job.comparisons[job.context.random:int(1, #job.comparisons)])
  end,
  function(job)
    return judge_mixed(job, job.comparisons[#job.comparisons])
  end,
}

---A `tolerance` is stated for weights near 1, and float16, or a dtype of their own, may have no room for others.
---@param job opsh.Rescaling
---@return opsh.Verdict? failure
function rescale.judge(job)
  local context = job.context
  if context.rtol or context.model.precision.tiny > TINY or context.weights:numel() == 0 then
    return nil
  end
  for _, name in ipairs(job.backward.outputs) do
    if buffers.of(job.backward.kernel, "d" .. name).dtype then
      return nil
    end
  end
  local first = context.random:int(1, #CHECKS)
  for i = first, first + context.effort.rescalings - 1 do
    local failure = CHECKS[i % #CHECKS + 1](job)
    if failure then
      return failure
    end
  end
end

return rescale
