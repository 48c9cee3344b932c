-- A reference as one function of vectors, in float64, for finite differences.

local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local oracles = require "opsh.oracle"
local precisions = require "opsh.oracle.precision"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local models = {}

local IN_FLOAT64 = { name = "float64" }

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
      table.insert(parts, values.is_float(leaf) and leaf:reshape(-1):to "float64" or tensors.zeros(leaf:numel()))
    end
  end
  return #parts > 0 and tensors.concat(parts, 0) or tensors.zeros(0)
end

---@param call opsh.Call
---@return string[] the outputs that have a gradient and are in the call
function models.outputs_of(call)
  local names = {}
  for _, name in ipairs(select(2, registry.differentiable(call.op))) do
    if call.outputs[name] then
      table.insert(names, name)
    end
  end
  return names
end

---@param oracle opsh.Oracle
---@param names string[]
---@return opsh.Tensor values
---@return opsh.Tensor bounds
local function flatten_answer(oracle, names)
  local bounds = {}
  for _, name in ipairs(names) do
    bounds[name] = values.map(oracle.values[name], function(leaf)
      return compare.as_bound(oracle.tolerances[name], leaf)
    end)
  end
  return models.flatten(oracle.values, names):to "float64", models.flatten(bounds, names)
end

---@param leaf opsh.Tensor
---@return opsh.Tensor
local function planned_wide(leaf)
  return values.is_float(leaf) and values.with_lod_of(tensors.empty(leaf:shape()), leaf) or leaf
end

---An output of minus infinity is masked out: it counts as a constant 0.
---@param model opsh.Model
---@param flat opsh.Tensor
---@return opsh.Tensor
local function unmasked(model, flat)
  return model.is_masked and tensors.where(model.is_masked, 0, flat) or flat
end

---With no gradient of the reference to go by, the kernel's allowance comes from the forward bound.
---@param model opsh.Model changed in place
---@param kernel opsh.Kernel
---@param call opsh.Call on the model's inputs
---@param names string[]
local function allow_for_forward_error(model, kernel, call, names)
  local untolerant = fields.merge(kernel)
  untolerant.tolerance = nil
  function model.evaluate_with_bound()
    local oracle = oracles.consult(call, untolerant)
    if not oracle.raised then
      local outputs, bound = flatten_answer(oracle, names)
      return unmasked(model, outputs), unmasked(model, bound)
    end
  end
  model.bound = select(2, model.evaluate_with_bound())
end

---@param kernel opsh.Kernel the forward one
---@param call opsh.Call
---@param oracle opsh.Oracle
---@return opsh.Model
---@return opsh.Call wide the call in float64, whose inputs the model evaluates; they are to be moved in place
function models.new(kernel, call, oracle)
  local names, inputs, provider = models.outputs_of(call), values.map_all(call.inputs, values.widen), oracle.provider
  local wide =
    { op = call.op, inputs = inputs, attrs = call.attrs, outputs = values.map_all(call.outputs, planned_wide) }
  wide.dtype, wide.origin = call.dtype and "float64", call.origin
  local base, noise = flatten_answer(oracles.consult(wide, IN_FLOAT64), names)
  local is_masked = base:eq(-math.huge)
  local precision = precisions.new(call.dtype and precisions.dtype_of(call, kernel, names[1]) or "float32", kernel)
  local model = { precision = precision, rounding = precision.function_error, sum_unit = precision.sum_unit }
  model.is_masked, model.spreads_nan, model.vary =
    is_masked:any() and is_masked or nil, provider.spreads_nan, provider.vary
  model.base = unmasked(model, base)
  model.bound = model.base:abs() * model.rounding
  model.noise = unmasked(model, noise) + model.base:abs() * precisions.new("float64", IN_FLOAT64).term
  function model.evaluate()
    process.doing("the reference of " .. call.op.name)
    return unmasked(model, models.flatten(provider.evaluate(wide, inputs), names))
  end
  if not provider.has_gradient then
    allow_for_forward_error(model, kernel, fields.merge(wide, { dtype = call.dtype, outputs = call.outputs }), names)
  end
  return model, wide
end

return models
