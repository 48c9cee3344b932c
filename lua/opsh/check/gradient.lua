-- Checks a kernel's gradient for random gradients of the outputs.
--
-- Where the oracle knows the gradient, every element is compared with it, as any other output would be. A thorough
-- check then takes finite differences too, which owe nothing to the rules of differentiation. Where the oracle does
-- not, they are all there is.

local backwards = require "opsh.check.backward"
local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local forward = require "opsh.check.forward"
local guarded = require "opsh.contract.guarded"
local oracles = require "opsh.oracle"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local variants = require "opsh.contract.variants"
local verdicts = require "opsh.verdict"
local weights = require "opsh.check.weights"

local gradient = {}

local ORIGIN = "the reference's gradient"
local NOT_FINITE = "the outputs are not all finite, so they have no gradient"
---A failure shows a dOut of up to this many elements.
local SHOWN_WEIGHTS = 8

---@class opsh.GradientOptions: opsh.CheckOptions
---@field seed string
---@field is_thorough? boolean
---@field is_sharp? boolean the inputs are small integers, or sparse, and so should dOut be
---@field proven? table<string, boolean> gradients for which zeros are already known to fail

---@param run opsh.GradientRun
---@return opsh.Verdict
local function take_differences(run)
  return require("opsh.check.differences").judge(run)
end

---@param slots opsh.Values
---@param masks? opsh.Values where these are minus infinity, a slot may be too
---@return boolean
local function is_finite(slots, masks)
  for name, value in pairs(slots) do
    for _, leaf in ipairs(values.leaves(value)) do
      local is_fine = not values.is_float(leaf) or leaf:isfinite():all()
      if not (is_fine or masks and (leaf:isfinite() | masks[name]:to("float64"):eq(-math.huge)):all()) then
        return false
      end
    end
  end
  return true
end

---An output of minus infinity is masked out, and gets a gradient of 0.
---@param backward opsh.Backward
---@param style opsh.WeightStyle
---@param seed string
---@return opsh.Values
local function draw_weights(backward, style, seed)
  local random = tensors.random(seed)
  return backward:weights(function(like)
    if not values.is_float(like) then
      return backwards.zeros_like(like)
    end
    local drawn = style.draw(random, like:shape())
    return (backward.has_masks and tensors.where(like:isfinite(), drawn, 0) or drawn):to(like:dtype())
  end)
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

---The layouts are run with no expected values. Each result that is new then gets differences of its own.
---@param run opsh.GradientRun without expectations and outputs
---@return opsh.Verdict
local function judge_by_differences(run)
  local kernel, call, unjudged = run.backward.kernel, run.call, {}
  for name, planned in pairs(call.outputs) do
    local tolerance = { bound = tensors.full(planned:shape(), math.huge) }
    unjudged[name] = { value = backwards.zeros_like(planned), tolerance = tolerance, origin = "its input" }
  end
  run.expectations = forward.expected_of(oracles.within(unjudged, kernel.tolerance), run.options)
  local verdict, attempts = forward.expect(kernel, call, unjudged, run.options.is_brief)
  for i, attempt in ipairs(attempts) do
    run.outputs = assert(attempt.outputs)
    if run.backward.has_masks and not is_finite(run.outputs) then
      -- Zero times infinity is NaN in a sound kernel too.
      return verdicts.inconclusive(NOT_FINITE)
    elseif i == 1 or not is_rounding_apart(attempts[1].outputs, run.outputs) then
      verdict = take_differences(run)
    end
    if verdict.status == "failed" then
      return guarded.explain(kernel, call, attempt, verdict)
    end
  end
  return verdict
end

---@param backward opsh.Backward
---@param call opsh.Call of the gradient
---@return { op: string, inputs: opsh.Values, attrs: opsh.Attrs } enough to make it again
local function as_written(backward, call)
  local inputs = require("opsh.contract.adapt").as_written(call)
  for _, slot in ipairs(call.op.inputs) do
    inputs[slot.name] = inputs[slot.name] or backward.call.inputs[slot.name]
  end
  return { op = call.op.name, inputs = inputs, attrs = call.attrs }
end

---The whole Jacobian: one call for each element of the outputs.
---@param run opsh.GradientRun
---@return opsh.Verdict? failure
local function judge_jacobian(run)
  local backward, most = run.backward, require("opsh.check.differences").MOST_JACOBIAN
  local is_small = math.max(values.count_elements(run.weights), values.count_elements(backward.call.inputs)) <= most
  if not is_small or backward.has_masks or backward.oracle.provider.vary then
    return nil
  end
  local options = fields.merge(run.options, { origin = ORIGIN })
  return backward:each_one_hot(function(call, outputs, name, index)
    local oracle = oracles.gradient(backward.oracle, call, backward.kernel)
    local verdict = oracle and compare.outputs(call, outputs, forward.expected_of(oracle.expectations, options))
    if verdict and verdict.status == "failed" then
      table.insert(verdict.lines, ("with a one-hot d%s, which is 1 at flat index %d"):format(name, index))
      verdict.gradient_call = as_written(backward, call)
      return verdict
    end
  end)
end

---@param run opsh.GradientRun with its outputs
---@param verdict opsh.Verdict on those
---@return opsh.Verdict
local function confirm_by_differences(run, verdict)
  local second = take_differences(run)
  if verdict.status == "passed" then
    return second.status == "failed" and second or verdict
  elseif second.status == "failed" then
    table.insert(verdict.lines, "It differs from finite differences of the reference too.")
  end
  return verdict
end

---@param run opsh.GradientRun without expectations and outputs
---@param oracle opsh.Oracle of the gradient
---@param is_thorough? boolean
---@return opsh.Verdict
local function judge_by_oracle(run, oracle, is_thorough)
  local backward, kernel = run.backward, run.backward.kernel
  local options = fields.merge(run.options, { origin = ORIGIN })
  function options.consult(call, declared)
    return oracles.gradient(backward.oracle, call, declared)
  end
  local verdict, outputs = forward.against_reference(kernel, run.call, oracle, options)
  ---@cast outputs -nil
  run.expectations, run.outputs = forward.expected_of(oracle.expectations, options), outputs
  if verdict.status == "passed" and oracle.has_kinks and not (options.tolerance or kernel.tolerance) then
    -- With a dOut of small integers, the differences at several ties could cancel.
    local at_ties = not options.is_sharp
        and require("opsh.check.joins").judge(backward.oracle, oracle, run.call, kernel, outputs)
      or require("opsh.check.ties").judge(backward.oracle, run.call, kernel, outputs)
      or verdicts.passed()
    verdict = at_ties.status == "failed" and at_ties or verdicts.absorb(verdict, at_ties)
  end
  if
    is_thorough
    and outputs
    and not oracle.overrides_slopes
    and (verdict.status == "passed" or verdict.category == "values")
  then
    verdict = confirm_by_differences(run, verdict)
  end
  return is_thorough and verdict.status == "passed" and judge_jacobian(run) or verdict
end

---@param verdict opsh.Verdict a failure
---@param run opsh.GradientRun
---@param style opsh.WeightStyle
local function describe_weights(verdict, run, style)
  for _, name in ipairs(verdict.category == "values" and run.backward.outputs or {}) do
    local drawn = run.weights[name]
    if style.words then
      table.insert(verdict.lines, ("with a d%s %s"):format(name, style.words))
    end
    if tensors.is_tensor(drawn) and drawn:numel() <= SHOWN_WEIGHTS then
      table.insert(verdict.lines, ("with d%s = %s"):format(name, require("opsh.spec.write").elements(drawn)))
    end
  end
end

---@param backward opsh.Backward
---@param call opsh.Call of the gradient
---@return opsh.Values the gradients of the outputs, as the kernel's contract has left them
local function weights_in(backward, call)
  local held = {}
  for _, name in ipairs(backward.outputs) do
    held[name] = call.inputs["d" .. name]
  end
  return held
end

---Differences have no oracle to consult for a dOut of stride 0, so each such call is judged from the start.
---@param run opsh.GradientRun without expectations and outputs
---@return opsh.Verdict
local function judge_variants_by_differences(run)
  local verdict, backward = judge_by_differences(run), run.backward
  local has_passed = verdict.status == "passed"
  for _, call in ipairs(has_passed and variants.of(backward.kernel, run.call, run.options.is_brief) or {}) do
    local found = judge_by_differences(fields.merge(run, { call = call, weights = weights_in(backward, call) }))
    if found.status == "failed" then
      table.insert(found.lines, call.variation)
      return found
    end
  end
  return verdict
end

---@param backward opsh.Backward
---@param style opsh.WeightStyle
---@param options opsh.GradientOptions
---@return opsh.Verdict
local function judge(backward, style, options)
  local run = { backward = backward, weights = draw_weights(backward, style, options.seed), options = options }
  local call, why = backward:plan(run.weights)
  if not call then
    return verdicts.skipped(why --[[@as string]])
  end
  run.weights = weights_in(backward, call)
  local oracle, is_plain = oracles.gradient(backward.oracle, call, backward.kernel), style == weights.PLAIN
  if not (oracle or is_plain) then
    return options.is_thorough and verdicts.passed() or judge(backward, weights.PLAIN, options)
  end
  if oracle and backward.has_masks and not is_finite(oracle.values) then
    -- An infinite slope also meets the zeros with which a kernel pads, so the NaN may be anywhere.
    return verdicts.inconclusive(NOT_FINITE)
  end
  run.call = call
  local verdict = oracle and judge_by_oracle(run, oracle, options.is_thorough and is_plain)
    or judge_variants_by_differences(run)
  if verdict.status == "failed" and not verdict.gradient_call then
    verdict.gradient_call = as_written(backward, call)
    describe_weights(verdict, run, style)
  end
  return verdict
end

---A `tolerance` is stated for a dOut of about 1; and built-in kernels meet other scales in sweeps of their own.
---@param backward opsh.Backward
---@param options opsh.GradientOptions
---@return opsh.WeightStyle[]
local function choose_styles(backward, options)
  local kernel = backward.kernel
  local is_plain = options.tolerance or kernel.tolerance or not (kernel.run and backward.oracle.provider.has_gradient)
  return is_plain and { weights.PLAIN } or weights.styles(backward.call, options)
end

---@param kernel opsh.Kernel a forward kernel that has a gradient kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.GradientOptions
---@return opsh.Verdict
local function check_call(kernel, call, oracle, options)
  local backward, is_extreme = backwards.new(kernel, call, oracle), oracle.provider.is_extreme_for_gradient
  backward.has_masks = not is_finite(oracles.outputs(backward.oracle))
  if backward.has_masks and not is_finite(oracles.outputs(backward.oracle), backward.oracle.values) then
    return verdicts.inconclusive(NOT_FINITE)
  elseif options.is_generated and (oracle.may_hide_overflow or is_extreme and is_extreme(call, backward.kernel)) then
    return verdicts.inconclusive "the inputs are so extreme that a sound gradient may overflow"
  end
  local outer, first = table.pack(process.doing()), nil
  for _, style in ipairs(choose_styles(backward, options)) do
    local verdict = judge(backward, style, options)
    first = verdict.status ~= "failed" and first or verdict
    if first.status ~= "passed" then
      break
    end
  end
  process.doing(table.unpack(outer, 1, outer.n))
  return first
end

---Checks the call, and then those like it in which the gradient kernel can be given a stride of 0. The verdict's
---evidence says, for each gradient, whether zeros would have failed.
---@param kernel opsh.Kernel a forward kernel that has a gradient kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@param options opsh.GradientOptions
---@return opsh.Verdict
function gradient.check(kernel, call, oracle, options)
  local verdict, own = check_call(kernel, call, oracle, options), assert(registry.gradient_kernel(call.op, kernel))
  local quickly = fields.merge(options, { is_generated = true, is_thorough = false })
  for _, variant in
    ipairs(verdict.status == "passed" and variants.for_gradient(kernel, own, call, options.is_brief) or {})
  do
    local other = oracles.consult(variant, kernel)
    local found = not other.raised and check_call(kernel, variant, other, quickly)
    if found and found.status == "failed" then
      table.insert(found.lines, variant.variation)
      return found
    end
  end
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
  if verdict.status == "passed" then
    verdict = gradient.check(kernel, call, oracle, fields.merge(options, { is_thorough = true }))
  end
  local unproven = verdicts.unproven(verdict)
  if verdict.status == "passed" and (#unproven > 0 or not next(verdict.evidence)) then
    local summary = "inconclusive: the check could not have told %s from zero\nTry inputs at which the gradient is "
      .. "larger than its rounding error, and away from kinks."
    for _, name in ipairs(#unproven == 0 and (options.wrt or registry.differentiable(call.op)) or {}) do
      if call.inputs[name] then
        table.insert(unproven, "d" .. name)
      end
    end
    return verdicts.inconclusive(summary, table.concat(unproven, " or "))
  end
  return verdicts.require_judged(verdict)
end

return gradient
