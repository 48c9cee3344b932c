-- The provider for the gradient of an opaque reference: central differences at every element of every input.

local errors = require "opsh.op.errors"
local lines = require "opsh.differences.lines"
local models = require "opsh.oracle.model"
local oracles = require "opsh.oracle"
local probes = require "opsh.differences.probe"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

local differenced = {}

---Each element takes a dozen runs of the reference.
local MOST_ELEMENTS = 4096

---@param call opsh.Call of a gradient operator
---@return opsh.Call
local function forward_call(call)
  local op, given, inputs = assert(call.op.forward), user.all_inputs(call), {}
  for _, slot in ipairs(op.inputs) do
    inputs[slot.name] = given[slot.name]
    if not (inputs[slot.name] or slot.optional) then
      require("opsh.op.gradient").refuse_without(call.op, slot.name)
    end
  end
  if values.count_elements(inputs) > MOST_ELEMENTS then
    local message = "the reference of %s cannot be traced, so its gradient is known for at most %d input elements"
    errors.raise("ResourceExhausted", call.op.name, message:format(op.name, MOST_ELEMENTS))
  end
  return op:plan(inputs, call.attrs)
end

---@param model opsh.Model
---@param input opsh.Tensor that the model reads
---@param weights opsh.Tensor
---@return opsh.Tensor gradient
---@return opsh.Tensor bound
local function differentiate(model, input, weights)
  local flat, largest_weight = input:reshape(-1), weights:numel() > 0 and weights:abs():max() or 0
  local gradient, bound, typical = tensors.zeros(flat:numel()), tensors.zeros(flat:numel()), lines.typical_size(flat)
  probes.look_afar(model, flat)
  for index = 0, flat:numel() - 1 do
    local probe = probes.measure(model, lines.along_element(flat, index, typical))
    probes.confirm(model, probe)
    local sum, allowed = probes.weigh(probe, weights, largest_weight)
    gradient:set(index, sum)
    bound:set(index, allowed)
  end
  return gradient:reshape(input:shape()), bound:reshape(input:shape())
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@return opsh.Answer
function differenced.answer(call, kernel)
  local forward, seeds = forward_call(call), {}
  local oracle = oracles.consult(forward, kernel)
  if oracle.raised then
    error(oracle.raised, 0)
  elseif oracle.provider.has_gradient then
    -- The trace ended for another cause, which a plain run raises.
    user.evaluate(call, call.inputs)
  end
  local model, wide = models.new(kernel, forward, oracle)
  for _, name in ipairs(models.outputs_of(forward)) do
    seeds[name] = call.inputs["d" .. name]
  end
  local weights = models.flatten(seeds, models.outputs_of(forward)):to "float64"
  local answer = { values = {}, tolerances = {}, biases = {} }
  for name in pairs(call.outputs) do
    local gradient, bound = differentiate(model, wide.inputs[name:sub(2)], weights)
    answer.values[name], answer.tolerances[name] = gradient, { bound = bound }
    require("opsh.oracle.finish").store(answer, call, name, model.precision)
  end
  return answer
end

differenced.evaluate = user.evaluate

return differenced --[[@as opsh.Provider]]
