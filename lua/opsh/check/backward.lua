-- Calls of the gradient kernel that belongs to one forward call. It is given the reference's outputs.

local adapt = require "opsh.contract.adapt"
local core = require "opsh.core.op"
local guarded = require "opsh.contract.guarded"
local oracles = require "opsh.oracle"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

---@class opsh.Backward
---@field kernel opsh.Kernel of the gradient operator
---@field call opsh.Call the forward one
---@field oracle opsh.Oracle
---@field outputs string[] those that have a gradient
---@field has_masks? boolean some outputs are minus infinity
---@field one_hot? any[] the results of run_one_hot, once it has run
local Backward = {}
Backward.__index = Backward

---@param weights opsh.Values by output
---@param starts_at_zero? boolean an accumulating kernel then ends with the gradient itself
---@return opsh.Call? call
---@return string? why the kernel does not take it
function Backward:plan(weights, starts_at_zero)
  local call, inputs, shapes = self.call, {}, {}
  local op = assert(registry.gradient(call.op))
  for _, slot in ipairs(op.inputs) do
    local name = slot.name
    if not slot.serves_reference or self.kernel.is_derived then
      inputs[name] = weights[name:match "^d(.*)"] or call.inputs[name] or oracles.outputs(self.oracle)[name]
    end
  end
  for name, input in pairs(op.forward and call.inputs or {}) do
    shapes["d" .. name] = input:shape()
  end
  return (starts_at_zero and adapt.plan_from_zero or adapt.plan)(self.kernel, op, inputs, call.attrs, shapes, call)
end

---@param fill fun(like: opsh.Tensor): opsh.Tensor
---@return opsh.Values
function Backward:weights(fill)
  local weights = {}
  for _, name in ipairs(self.outputs) do
    weights[name] = values.map(oracles.outputs(self.oracle)[name], function(like)
      return values.with_lod_of(fill(like), like)
    end)
  end
  return weights
end

---@param like opsh.Tensor
---@return opsh.Tensor
local function zeros_like(like)
  return tensors.zeros(like:shape(), like:dtype())
end

---Runs the kernel for each one-hot gradient of the outputs, unless it declines those.
---@param visit fun(call: opsh.Call, outputs: opsh.Values, name: string, index: integer): opsh.Verdict?
---@return opsh.Verdict? failure
function Backward:each_one_hot(visit)
  local weights = self:weights(zeros_like)
  for _, name in ipairs(self.outputs) do
    for _, leaf in ipairs(values.leaves(weights[name])) do
      local flat = leaf:reshape(-1)
      for index = 0, flat:numel() - 1 do
        flat:set(index, 1)
        local call = self:plan(weights, true)
        local attempt = call and guarded.once(self.kernel, call) or {}
        local refusal = attempt.raised and verdicts.failed("refused", "a one-hot d%s: %s", name, attempt.raised)
        local failure = attempt.failure or refusal or call and visit(call, assert(attempt.outputs), name, index)
        if failure then
          return failure
        end
        flat:set(index, 0)
      end
    end
  end
end

---@return opsh.Values[]? the kernel's result for each one-hot gradient; nil if it declines one
---@return opsh.Verdict? failure
function Backward:run_one_hot()
  local results = {}
  local failure = self:each_one_hot(function(_, outputs)
    table.insert(results, outputs)
  end)
  return not failure and #results == values.count_elements(self:weights(zeros_like)) and results or nil, failure
end

---@param one_hot opsh.Values[]
---@param slot string
---@param position integer of the tensor in the slot
---@return opsh.Tensor
local function stack(one_hot, slot, position)
  local rows = {}
  for i, outputs in ipairs(one_hot) do
    rows[i] = values.leaves(outputs[slot])[position]:reshape { 1, -1 }
  end
  return tensors.concat(rows, 0)
end

---@param slot string
---@return opsh.Tensor?
function Backward:one_hot_rows_in_c(slot)
  local weights, name = self:weights(zeros_like), self.outputs[1]
  local call, ones = assert(self:plan(weights, true)), tensors.ones({ weights[name]:numel(), 1 }, weights[name]:dtype())
  return core.vary(call.op.handle, self.kernel.name, call.inputs, call.attrs, "d" .. name, ones, slot)
end

---The kernel's Jacobian for one input tensor: a row for each of its elements, a column for each output element.
---@param slot string the gradient's
---@param position integer of the tensor in the slot
---@return opsh.Tensor? nil if the kernel declines
---@return opsh.Verdict? failure
function Backward:jacobian(slot, position)
  local rows = not self.kernel.run and self.call.dtype and #self.outputs == 1 and self:one_hot_rows_in_c(slot)
  if not rows then
    self.one_hot = self.one_hot or { self:run_one_hot() }
    if not self.one_hot[1] then
      return nil, self.one_hot[2]
    end
    rows = stack(self.one_hot[1], slot, position)
  end
  return rows:transpose()
end

---@param kernel opsh.Kernel a forward kernel that has a gradient kernel
---@param call opsh.Call
---@param oracle opsh.Oracle
---@return opsh.Backward
local function new(kernel, call, oracle)
  local outputs = require("opsh.oracle.model").outputs_of(call)
  local own = assert(registry.gradient_kernel(call.op, kernel))
  local adapted = adapt.for_gradient(kernel, own, call)
  if adapted ~= call then
    call, oracle = adapted, oracles.consult(adapted, kernel)
  end
  return setmetatable({ kernel = own, call = call, oracle = oracle, outputs = outputs }, Backward)
end

return { new = new, zeros_like = zeros_like }
