-- One run of a kernel in one layout: from a dense call to guarded memory, and back.

local buffers = require "opsh.op.buffers"
local check = require "opsh.core.check"
local endings = require "opsh.sandbox.ending"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local kernels = require "opsh.op.kernel"
local layouts = require "opsh.contract.layouts"
local process = require "opsh.core.process"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local place = {}

local NONE = {}

---A call as its kernel is given it, before it has a layout.
---@class opsh.Slots
---@field kernel opsh.Kernel
---@field call opsh.Call
---@field inputs opsh.Values in their own dtypes, or packed
---@field outputs opsh.Values as planned, opaque ones included
---@field initial opsh.Values of the outputs that accumulate
---@field updates table<string, string> by output, the input that it always is
---@field input_names string[]
---@field output_names string[]
---@field alignments table<string, integer> by slot
---@field overreads table<string, integer> likewise
---@field title string of the kernel, for messages

---@class opsh.Attempt
---@field outputs? opsh.Values dense
---@field saved? opsh.Values the opaque outputs
---@field raised? opsh.OpError
---@field failure? opsh.Verdict
---@field layout? opsh.Layout
---@field layout_text? string such as "only when dX is Out"

---@param declared opsh.Slot[]
---@param present opsh.Values
---@param others? opsh.Values may hold names that the operator does not know
---@return string[]
local function names_in_order(declared, present, others)
  local names = {}
  for _, slot in ipairs(declared) do
    if present[slot.name] then
      table.insert(names, slot.name)
    end
  end
  for _, name in ipairs(others and fields.sorted_keys(others) or NONE) do
    if not fields.index_of(names, name) then
      table.insert(names, name)
    end
  end
  return names
end

---@param like opsh.Tensor
---@return opsh.Tensor
local function zeros_like(like)
  return values.with_lod_of(tensors.zeros(like:shape(), like:dtype()), like)
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param saved? opsh.Values what the forward kernel left for this, its gradient
---@return opsh.Slots
function place.slots(kernel, call, saved)
  local inputs, outputs = fields.merge(call.inputs, call.packed), fields.merge(call.outputs, call.opaque)
  local slots = { kernel = kernel, call = call, outputs = outputs, initial = {}, updates = {} }
  for name, buffer in pairs(kernel.buffers or NONE) do
    if inputs[name] and buffer.dtype then
      inputs[name] = require("opsh.contract.storage").convert(inputs[name], buffer.dtype)
    elseif outputs[name] and buffer.accumulates then
      slots.initial[name] = call.initial and call.initial[name] or zeros_like(outputs[name])
    elseif outputs[name] and inputs[buffer.updates] then
      slots.updates[name] = buffer.updates
    end
  end
  slots.inputs = fields.merge(inputs, saved)
  slots.input_names = names_in_order(call.op.inputs, slots.inputs, saved)
  slots.output_names = names_in_order(call.op.outputs, outputs, call.opaque)
  slots.title, slots.alignments, slots.overreads = kernels.title(kernel, call), {}, {}
  for name in pairs(kernel.buffers or NONE) do
    slots.alignments[name], slots.overreads[name] = place.needs(kernel, name)
  end
  return slots
end

---@param slots opsh.Slots
---@return opsh.Slots in which accumulating outputs start from zero
function place.from_zero(slots)
  return fields.merge(slots, { initial = values.map_all(slots.initial, zeros_like) })
end

---What a buffer needs in order to serve as these slots.
---@param kernel opsh.Kernel
---@param ... string?
---@return integer alignment
---@return integer overread
function place.needs(kernel, ...)
  local alignment, overread = 1, 0
  for _, name in ipairs { ... } do
    local buffer = buffers.of(kernel, name)
    local natural = buffer.format and require("opsh.contract.storage").block_alignment(buffer.format) or 1
    alignment = math.max(alignment, natural, buffer.alignment or kernel.alignment or 1)
    overread = math.max(overread, buffer.overread or 0)
  end
  return alignment, overread
end

---@param memory opsh.Tensor dense
---@param like opsh.Tensor with as many elements
---@return opsh.Tensor the same memory in that shape, with that LoD
function place.viewed_as(memory, like)
  return values.with_lod_of(memory:reshape(like:shape()), like)
end

---@param name string
---@param memory opsh.Tensor
---@param strides? integer[]
---@param like opsh.Tensor
---@return any
local function present(name, memory, strides, like)
  return strides and require("opsh.contract.strided").new(name, memory, strides, like) or memory
end

---@param slots opsh.Slots
---@param layout opsh.Layout
---@param name string
---@param put function guard.input or guard.output
---@param value any
---@param flag? boolean for `put`
---@return any
local function place_slot(slots, layout, name, put, value, flag)
  local strides, alignment, overread =
    layout.strides and layout.strides[name], slots.alignments[name], slots.overreads[name]
  if tensors.is_tensor(value) then
    local memory = put(name, value, flag, alignment, overread, strides)
    return strides and present(name, memory, strides, value) or memory
  end
  return values.map(value, function(leaf, index)
    return put(("%s[%d]"):format(name, index), leaf, flag, alignment, overread)
  end)
end

---@param slots opsh.Slots
---@param layout opsh.Layout
---@param output string
---@param input string
---@return any output
---@return any input
local function place_shared(slots, layout, output, input)
  local strides, given, planned = layout.strides and layout.strides[output], slots.inputs[input], slots.outputs[output]
  local alignment, overread = place.needs(slots.kernel, output, input)
  local memory = guard.output(output, given, true, alignment, overread, strides)
  local written = strides and present(output, memory, strides, planned) or place.viewed_as(memory, planned)
  return written, present(input, memory, strides, given)
end

---@param shared table<string, string> by output, the input whose memory it is
---@param name string of an input
---@return boolean
local function is_among(shared, name)
  for _, input in pairs(shared) do
    if input == name then
      return true
    end
  end
  return false
end

---@param outputs opsh.Values
---@param slots opsh.Slots
---@param shared table<string, string>
---@return opsh.Values those that start with no values
local function poisoned_among(outputs, slots, shared)
  local poisoned = {}
  for name, output in pairs(outputs) do
    if not (shared[name] or slots.initial[name]) then
      poisoned[name] = output
    end
  end
  return poisoned
end

---@param slots opsh.Slots
---@param layout opsh.Layout
---@return opsh.Values inputs
---@return opsh.Values outputs
local function place_all(slots, layout)
  local inputs, outputs = {}, {}
  local shared = layout.aliases and fields.merge(slots.updates, layout.aliases) or slots.updates
  for i = 1, #slots.input_names do
    local name = slots.input_names[i]
    if not (next(shared) and is_among(shared, name)) then
      inputs[name] = place_slot(slots, layout, name, guard.input, slots.inputs[name], layout.protects)
    end
  end
  for i = 1, #slots.output_names do
    local name = slots.output_names[i]
    local initial = slots.initial[name]
    if shared[name] then
      outputs[name], inputs[shared[name]] = place_shared(slots, layout, name, shared[name])
    else
      outputs[name] = place_slot(slots, layout, name, guard.output, initial or slots.outputs[name], initial ~= nil)
    end
  end
  if layout.before then
    layout.before(poisoned_among(outputs, slots, shared))
  end
  return inputs, outputs
end

---@param leaf opsh.Tensor
---@return opsh.Tensor
local function copy_of(leaf)
  return leaf:copy()
end

---@param slots opsh.Slots
---@param layout opsh.Layout
---@param known? opsh.Values
---@return opsh.Values
local function run_placed(slots, layout, known)
  local results = kernels.run(slots.kernel, slots.call, place_all(slots, layout))
  for name, result in pairs(results) do
    local earlier = known and known[name]
    local is_known = tensors.is_tensor(earlier) and tensors.is_tensor(result) and check.same_bits(earlier, result)
    results[name] = is_known and earlier or values.map(result, copy_of)
  end
  return results
end

---@param raised any
---@return any
local function keep_or_locate(raised)
  return errors.is(raised) and raised or source.locate(raised)
end

---Inside another guarded call, buffers that need placing join that call's.
---@param slots opsh.Slots
---@return opsh.Values
local function run_unplaced(slots)
  local kernel, call = slots.kernel, slots.call
  if kernel.buffers and guard.is_open() then
    return run_placed(slots, layouts.ONLY)
  end
  return kernels.run(kernel, call, slots.inputs, kernel.run and slots.outputs)
end

---@param slots opsh.Slots
---@param layout opsh.Layout
---@param known? opsh.Values
---@return boolean ok
---@return any result
---@return string? damage
local function run_guarded(slots, layout, known)
  local threads = slots.kernel.run and layout ~= layouts.ONLY and guard.threads(layout.threads or layouts.USUAL_THREADS)
  guard.begin(layout.placement, layout.poison, slots.kernel.alignment, layout.misaligned, layout.pauses)
  local ok, result = xpcall(run_placed, keep_or_locate, slots, layout, known)
  local damage = guard.finish()
  if threads then
    guard.threads(threads)
  end
  return ok, result, damage
end

---@param slots opsh.Slots
---@param results opsh.Values
---@return opsh.Attempt
local function sort_results(slots, results)
  local saved = slots.call.opaque and {}
  for name in pairs(slots.call.opaque or NONE) do
    saved[name], results[name] = results[name], nil
  end
  return { outputs = results, saved = saved }
end

---@param slots opsh.Slots
---@param layout? opsh.Layout nil to run on the call's own tensors
---@param known? opsh.Values an earlier attempt's outputs, which are not copied again
---@return opsh.Attempt
function place.attempt(slots, layout, known)
  local kernel, title = slots.kernel, slots.title
  local text = layout and layouts.describe(layout)
  local is_unaligned = layout and layout ~= layouts.ONLY and layout.placement ~= "start"
  local outer, is_renewed = process.doing(title .. (text and "\n" .. text or is_unaligned and endings.UNALIGNED or ""))
  local ok, result, damage
  if layout then
    ok, result, damage = run_guarded(slots, layout, known)
  else
    ok, result = xpcall(run_unplaced, keep_or_locate, slots)
  end
  process.doing(outer, is_renewed)
  damage = damage or kernel.run and endings.is_sanitizer_report(process.output()) and "was reported by a sanitizer"
  local attempt
  if damage then
    attempt = { failure = verdicts.failed("access", "%s %s", title, damage) }
  elseif errors.is(result) then
    result.op = result.op or slots.call.op.name
    attempt = { raised = result }
  else
    attempt = ok and sort_results(slots, result) or { failure = verdicts.failed("error", "%s", tostring(result)) }
  end
  attempt.layout, attempt.layout_text = layout, text and "only " .. text
  return attempt
end

return place
