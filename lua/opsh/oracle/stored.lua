-- Expectations as a kernel's contract changes them: fewer outputs, in other dtypes, or added to what was there.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local stored = {}

---A sum that starts at the initial value rounds at up to this many times the result's magnitude.
local MOST_GROWTH = 5

---@param old opsh.Expectation
---@param planned opsh.Tensor
---@param initial? opsh.Tensor
---@return opsh.Expectation
local function restate(old, planned, initial)
  if not values.is_float(planned) then
    local value = values.with_lod_of((initial and old.value + initial or old.value):to(planned:dtype()), planned)
    return { value = value, tolerance = old.tolerance, origin = old.origin }
  end
  local info, result, tolerance = values.DTYPES[planned:dtype()], old.value:to "float64", old.tolerance
  local size = tensors.where(result:isfinite(), result:abs(), 0)
  local bound = size * (tolerance.rtol or 0) + (tolerance.atol or 0) + (tolerance.zero_atol or 0)
  bound = tolerance.bound and bound + tolerance.bound:reshape(size:shape()) or bound
  if initial then
    result, size, bound = result + initial, size + initial:abs(), bound * MOST_GROWTH
  end
  bound = bound + 2 * info.unit * (size + info.tiny)
  return {
    value = values.with_lod_of(result, planned),
    like = planned,
    tolerance = { bound = bound },
    origin = old.origin,
  }
end

---@param call opsh.Call
---@param expectations table<string, opsh.Expectation> changed in place
function stored.apply(call, expectations)
  for name, old in pairs(expectations) do
    local planned, initial = call.outputs[name], call.initial and call.initial[name]
    if not planned then
      expectations[name] = nil
    elseif initial or (tensors.is_tensor(planned) and planned:dtype() ~= (old.like or old.value):dtype()) then
      expectations[name] = restate(old, planned, initial)
    end
  end
end

return stored
