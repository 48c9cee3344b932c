-- Calls like a given one, but with an input made constant along an axis, so that it can be given with stride 0.

local adapt = require "opsh.contract.adapt"
local buffers = require "opsh.op.buffers"
local check = require "opsh.core.check"
local core = require "opsh.core.strided"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local variants = {}

---Up to this many input elements, every axis of every input has its turn. A larger call draws one variant.
local TINY_ELEMENTS = 64
---Each variant costs the reference another evaluation, so only one long call in so many has any.
local BRIEF_ONE_IN = 4

---@alias opsh.Repeat { name: string, axis: integer }

---A gradient kernel gets the forward call's inputs, so its contract counts for those too.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Repeat[]
local function candidates(kernel, call)
  local gradient_op, list = registry.gradient(call.op), {}
  local gradient = gradient_op and registry.kernel(gradient_op, kernel.name) or kernel
  for _, slot in ipairs((kernel.buffers or gradient.buffers) and call.op.inputs or {}) do
    local name, leaf = slot.name, call.inputs[slot.name]
    local is_free = buffers.of(kernel, name).strides == "any" or buffers.of(gradient, name).strides == "any"
    local is_forward = call.origin
      and (call.origin.inputs[name] or fields.index_of(fields.names(call.origin.op.outputs), name))
    for axis = 0, is_free and not is_forward and tensors.is_tensor(leaf) and leaf:rank() - 1 or -1 do
      if not core.repeats(leaf, axis) then
        table.insert(list, { name = name, axis = axis })
      end
    end
  end
  return list
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param repeats opsh.Repeat[]
---@return opsh.Call? nil if the kernel or the shape rule refuses it
local function plan_repeating(kernel, call, repeats)
  local inputs, shapes, texts = adapt.as_written(call), call.origin and {}, {}
  for i, chosen in ipairs(repeats) do
    local leaf = call.packed and call.packed[chosen.name] and call.inputs[chosen.name] or inputs[chosen.name]
    inputs[chosen.name] = values.with_lod_of(leaf:slice(chosen.axis, 0, 1):broadcast_to(leaf:shape()), leaf)
    texts[i] = ("%s repeating its first index of axis %d"):format(chosen.name, chosen.axis)
  end
  for name, output in pairs(shapes and call.outputs or {}) do
    shapes[name] = output:shape()
  end
  local ok, variant = pcall(adapt.plan, kernel, call.op, inputs, call.attrs, shapes, call.origin)
  if not ok and not errors.is(variant) then
    error(variant, 0)
  elseif ok and variant then
    variant.variation = "with " .. table.concat(texts, " and ")
    return variant
  end
end

---@param all opsh.Repeat[]
---@param random opsh.Random
---@return opsh.Repeat[] at least one
local function draw_some(all, random)
  local surely, some = random:int(1, #all), {}
  for i, candidate in ipairs(all) do
    if i == surely or random:int(1, #all) == 1 then
      table.insert(some, candidate)
    end
  end
  return some
end

---Each is to be judged like the call itself, and a failure given the words in its `variation`. Of a gradient's call,
---only the gradients of the outputs are varied: the rest must go on agreeing with its forward call.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param is_brief? boolean
---@return opsh.Call[]
function variants.of(kernel, call, is_brief)
  local all, chosen, list = candidates(kernel, call), {}, {}
  if #all == 0 then
    return list
  end
  local random = tensors.random(check.digest(call.inputs[all[1].name]))
  local is_lucky = random:int(1, BRIEF_ONE_IN) == 1
  for i = 1, values.count_elements(call.inputs) <= TINY_ELEMENTS and #all > 1 and #all or 0 do
    chosen[i] = { all[i] }
  end
  if is_lucky or not is_brief then
    table.insert(chosen, draw_some(all, random))
  end
  for _, repeats in ipairs(chosen) do
    list[#list + 1] = plan_repeating(kernel, call, repeats)
  end
  return list
end

return variants
