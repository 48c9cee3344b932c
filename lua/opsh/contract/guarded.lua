-- Runs a kernel in guarded buffers, in all the layouts of its contract, and finds the faults that need no expected
-- values.

local buffers = require "opsh.op.buffers"
local diagnose = require "opsh.contract.diagnose"
local guard = require "opsh.core.guard"
local layouts = require "opsh.contract.layouts"
local place = require "opsh.contract.place"
local process = require "opsh.core.process"
local verdicts = require "opsh.verdict"

local guarded = {}

---By forward call: what its kernel saved, which one run serves for all calls of the gradient.
---@type table<opsh.Call, opsh.Values>
local saved_by_call = setmetatable({}, { __mode = "k" })

---@param forward opsh.Kernel
---@param op opsh.Operator
---@param call opsh.Call of the gradient
---@return opsh.Call?
local function replan_forward(forward, op, call)
  local inputs = {}
  for _, slot in ipairs(op.inputs) do
    inputs[slot.name] = call.inputs[slot.name]
  end
  local ok, origin = pcall(require("opsh.contract.adapt").plan_from_zero, forward, op, inputs, call.attrs)
  return ok and origin or nil
end

---A gradient kernel is given what its own forward kernel wrote to opaque slots.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Slots? slots
---@return opsh.Verdict? failure
function guarded.slots(kernel, call)
  local op, forward = buffers.forward_of(call.op, kernel)
  local opaque = forward and forward.buffers and buffers.opaque_slots(forward)[1]
  if not (op and forward and opaque) then
    return place.slots(kernel, call)
  end
  local origin = call.origin or replan_forward(forward, op, call)
  if not origin then
    local summary = "%s is opaque, so it must come from kernel '%s' of %s, which cannot run on these inputs"
    return nil, verdicts.failed("error", summary, opaque, forward.name, op.name)
  elseif not saved_by_call[origin] then
    local attempt = guarded.once(forward, origin)
    if not attempt.saved then
      return nil, attempt.failure or verdicts.failed("refused", "the kernel refused valid input: %s", attempt.raised)
    end
    saved_by_call[origin] = attempt.saved
  end
  return place.slots(kernel, call, saved_by_call[origin])
end

---Runs the kernel once, guarded unless it is built in or another guarded call is in progress.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Attempt
function guarded.once(kernel, call)
  local slots, failure = guarded.slots(kernel, call)
  return slots and place.attempt(slots, kernel.run and not guard.is_open() and layouts.ONLY or nil)
    or { failure = failure }
end

---Adds to the verdict on a wrong attempt the fewest freedoms of its layout that still show the fault.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param attempt opsh.Attempt
---@param verdict opsh.Verdict
---@param is_wrong? fun(attempt: opsh.Attempt): boolean by default, whether it gives the same result
---@return opsh.Verdict
function guarded.explain(kernel, call, attempt, verdict, is_wrong)
  local slots, printed = assert(guarded.slots(kernel, call)), process.output_size()
  diagnose.layout(slots, attempt, verdict, function(other)
    if other.failure or attempt.failure then
      return other.failure ~= nil and attempt.failure ~= nil
    end
    return is_wrong and is_wrong(other) or not diagnose.difference(slots, attempt, other)
  end)
  process.rewind_output(printed)
  return verdict
end

---@param slots opsh.Slots
---@param distinct opsh.Attempt[]
---@param attempt opsh.Attempt
---@return boolean
local function is_new(slots, distinct, attempt)
  for _, earlier in ipairs(distinct) do
    if not diagnose.difference(slots, earlier, attempt) then
      return false
    end
  end
  return true
end

---A result may round differently in another layout, but not for another poison alone.
---@param slots opsh.Slots
---@param first opsh.Attempt
---@param other opsh.Attempt has another result
---@param is_brief? boolean
---@return opsh.Verdict?
local function find_inconsistency(slots, first, other, is_brief)
  if slots.kernel.deterministic == false or other.layout_text then
    return nil
  end
  other = is_brief and place.attempt(slots, layouts.AGAIN, first.outputs) or other
  local differs = other.layout.placement == "start" and diagnose.difference(slots, first, other)
  return other.failure or differs and diagnose.disagreement(slots, first, other) or nil
end

---Runs the kernel in every layout. A sound kernel may round differently in each, so there can be several results,
---and each must be judged.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param is_brief? boolean few layouts, for a call that takes long
---@return opsh.Attempt[]? distinct the first with dense, separate, page-aligned buffers
---@return opsh.Verdict? failure
function guarded.run(kernel, call, is_brief)
  local slots, failure = guarded.slots(kernel, call)
  if not slots then
    return nil, failure
  end
  local is_plain = not kernel.run and (kernel.name == "reference" or not call.dtype)
  local first = place.attempt(slots, not is_plain and layouts.FIRST or nil)
  if first.failure or is_plain then
    return not first.failure and { first } or nil, first.failure
  end
  local distinct, printed = { first }, process.output_size()
  for _, layout in ipairs(layouts.later(kernel, slots, is_brief)) do
    local other = place.attempt(slots, layout, first.outputs)
    if other.failure then
      return nil, guarded.explain(kernel, call, other, other.failure)
    elseif diagnose.difference(slots, first, other) then
      failure = find_inconsistency(slots, first, other, is_brief)
      if failure then
        return nil, failure
      elseif is_new(slots, distinct, other) then
        table.insert(distinct, other)
      end
    end
    process.rewind_output(printed)
  end
  return distinct
end

return guarded
