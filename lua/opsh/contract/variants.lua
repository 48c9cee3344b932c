-- Calls like a given one, but with an input made constant along an axis, so that it can be given with stride 0.

local adapt = require "opsh.contract.adapt"
local buffers = require "opsh.op.buffers"
local check = require "opsh.core.check"
local core = require "opsh.core.strided"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local variants = {}

---Up to this many input elements, every axis of every input has its turn. A larger call draws one variant.
local TINY_ELEMENTS = 64
---Each variant costs the reference another evaluation, so only one long call in so many has any.
local BRIEF_ONE_IN = 4

---@class opsh.Repeat
---@field name string
---@field axis integer
---@field others? opsh.Repeat[] that go with it

---@param call opsh.Call
---@param may_repeat fun(name: string): any
---@return opsh.Repeat[]
local function candidates(call, may_repeat)
  local list = {}
  for _, slot in ipairs(call.op.inputs) do
    local name, leaf = slot.name, call.inputs[slot.name]
    local is_free = tensors.is_tensor(leaf) and not (call.packed and call.packed[name]) and may_repeat(name)
    for axis = 0, is_free and leaf:rank() - 1 or -1 do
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
  for _, first in ipairs(repeats) do
    for _, chosen in ipairs { first, table.unpack(first.others or {}) } do
      local leaf = inputs[chosen.name]
      inputs[chosen.name] = values.with_lod_of(leaf:slice(chosen.axis, 0, 1):broadcast_to(leaf:shape()), leaf)
      table.insert(texts, ("%s repeating its first index of axis %d"):format(chosen.name, chosen.axis))
    end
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

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param all opsh.Repeat[]
---@param is_brief? boolean
---@return opsh.Call[]
local function choose(kernel, call, all, is_brief)
  local chosen, list = {}, {}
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

---@param call opsh.Call
---@param name string
---@return boolean
local function has_slot(call, name)
  return call.inputs[name] ~= nil or fields.index_of(fields.names(call.op.outputs), name) ~= nil
end

---Each is to be judged like the call itself, and a failure given the words in its `variation`. Of a gradient's call,
---only the gradients of the outputs are varied: the rest must go on agreeing with its forward call.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param is_brief? boolean
---@return opsh.Call[]
function variants.of(kernel, call, is_brief)
  local function may_repeat(name)
    return buffers.of(kernel, name).strides == "any" and not (call.origin and has_slot(call.origin, name))
  end
  return kernel.buffers and choose(kernel, call, candidates(call, may_repeat), is_brief) or {}
end

---An output repeats along an axis only if all the inputs that share the axis do. They are matched as for broadcasting.
---@param call opsh.Call
---@return opsh.Repeat[]
local function joint_candidates(call)
  local list, by_axis = {}, {}
  local function is_any()
    return true
  end
  for _, candidate in ipairs(candidates(call, is_any)) do
    local leaf = call.inputs[candidate.name]
    local key = ("%d %d"):format(candidate.axis - leaf:rank(), leaf:size(candidate.axis))
    if by_axis[key] then
      table.insert(by_axis[key].others, candidate)
    else
      by_axis[key] = fields.merge(candidate, { others = {} })
      table.insert(list, by_axis[key])
    end
  end
  return list
end

---Forward calls on which to check a gradient kernel, for the inputs and outputs that it takes from them.
---@param kernel opsh.Kernel
---@param gradient opsh.Kernel
---@param call opsh.Call
---@param is_brief? boolean
---@return opsh.Call[]
function variants.for_gradient(kernel, gradient, call, is_brief)
  local function may_repeat(name)
    return buffers.of(gradient, name).strides == "any"
  end
  local all = gradient.buffers and candidates(call, may_repeat) or {}
  for name in pairs(call.outputs) do
    if may_repeat(name) then
      local joint = joint_candidates(call)
      return choose(kernel, call, table.move(joint, 1, #joint, #all + 1, all), is_brief)
    end
  end
  return choose(kernel, call, all, is_brief)
end

return variants
