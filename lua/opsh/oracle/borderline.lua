-- Where a reference rounds to a whole number or compares what it has computed, a rounding error can tip the result
-- to another value altogether. A kernel may give that value, except at an exact tie, where the reference's rule holds.

local derive = require "opsh.oracle.derive"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

local borderline = {}

local SAMPLES = 24
---A movement this many times the bound is a jump, and no rounding.
local LEAST_JUMP = 8
local TIE_UNIT = 4 * values.DTYPES.float64.unit

---@param derived opsh.Derived
---@param name string
---@param changes table to the precision
---@param seed integer
---@return opsh.Tensor
local function moved_output(derived, name, changes, seed)
  local call = derived.call
  local ok, outputs = derive.noisily(fields.merge(derived.precision, changes), seed, user.evaluate, call, call.inputs)
  return (ok and outputs or derived.expected)[name]
end

---@param a opsh.Tensor
---@param b opsh.Tensor
---@param bound? opsh.Tensor nil for integers and bools
---@return opsh.Tensor mask
local function is_within(a, b, bound)
  return bound and (a - b):abs():le(bound) or a:eq(b)
end

---The expected values, with the other side of a jump wherever the kernel landed on it.
---@param derived opsh.Derived
---@param name string
---@param got opsh.Tensor
---@param expected opsh.Tensor
---@return opsh.Tensor? nil if that excuses nothing
function borderline.settle(derived, name, got, expected)
  local precision, own, bound = derived.precision, derived.expected[name], derived.bounds[name]
  local wide = { unit = precision.unit * precision.margin, sum_unit = precision.sum_unit * precision.margin, gain = 1 }
  local jump, settled, is_tipped = bound and bound * LEAST_JUMP, expected, tensors.zeros(own:shape(), "bool")
  for seed = 1, SAMPLES do
    local moved = moved_output(derived, name, wide, seed)
    local is_match = is_within(moved, own, jump):eq(false):minimum(is_within(got, moved, bound))
    settled, is_tipped = tensors.where(is_match, moved, settled), is_tipped:maximum(is_match)
  end
  for seed = 1, is_tipped:any() and SAMPLES or 0 do
    local moved = moved_output(derived, name, { unit = TIE_UNIT, sum_unit = TIE_UNIT, gain = 1 }, seed)
    is_tipped = is_tipped:minimum(is_within(moved, own, jump))
  end
  return is_tipped:any() and tensors.where(is_tipped, settled, expected) or nil
end

return borderline
