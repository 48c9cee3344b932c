-- A kernel on dense buffers of its own, prepared once and ready to run many times.

local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local guarded = require "opsh.contract.guarded"
local kernels = require "opsh.op.kernel"
local place = require "opsh.contract.place"
local timing = require "opsh.core.timing"
local values = require "opsh.values"

local timed = {}

---@class opsh.Timed
---@field kernel opsh.Kernel
---@field call opsh.Call
---@field inputs opsh.Values
---@field outputs opsh.Values
---@field t opsh.Values both, and what `prepare` added
---@field restore? fun() puts back the values that a run overwrites and the next one reads

---Gives a copy of a tensor in memory for timing. Kernels that are compared may share one that has a key.
---@alias opsh.Relocate fun(leaf: opsh.Tensor, alignment: integer, is_input: boolean, key: any): opsh.Tensor

---@param kernel opsh.Kernel
---@param call opsh.Call
---@return integer the bytes that a run reads and writes
function timed.bytes(kernel, call)
  local slots, bytes = place.slots(kernel, call), 0
  for _, group in ipairs { slots.inputs, slots.outputs } do
    for _, value in pairs(group) do
      for _, leaf in ipairs(values.leaves(value)) do
        bytes = bytes + values.count_bytes(leaf)
      end
    end
  end
  return bytes
end

---@param slots opsh.Slots
---@param relocate opsh.Relocate
---@return opsh.Values inputs
---@return opsh.Values outputs
---@return table<opsh.Tensor, opsh.Tensor> starts the values with which each overwritten buffer starts
local function relocate_all(slots, relocate)
  local kernel, inputs, outputs, starts = slots.kernel, {}, {}, {}
  for _, name in ipairs(slots.output_names) do
    local input = slots.updates[name]
    local start, alignment = slots.inputs[input] or slots.initial[name], place.needs(kernel, name, input)
    if start then
      local memory = relocate(start, alignment, false)
      outputs[name], starts[memory] = place.viewed_as(memory, slots.outputs[name]), start
      if input then
        inputs[input] = memory
      end
    else
      outputs[name] = values.map(slots.outputs[name], function(leaf, index)
        return relocate(leaf, alignment, false, ("%s %s %s"):format(name, index, values.describe(leaf)))
      end)
    end
  end
  for _, name in ipairs(slots.input_names) do
    inputs[name] = inputs[name]
      or values.map(slots.inputs[name], function(leaf)
        return relocate(leaf, place.needs(kernel, name), true, leaf)
      end)
  end
  return inputs, outputs, starts
end

---For a kernel that has been found right on the call.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param relocate opsh.Relocate
---@return opsh.Timed
function timed.new(kernel, call, relocate)
  local inputs, outputs, starts = relocate_all(assert(guarded.slots(kernel, call)), relocate)
  local t = fields.merge(inputs, outputs)
  kernels.prepare(kernel, call, t)
  guard.set_timing(true)
  local function restore()
    for memory, start in pairs(starts) do
      memory:assign(start)
    end
  end
  return { kernel = kernel, call = call, inputs = inputs, outputs = outputs, t = t, restore = next(starts) and restore }
end

---Leaves nothing in the outputs from earlier runs.
---@param subject opsh.Timed
function timed.clear(subject)
  values.map_all(subject.outputs, timing.poison)
  if subject.restore then
    subject.restore()
  end
end

---Run on its own results, a kernel would meet other values each time: sorted ones, or subnormal ones. So one that
---overwrites what it reads is timed a call at a time, and its values are restored off the clock.
---@param subject opsh.Timed
---@param loop opsh.Loop
---@return opsh.Loop
function timed.restoring(subject, loop)
  local restore = subject.restore
  if not restore then
    return loop
  end
  return function(calls)
    local seconds = 0
    for _ = 1, calls do
      restore()
      seconds = seconds + loop(1)
    end
    return seconds / calls
  end
end

return timed
