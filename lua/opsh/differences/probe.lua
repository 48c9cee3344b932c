-- Finite differences of the float64 reference along a line through the inputs, with a step that suits the line.
--
-- Central differences at steps h and 2h give each output's slope, and their disagreement its error. The step is adapted
-- until truncation and roundoff are both small. Invariant: a sound kernel's slope lies within a probe's allowances.

local check = require "opsh.core.check"
local lines = require "opsh.differences.lines"
local tensors = require "opsh.core.tensor"

local probes = {}

---The function being differentiated, at its base point. All its outputs form one vector.
---@class opsh.Model
---@field evaluate fun(): opsh.Tensor at the inputs as they now stand
---@field base opsh.Tensor
---@field bound opsh.Tensor each output's error in the kernel's precision
---@field noise opsh.Tensor each output's error in float64
---@field is_masked? opsh.Tensor the outputs that are minus infinity, if there are any
---@field rounding number
---@field sum_unit number
---@field precision opsh.Precision
---@field spreads_nan? boolean it can be run on NaN, which reaches every output that depends on it
---@field vary? function runs it at many points at once
---@field evaluate_with_bound? false|fun(): opsh.Tensor?, opsh.Tensor? only if `bound` stands for the gradient's own too
---@field far? { outputs: opsh.Tensor, bound: opsh.Tensor } some way off along the input that is being probed

---@class opsh.Probe
---@field line opsh.Line
---@field step number
---@field slope opsh.Tensor of each output
---@field allowances opsh.Tensor the error allowed in each slope
---@field common number allowed once more in any sum of them; infinite if the differences are of no use
---@field uncertainty number the differences' own error, relative to the slopes
---@field is_below_noise? boolean by the noise of outputs that may have nothing to do with the line
---@field length number in which the slopes change, or at least the line's scale
---@field advice number the factor for a better step, or 1

local OFFSETS = { 1, -1, 2, -2 }
probes.OFFSETS = OFFSETS
---Steps, relative to the size of what moves. The first balances the truncation of a fourth-order formula against
---float64's roundoff, with room for a function that is fast beside its argument.
local FIRST_STEP, LARGEST_STEP = 2 ^ -16, 2 ^ -10
---Below these, a step along one element or along all would be rounded as it is added.
local SMALLEST_STEP, SMALLEST_DENSE_STEP = 2 ^ -44, 2 ^ -40
local MOST_STEPS = 4
---The factors for the next step where roundoff rules, and at least where truncation does.
local LONGER, SHORTER = 64, 2 ^ -8
---A step is good enough once its error is below the kernel's own, or below this share of the slopes.
local FINEST_TARGET = 1e-7
---Truncation above this share of the slopes means a kink, or a step too long for the function.
local KINK_SHARE = 0.1
---Two steps contradict each other if their slopes differ by this share, beyond their allowances.
local CONTRADICTION = 0.05
---The noise of other outputs matters from this share of the slopes on.
local NOISE_SHARE = 1e-6
---The finer steps that must confirm a probe, as factors of its own.
local FINER_STEPS = { 2 ^ -10, 2 ^ -20, 2 ^ -28 }
---An output is flat if its slope would take this many lengths to change it by its own size.
local FLAT_LENGTHS = 8
---A rate is steady if a step this much shorter changes it by no more than this share.
local STEADY_FACTOR, STEADY_SHARE = 256, 0.01
---An output has nothing to do with an element if it stays put when that moves this many scales.
local FAR_SCALES = 4

---A power of two adds to a float without rounding.
---@param size number
---@return number
local function power_of_two(size)
  return 2.0 ^ math.floor(math.log(size, 2))
end

---@param line opsh.Line
---@return number
local function smallest_step(line)
  return power_of_two(line.scale) * (line.is_dense and SMALLEST_DENSE_STEP or SMALLEST_STEP)
end

---@param model opsh.Model
---@param line opsh.Line
---@param step number
---@return opsh.Tensor[]
local function evaluate_around(model, line, step)
  local moved = {}
  for i, offset in ipairs(OFFSETS) do
    line.move(offset * step)
    moved[i] = model.evaluate()
  end
  return moved
end

---@param model opsh.Model
---@param signal number
---@param truncation number
---@param roundoff number
---@param negligible number
---@return number
local function advise(model, signal, truncation, roundoff, negligible)
  local target = math.max(model.precision.function_error, FINEST_TARGET)
  if signal == 0 and truncation == 0 then
    return math.huge
  elseif truncation + roundoff <= math.max(target * signal, negligible) then
    return 1
  elseif truncation <= roundoff then
    return LONGER
  end
  return math.max(power_of_two(math.sqrt(target * signal / truncation) / 2), SHORTER)
end

---@param model opsh.Model
---@param line opsh.Line
---@param step number
---@param moved? opsh.Tensor[] the outputs around the base point; nil if the reference refused one
---@return opsh.Probe
local function analyse(model, line, step, moved)
  local slope, allowances, common, signal, truncation, roundoff, negligible, unseen, length = check.differences(
    model,
    step,
    line.scale,
    line.is_dense,
    moved or { model.base, model.base, model.base, model.base }
  )
  local probe =
    { line = line, step = step, slope = slope, allowances = allowances, common = common + model.precision.underflow }
  if not moved or not (signal + truncation < math.huge) then
    probe.common, probe.uncertainty, probe.advice = math.huge, math.huge, SHORTER
    return probe
  elseif truncation > KINK_SHARE * signal and truncation > roundoff then
    -- The error estimates cannot be trusted either.
    probe.common = math.huge
  end
  probe.uncertainty = signal > 0 and (truncation + roundoff) / signal or truncation > 0 and math.huge or 1
  probe.length = math.max(length, line.scale)
  probe.is_below_noise = signal > 0 and unseen > math.max(negligible, NOISE_SHARE * signal)
  probe.advice = advise(model, signal, truncation, roundoff, negligible)
  return probe
end

---@param model opsh.Model
---@param line opsh.Line
---@param step number
---@return opsh.Probe
local function probe_at(model, line, step)
  local ok, moved = pcall(evaluate_around, model, line, step)
  line.move(0)
  return analyse(model, line, step, ok and moved or nil)
end

---@param probe opsh.Probe
---@return number? nil if there is no better step to try
local function next_step(probe)
  local line = probe.line
  -- Where nothing changed, the element may just be tiny beside what it is added to.
  local step = probe.advice == math.huge and math.max(probe.step, power_of_two(line.typical) * FIRST_STEP)
    or probe.step * probe.advice
  local largest = math.max(line.scale, line.typical, 1) * LARGEST_STEP
  step = power_of_two(math.max(math.min(step, largest), smallest_step(line)))
  return step ~= probe.step and step or nil
end

---A long step can stride over the function's detail, and still look consistent.
---@param model opsh.Model
---@param finer opsh.Probe
---@param coarser opsh.Probe
---@return boolean
local function contradicts(model, finer, coarser)
  local allowed = finer.allowances + coarser.allowances + model.noise / finer.step
  return finer.common == math.huge
    or check.tally(finer.slope, coarser.slope, { bound = allowed, rtol = CONTRADICTION }) > 0
end

---@param model opsh.Model
---@param line opsh.Line
---@param offset number
---@return opsh.Tensor? nil if the reference refuses
local function outputs_at(model, line, offset)
  line.move(offset)
  local ok, outputs = pcall(model.evaluate)
  line.move(0)
  return ok and outputs or nil
end

---The outputs that do not depend on one element are those that a NaN there leaves alone.
---@param model opsh.Model
---@param line opsh.Line
---@return opsh.Tensor|false mask false if that cannot be told
local function independent_outputs(model, line)
  -- A loop in a reference might never end on a NaN.
  if line.is_dense or not model.spreads_nan then
    return false
  end
  local outputs = outputs_at(model, line, 0 / 0)
  return outputs ~= nil and outputs:eq(model.base)
end

---@param model opsh.Model
---@param is_apart opsh.Tensor
---@return opsh.Model
local function without_outputs(model, is_apart)
  local own = { noise = tensors.where(is_apart, 0, model.noise), bound = tensors.where(is_apart, 0, model.bound) }
  return setmetatable(own, { __index = model })
end

---@param model opsh.Model
---@param line opsh.Line
---@return opsh.Probe
local function adapt_step(model, line)
  local best = probe_at(model, line, power_of_two(line.scale) * FIRST_STEP)
  local latest = best
  for _ = 2, MOST_STEPS do
    local step = latest.advice ~= 1 and next_step(latest)
    if not step then
      break
    end
    latest = probe_at(model, line, step)
    if step > best.step and best.common < math.huge and contradicts(model, best, latest) then
      break
    end
    best = latest.uncertainty <= best.uncertainty and latest or best
  end
  local is_apart = best.is_below_noise and independent_outputs(model, line)
  if is_apart and not is_apart:all() then
    return probe_at(without_outputs(model, is_apart), line, best.step)
  end
  return best
end

---Where an element is a factor near zero, it hides the error of what it multiplies. So the outputs and their bound are
---also taken with the whole input half a scale away.
---@param model opsh.Model changed in place
---@param input opsh.Tensor flat; the one that is about to be probed
function probes.look_afar(model, input)
  if model.evaluate_with_bound then
    local origin = input:copy()
    input:assign(origin + origin:abs():maximum(lines.typical_size(origin)) / 2)
    local ok, outputs, bound = pcall(model.evaluate_with_bound)
    input:assign(origin)
    model.far = ok and outputs and { outputs = outputs, bound = bound } or nil
  end
end

---A slope is as uncertain as the outputs at two points some way apart, over that distance.
---@param model opsh.Model
---@param probe opsh.Probe
---@return opsh.Tensor
local function slope_error(model, probe)
  local line, far = probe.line, model.far
  local uncertainty = model.bound / line.scale
  if far then
    -- Where the outputs outgrow their slope, as an exponential's do, only their relative error carries back.
    local distance = ((far.outputs - model.base) / probe.slope):abs():maximum(math.max(line.scale, line.typical) / 2)
    local carried = far.bound / distance
    uncertainty = uncertainty:maximum(tensors.where(carried:isfinite(), carried, 0))
  end
  return tensors.where(probe.slope:ne(0), uncertainty, 0)
end

---An output that barely moves with an element may be flat because terms cancel, as in x / |x|. The kernel's sum of
---those terms keeps their rounding error.
---@param model opsh.Model
---@param probe opsh.Probe
---@return number
local function cancellation_error(model, probe)
  local length = probe.length or probe.line.scale
  local is_flat = (probe.slope:abs() * (FLAT_LENGTHS * length)):lt(model.base:abs())
  return tensors.where(is_flat, model.bound, 0):max() * (model.precision.sum_unit / model.precision.unit) / length
end

---@param model opsh.Model
---@param line opsh.Line
---@return opsh.Probe
function probes.measure(model, line)
  local probe = adapt_step(model, line)
  if model.evaluate_with_bound and model.base:numel() > 0 then
    probe.allowances = probe.allowances + slope_error(model, probe)
    probe.common = probe.common + (line.is_dense and 0 or cancellation_error(model, probe))
  end
  return probe
end

---A difference quotient can stride over a function's detail. One that far finer steps contradict is of no use.
---@param model opsh.Model
---@param probe opsh.Probe changed in place
function probes.confirm(model, probe)
  for _, factor in ipairs(FINER_STEPS) do
    local step = math.max(probe.step * factor, smallest_step(probe.line))
    if step < probe.step and contradicts(model, probe_at(model, probe.line, step), probe) then
      probe.common = math.huge
      return
    end
  end
end

---The slopes' sum under the weights, and the error allowed in it.
---@param probe opsh.Probe
---@param weights opsh.Tensor
---@param largest_weight number
---@return number sum
---@return number allowed
function probes.weigh(probe, weights, largest_weight)
  local sum, allowed = check.weigh(probe.slope, probe.allowances, weights)
  allowed = allowed + probe.common * largest_weight
  if not (allowed < math.huge and math.abs(sum) < math.huge) then
    return 0, math.huge
  end
  return sum, allowed
end

---Whether some outputs have nothing to do with an element, rather than being flat just here.
---@param model opsh.Model
---@param line opsh.Line
---@param mask opsh.Tensor
---@return boolean
function probes.never_moves(model, line, mask)
  local far = FAR_SCALES * math.max(line.scale, line.typical)
  for _, offset in ipairs { far, -far, 0 / 0 } do
    local outputs = outputs_at(model, line, offset)
    if not outputs or (outputs:ne(model.base) & mask):any() then
      return false
    end
  end
  return true
end

---Whether the outputs leave the base point at a steady rate on both sides, unlike a root at 0 or a jump.
---@param model opsh.Model
---@param line opsh.Line
---@return boolean
function probes.has_two_slopes(model, line)
  local function rate(offset)
    local outputs = outputs_at(model, line, offset)
    return outputs and (outputs - model.base):abs():sum() / math.abs(offset) or math.huge
  end
  local step, total = power_of_two(line.scale) * FIRST_STEP, 0
  for _, offset in ipairs { step, -step } do
    local coarse, fine = rate(offset), rate(offset / STEADY_FACTOR)
    if not (math.abs(coarse - fine) <= STEADY_SHARE * fine and fine < math.sqrt(model.precision.largest)) then
      return false
    end
    total = total + fine
  end
  return total > 0 and model.bound:isfinite():all()
end

return probes
