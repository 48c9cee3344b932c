-- Runs a kernel in guarded buffers, in several layouts, and finds the faults that need no expected values.

local check = require "opsh.core.check"
local compare = require "opsh.verdict.compare"
local endings = require "opsh.sandbox.ending"
local errors = require "opsh.op.errors"
local guard = require "opsh.core.guard"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local source = require "opsh.source"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local guarded = {}

---@class opsh.Layout
---@field placement "start"|"end"|"askew"
---@field poison integer
---@field askew? integer
---@field protects? boolean inputs are write-protected
---@field before? fun(outputs: opsh.Values) sees the outputs before the kernel does

-- As floats the poisons are NaN, small, huge and hugely negative, so that no way of reading one goes unseen.
local FIRST = { placement = "start", poison = 0xff }
local AGAIN = { placement = "start", poison = 0x3c, protects = true }
local AT_END = { placement = "end", poison = 0x7b }
local ASKEW = { placement = "askew", poison = 0xfb }
local ONLY = { placement = "end", poison = 0xff }

---Up to this many elements, a call is cheap enough to try each buffer askew by itself.
local CHEAP_ELEMENTS = 4096

---@class opsh.Attempt
---@field outputs? opsh.Values
---@field raised? opsh.OpError
---@field failure? opsh.Verdict

---@param slots opsh.Slot[]
---@param given opsh.Values
---@param place function guard.input or guard.output
---@param protects? boolean
---@return opsh.Values
local function place_all(slots, given, place, protects)
  local placed = {}
  for _, slot in ipairs(slots) do
    placed[slot.name] = given[slot.name]
      and values.map(given[slot.name], function(leaf, index)
        return place(index and ("%s[%d]"):format(slot.name, index) or slot.name, leaf, protects)
      end)
  end
  return placed
end

---@param raised any
---@return any
local function keep_or_locate(raised)
  return errors.is(raised) and raised or source.locate(raised)
end

---@param leaf opsh.Tensor
---@return opsh.Tensor
local function copy(leaf)
  return leaf:copy()
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param layout opsh.Layout
---@return opsh.Values
local function run_placed(kernel, call, layout)
  local inputs = place_all(call.op.inputs, call.inputs, guard.input, layout.protects)
  local outputs = place_all(call.op.outputs, call.outputs, guard.output)
  if layout.before then
    layout.before(outputs)
  end
  return values.map_all(kernels.run(kernel, call, inputs, outputs), copy)
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param layout? opsh.Layout nil to run on the call's own tensors
---@return opsh.Attempt
local function attempt(kernel, call, layout)
  local is_unaligned = layout and layout ~= ONLY and layout.placement ~= "start"
  local outer, was_patient = process.doing(kernels.title(kernel, call) .. (is_unaligned and endings.UNALIGNED or ""))
  local ok, result, damage
  if layout then
    guard.begin(layout.placement, layout.poison, kernel.alignment, layout.askew)
    ok, result = xpcall(run_placed, keep_or_locate, kernel, call, layout)
    damage = guard.finish()
  else
    ok, result = xpcall(kernels.run, keep_or_locate, kernel, call, call.inputs, kernel.run and call.outputs)
  end
  process.doing(outer, was_patient)
  damage = damage or kernel.run and endings.is_sanitizer_report(process.output()) and "was reported by a sanitizer"
  if damage then
    return { failure = verdicts.failed("access", "%s %s", kernels.title(kernel, call), damage) }
  elseif errors.is(result) then
    result.op = result.op or call.op.name
    return { raised = result }
  end
  return ok and { outputs = result } or { failure = verdicts.failed("error", "%s", tostring(result)) }
end

---Runs the kernel once, guarded unless it is built in or another guarded call is in progress.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Attempt
function guarded.once(kernel, call)
  return attempt(kernel, call, kernel.run and not guard.is_open() and ONLY or nil)
end

---@param call opsh.Call
---@param a opsh.Attempt
---@param b opsh.Attempt
---@return string? the first output that differs, or "" if only one of them raised
local function difference(call, a, b)
  if not (a.outputs and b.outputs) then
    return a.outputs ~= b.outputs and "" or nil
  end
  for _, slot in ipairs(call.op.outputs) do
    if a.outputs[slot.name] and not compare.same_bits(a.outputs[slot.name], b.outputs[slot.name]) then
      return slot.name
    end
  end
end

---The elements of an output that still hold their poison after a run.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param slot string
---@param poison integer
---@return opsh.Tensor[] a bool mask for each tensor in the slot
local function still_poisoned(kernel, call, slot, poison)
  local poisoned, masks = {}, {}
  local function remember(outputs)
    poisoned = values.leaves(values.map(outputs[slot], copy))
  end
  local outputs = attempt(kernel, call, { placement = "start", poison = poison, before = remember }).outputs
  for i, leaf in ipairs(outputs and values.leaves(outputs[slot]) or {}) do
    local is_alike = poisoned[i] and values.describe(leaf) == values.describe(poisoned[i])
    masks[i] = is_alike and check.shares(leaf, poisoned[i], { rule = "bits" }):eq(0) or nil
  end
  return masks
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param slot string
---@return opsh.Verdict?
local function find_unwritten(kernel, call, slot)
  local again = still_poisoned(kernel, call, slot, AGAIN.poison)
  for i, mask in ipairs(still_poisoned(kernel, call, slot, FIRST.poison)) do
    local unwritten = again[i] and mask:minimum(again[i])
    if unwritten and unwritten:any() then
      local pattern, counts = require "opsh.verdict.pattern", unwritten:to "int64"
      local first = values.shape_text(values.unravel(counts:shape(), counts:argmax()))
      local summary = "%s left %s unwritten: %d of %d elements, the first at %s"
      local verdict =
        verdicts.failed("unwritten", summary, kernels.title(kernel, call), slot, counts:sum(), counts:numel(), first)
      local where = pattern.describe(unwritten)
      verdict.lines[2], verdict.heat = where and "pattern: " .. where, pattern.heat(slot, counts * 2.0)
      return verdict
    end
  end
end

---@param outputs opsh.Values
local function clear(outputs)
  values.map_all(outputs, function(leaf)
    return leaf:assign(0)
  end)
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param slot string
---@return opsh.Verdict
local function blame_poison(kernel, call, slot)
  local unwritten = slot ~= "" and find_unwritten(kernel, call, slot)
  -- A read past a buffer's end sees poison too, and against the guard page it shows its slot and distance.
  local found = unwritten or attempt(kernel, call, AT_END).failure
  if found then
    return found
  end
  local cleared = attempt(kernel, call, { placement = "start", poison = FIRST.poison, before = clear })
  if
    difference(call, cleared, attempt(kernel, call, { placement = "start", poison = AGAIN.poison, before = clear }))
  then
    local summary = "%s reads uninitialised memory: its result depends on what its stack, its heap blocks or the "
      .. "bytes beside its buffers held"
    return verdicts.failed("uninitialised", summary, kernels.title(kernel, call))
  end
  local summary = "%s reads %s before it is written: the result depends on what that uninitialised output held"
  return verdicts.failed("uninitialised", summary, kernels.title(kernel, call), slot ~= "" and slot or "an output")
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param first opsh.Attempt
---@param later opsh.Attempt
---@param why string
---@return opsh.Verdict
local function blame_history(kernel, call, first, later, why)
  local slot = difference(call, first, later)
  local verdict =
    verdicts.failed("state", "%s gave different results for identical calls: %s", kernels.title(kernel, call), why)
  if slot == "" then
    verdict.lines[2] = ("one call raised %s, the other nothing"):format(first.raised or later.raised)
  elseif slot then
    local earlier = { value = first.outputs[slot], tolerance = { rule = "bits" }, origin = "the first call" }
    local report = compare.value(slot, later.outputs[slot], earlier).lines or {}
    table.move(report, 1, #report, 2, verdict.lines)
  end
  return verdict
end

---Two calls that differed only in their poison gave different results. More calls tell why.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param first opsh.Attempt
---@param other opsh.Attempt
---@param layout opsh.Layout the other's
---@return opsh.Verdict
local function diagnose(kernel, call, first, other, layout)
  local third, fourth = attempt(kernel, call, FIRST), attempt(kernel, call, FIRST)
  local failure = third.failure or fourth.failure
  if failure then
    return failure
  elseif difference(call, third, fourth) then
    return blame_history(kernel, call, third, fourth, "it keeps state between calls, or its threads race")
  elseif difference(call, first, third) then
    return blame_history(kernel, call, first, third, "it keeps state between calls")
  elseif not difference(call, first, attempt(kernel, call, layout)) then
    return blame_history(kernel, call, first, other, "it keeps state between calls, or its threads race")
  end
  return blame_poison(kernel, call, difference(call, first, other) --[[@as string]])
end

---@param call opsh.Call
---@param is_brief? boolean
---@return opsh.Layout[]
local function later_layouts(call, is_brief)
  if is_brief then
    return { AT_END }
  end
  local layouts = { AGAIN, AT_END, ASKEW }
  if values.count_elements(call.inputs) + values.count_elements(call.outputs) <= CHEAP_ELEMENTS then
    for _, slots in ipairs { call.inputs, call.outputs } do
      for _ in pairs(slots) do
        layouts[#layouts + 1] = { placement = "askew", poison = ASKEW.poison, askew = #layouts - 3 }
      end
    end
    -- The next call then starts at the same addresses, with other values.
    layouts[#layouts + 1] = FIRST
  end
  return layouts
end

---Runs the kernel in every layout. A sound kernel may round differently at another alignment, so there can be
---several results, and each must be judged.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param is_brief? boolean two layouts only, for a call that takes long
---@return opsh.Attempt[]? distinct the first with page-aligned buffers
---@return opsh.Verdict? failure
function guarded.run(kernel, call, is_brief)
  local is_plain = not kernel.run and (kernel.name == "reference" or not call.dtype)
  local first = attempt(kernel, call, not is_plain and FIRST or nil)
  if first.failure or is_plain then
    return not first.failure and { first } or nil, first.failure
  end
  local distinct, printed = { first }, process.output_size()
  for _, layout in ipairs(later_layouts(call, is_brief)) do
    local other = attempt(kernel, call, layout)
    local failure = other.failure
    if not failure and difference(call, first, other) then
      if is_brief then
        return guarded.run(kernel, call)
      elseif layout.placement == "start" and kernel.deterministic ~= false then
        failure = diagnose(kernel, call, first, other, layout)
      end
      distinct[#distinct + 1] = other
    end
    if failure then
      return nil, failure
    end
    process.rewind_output(printed)
  end
  return distinct
end

return guarded
