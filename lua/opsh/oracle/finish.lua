-- What an untraced reference's bound must add for the way in which a kernel stores its result.

local compare = require "opsh.verdict.compare"
local precisions = require "opsh.oracle.precision"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local finish = {}

---@param call opsh.Call
---@return integer the most terms that one sum is taken to have
local function longest_axis(call)
  local longest = 1
  for _, input in pairs(call.inputs) do
    longest = math.max(longest, table.unpack(input:shape()))
  end
  return longest
end

---A bound that is not finite would leave its element unjudged, where NaN and infinity are to be matched.
---@param bound opsh.Tensor
---@param value opsh.Tensor
---@return opsh.Tensor
function finish.where_finite(bound, value)
  return tensors.where(value:isfinite(), bound, 0)
end

---Adds an output's starting values, at which the kernel's accumulator may start, and the rounding to its dtype.
---@param answer opsh.Answer changed in place
---@param call opsh.Call
---@param name string a floating output
---@param precision opsh.Precision
function finish.store(answer, call, name, precision)
  local value, stored = answer.values[name], values.DTYPES[call.outputs[name]:dtype()]
  local bound, initial = compare.as_bound(answer.tolerances[name], value), call.initial and call.initial[name]
  if initial then
    local start = initial:to "float64"
    bound = bound
      + (start:abs() + value:abs()) * precision.arithmetic
      + start:abs() * (longest_axis(call) * precision.sum_unit)
    value = value + start
  end
  bound = bound + value:to("float64"):abs() * stored.unit + precisions.underflow(stored)
  answer.values[name], answer.tolerances[name] = value, { bound = finish.where_finite(bound, value) }
end

return finish
