-- At a tie, any way of sharing out a gradient is right, so each tied element has a wide bound. But the shares must add
-- up. Along a direction that moves equal inputs alike the ties stay ties, so there every right gradient has the same
-- slope. The reference's, taken a little way to either side, gives it.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local oracles = require "opsh.oracle"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local ties = {}

---Too short to cross another kink, and long enough for float64 to keep.
local STEP = 2 ^ -36
---The check takes two more reverse passes, which larger calls are spared.
local MOST_ELEMENTS = 1 << 14

---@param call opsh.Call of a gradient
---@param step number
---@return opsh.Call with the inputs that it differentiates moved
local function moved(call, step)
  local inputs = fields.merge(user.all_inputs(call))
  for name in pairs(call.outputs) do
    inputs[name:sub(2)] = check.jitter(inputs[name:sub(2)]:to "float64", step, 0)
  end
  return fields.merge(call, { inputs = inputs })
end

---@param oracle opsh.Oracle the forward call's
---@param call opsh.Call of the gradient, whose oracle found kinks
---@param kernel opsh.Kernel
---@param outputs opsh.Values the kernel's, each element of which is within its bound
---@return opsh.Verdict? a pass has evidence if zeros would have failed; nil if there is nothing to go by
function ties.judge(oracle, call, kernel, outputs)
  local inputs, options = user.all_inputs(call), { splits_ties = true }
  local ahead = values.count_elements(inputs) <= MOST_ELEMENTS
    and oracles.gradient(oracle, moved(call, STEP), kernel, options)
  local behind = ahead and not ahead.raised and oracles.gradient(oracle, moved(call, -STEP), kernel, options)
  if not (ahead and behind) or behind.raised or ahead.overrides_slopes then
    return nil
  end
  local got, expected, allowed = 0, 0, 0
  for _, name in ipairs(fields.sorted_keys(call.outputs)) do
    local input, value = inputs[name:sub(2)]:to "float64", ahead.values[name]
    local direction = tensors.where(input:isfinite(), check.jitter(input, 1, 0) - input, 0)
    local bound = (value - behind.values[name]):abs()
      + (ahead.tolerances[name].bound or 0)
      + (behind.tolerances[name].bound or 0)
    got, expected = got + (direction * outputs[name]):sum(), expected + (direction * value):sum()
    allowed = allowed
      + (direction:abs() * (bound + value:abs() * (2 * values.DTYPES[outputs[name]:dtype()].unit))):sum()
  end
  local summary = "%s is wrong at tied elements: moved together, they change the outputs at a rate of %.6g,\n"
    .. "but their gradients add up to %.6g"
  local names = table.concat(fields.sorted_keys(call.outputs), " or ")
  if math.abs(got - expected) > allowed then
    return verdicts.failed("values", summary, names, expected, got)
  end
  local verdict = verdicts.passed()
  for name in pairs(math.abs(expected) > allowed and call.outputs or {}) do
    verdict.evidence[name] = true
  end
  return verdict
end

return ties
