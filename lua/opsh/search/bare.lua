-- Runs a kernel and its gradient on a case without judging the values: for a build that only watches what it does.

local adapt = require "opsh.contract.adapt"
local buffers = require "opsh.op.buffers"
local fields = require "opsh.fields"
local guarded = require "opsh.contract.guarded"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local bare = {}

---@alias opsh.Planner fun(kernel: opsh.Kernel): opsh.Call? one call, as each kernel's contract has it

---The call of the gradient that follows a forward call, on random gradients of its outputs.
---@param call opsh.Call
---@param outputs opsh.Values that the forward call gave
---@param seed string
---@return opsh.Planner
function bare.gradient_planner(call, outputs, seed)
  local op, random, known = assert(registry.gradient(call.op)), tensors.random(seed), fields.merge(call.inputs, outputs)
  local inputs, shapes = {}, {}
  local function noise(like)
    return values.with_lod_of(random:randn(like:shape(), like:dtype()), like)
  end
  for _, slot in ipairs(op.inputs) do
    local output = outputs[slot.name:sub(2)]
    inputs[slot.name] = known[slot.name] or output and values.map(output, noise)
  end
  for name, input in pairs(op.forward and call.inputs or {}) do
    shapes["d" .. name] = input:shape()
  end
  return function(kernel)
    local ok, planned = pcall(adapt.plan_from_zero, kernel, op, inputs, call.attrs, shapes, call)
    return ok and planned or nil
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param in_layouts? boolean
---@return opsh.Attempt
local function run(kernel, call, in_layouts)
  -- Strides and aliases lead to comparisons that a dense call never makes.
  if not (in_layouts or buffers.any(kernel, "strides") or buffers.any(kernel, "aliases")) then
    return guarded.once(kernel, call)
  end
  local attempts, failure = guarded.run(kernel, call, not in_layouts)
  return attempts and attempts[1] or { failure = failure }
end

---@param kernel opsh.Kernel
---@param gradient_kernel? opsh.Kernel
---@param call opsh.Call
---@param settings { seed: string, has_gradient?: boolean, in_layouts?: boolean }
---@return opsh.Verdict
---@return string kind of the case that would show a failure
function bare.check(kernel, gradient_kernel, call, settings)
  local attempt = run(kernel, call, settings.in_layouts)
  local is_floating = values.DTYPES[call.dtype or "bool"].kind == "float"
  if not (attempt.outputs and gradient_kernel and settings.has_gradient and is_floating) then
    return attempt.failure or verdicts.passed(), "forward"
  end
  local backward = bare.gradient_planner(call, attempt.outputs, settings.seed)(gradient_kernel)
  return backward and run(gradient_kernel, backward, settings.in_layouts).failure or verdicts.passed(), "gradient"
end

return bare
