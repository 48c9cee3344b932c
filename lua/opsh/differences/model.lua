-- An operator's float64 reference as one function of vectors, for finite differences.

local core = require "opsh.core.op"
local derive = require "opsh.oracle.derive"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local models = {}

local FLOAT64 = values.DTYPES.float64

---The named slots' elements, end to end.
---@param slots opsh.Values
---@param names string[]
---@return opsh.Tensor
function models.flatten(slots, names)
  if #names == 1 and tensors.is_tensor(slots[names[1]]) then
    return slots[names[1]]:reshape(-1)
  end
  local parts = {}
  for _, name in ipairs(names) do
    for _, leaf in ipairs(values.leaves(slots[name])) do
      parts[#parts + 1] = values.is_float(leaf) and leaf:reshape(-1):to "float64" or tensors.zeros(leaf:numel())
    end
  end
  return #parts > 0 and tensors.concat(parts, 0) or tensors.zeros(0)
end

---@param tolerance? opsh.Tolerance
---@param expected opsh.Tensor
---@return opsh.Tensor float64
function models.as_bound(tolerance, expected)
  tolerance = tolerance or {}
  local bound = expected:to("float64"):abs() * (tolerance.rtol or 0) + (tolerance.atol or 0)
  return tolerance.bound and bound + tolerance.bound:reshape(expected:shape()) or bound
end

---A built-in gradient is given correctly rounded outputs, and its own bound covers the rest.
---@param model opsh.Model
---@param wide opsh.Call
---@param names string[]
local function bound_builtin(model, wide, names)
  local outputs, rule = core.run(wide.op.handle, "reference", wide.inputs, wide.attrs), wide.op:get_rules().bound
  local tolerances, noise = rule and rule(wide, outputs), {}
  model.base = models.flatten(outputs, names)
  model.bound = model.base:abs() * model.rounding
  model.noise = model.base:abs() * (16 * FLOAT64.unit)
  if tolerances then
    for _, name in ipairs(names) do
      noise[name] = models.as_bound(tolerances[name], outputs[name])
    end
    model.noise = model.noise + models.flatten(noise, names)
  end
end

---An output of minus infinity is masked out: it counts as a constant 0.
---@param model opsh.Model
---@param slots opsh.Values
---@param names string[]
---@return opsh.Tensor
local function flatten_unmasked(model, slots, names)
  local flat = models.flatten(slots, names)
  return model.is_masked and tensors.where(model.is_masked, 0, flat) or flat
end

---@param model opsh.Model
---@param derived opsh.Derived
---@param names string[]
local function bound_users(model, derived, names)
  local is_masked = models.flatten(derived.expected, names):eq(-math.huge)
  model.is_masked = is_masked:any() and is_masked or nil
  model.base = flatten_unmasked(model, derived.expected, names)
  model.bound = derived.bounds and flatten_unmasked(model, derived.bounds, names) or model.base:abs() * model.rounding
  -- A half-width bound has a smaller margin, and leaves sums nearly exact.
  local extra_margin = model.precision.margin < 16 and 64 or 1
  model.noise = model.bound * (extra_margin * FLOAT64.unit / model.precision.unit)
  model.widening = derived.is_opaque and "scale" or "noise"
  function model.refine()
    if derived.refine then
      derived.refine()
    end
    model.bound = derived.bounds and flatten_unmasked(model, derived.bounds, names) or model.bound
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@return opsh.Model
---@return opsh.Values inputs in float64: what the model evaluates, to be moved in place
function models.new(kernel, call, oracle)
  local op, precision, inputs = call.op, derive.precision(call, kernel), values.map_all(call.inputs, values.widen)
  local _, names = registry.differentiable(op)
  local model = { precision = precision, rounding = precision.margin * precision.unit, sum_unit = precision.sum_unit }
  if oracle.derived then
    local activity, user = "the reference of " .. op.name, require "opsh.op.user"
    function model.evaluate()
      process.doing(activity)
      return flatten_unmasked(model, user.evaluate(call, inputs), names)
    end
    function model.bound_here()
      local derived =
        derive.reference({ op = op, inputs = inputs, attrs = call.attrs, outputs = call.outputs }, precision)
      if derived.refine then
        derived.refine()
      end
      return flatten_unmasked(model, derived.bounds, names)
    end
    bound_users(model, oracle.derived, names)
  else
    function model.evaluate()
      return models.flatten(core.run(op.handle, "reference", inputs, call.attrs), names)
    end
    bound_builtin(model, op:plan(inputs, call.attrs), names)
  end
  return model, inputs
end

return models
