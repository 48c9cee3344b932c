-- More calls of a kernel that has gone wrong, to tell why: poison, state, a race, or one of its contract's freedoms.

local check = require "opsh.core.check"
local compare = require "opsh.verdict.compare"
local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local layouts = require "opsh.contract.layouts"
local place = require "opsh.contract.place"
local values = require "opsh.values"
local verdicts = require "opsh.verdict"

local diagnose = {}

local FIRST, AGAIN = layouts.FIRST, layouts.AGAIN
---A race may well give one result several times running.
local RACE_REPEATS = 8

---@param slots opsh.Slots
---@param a opsh.Attempt
---@param b opsh.Attempt
---@return string? the first output that differs, or "" if only one of them raised
function diagnose.difference(slots, a, b)
  if not (a.outputs and b.outputs) then
    return a.outputs ~= b.outputs and "" or nil
  end
  for _, name in ipairs(slots.output_names) do
    local output = a.outputs[name]
    if output and not rawequal(output, b.outputs[name]) and not compare.same_bits(output, b.outputs[name]) then
      return name
    end
  end
end

local difference = diagnose.difference

---The elements of an output that still hold their poison after a run.
---@param slots opsh.Slots
---@param name string
---@param poison integer
---@return opsh.Tensor[] a bool mask for each tensor in the slot
local function still_poisoned(slots, name, poison)
  local poisoned, masks = {}, {}
  local function remember(outputs)
    for i, leaf in ipairs(values.leaves(outputs[name])) do
      poisoned[i] = leaf:copy()
    end
  end
  local outputs = place.attempt(slots, { placement = "start", poison = poison, before = remember }).outputs
  for i, leaf in ipairs(outputs and values.leaves(outputs[name]) or {}) do
    local is_alike = poisoned[i] and values.describe(leaf) == values.describe(poisoned[i])
    masks[i] = is_alike and check.shares(leaf, poisoned[i], { rule = "bits" }):eq(0) or nil
  end
  return masks
end

---@param slots opsh.Slots
---@param name string
---@return opsh.Verdict?
local function find_unwritten(slots, name)
  local again = still_poisoned(slots, name, AGAIN.poison)
  for i, mask in ipairs(still_poisoned(slots, name, FIRST.poison)) do
    local unwritten = again[i] and mask:minimum(again[i])
    if unwritten and unwritten:any() then
      local pattern, counts = require "opsh.verdict.pattern", unwritten:to "int64"
      local first = values.shape_text(values.unravel(counts:shape(), counts:argmax()))
      local summary = "%s left %s unwritten: %d of %d elements, the first at %s"
      local verdict = verdicts.failed("unwritten", summary, slots.title, name, counts:sum(), counts:numel(), first)
      local where = pattern.describe(unwritten)
      verdict.lines[2], verdict.heat = where and "pattern: " .. where, pattern.heat(name, counts * 2.0)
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

---@param slots opsh.Slots
---@param name string
---@return opsh.Verdict
local function blame_poison(slots, name)
  local unwritten = name ~= "" and find_unwritten(slots, name)
  -- A read past a buffer's end sees poison too, and against the guard page it shows its slot and distance.
  local found = unwritten or place.attempt(slots, layouts.AT_END).failure
  if found then
    return found
  end
  local function run_cleared(poison)
    return place.attempt(slots, { placement = "start", poison = poison, before = clear })
  end
  if difference(slots, run_cleared(FIRST.poison), run_cleared(AGAIN.poison)) then
    local summary = "%s reads uninitialised memory: its result depends on what its stack, its heap blocks, its "
      .. "scratch or the bytes beside its buffers held"
    return verdicts.failed("uninitialised", summary, slots.title)
  end
  local summary = "%s reads %s before it is written: the result depends on what that uninitialised output held\n"
    .. "If it is meant to add to what is there, declare `accumulates` in its `buffers`."
  return verdicts.failed("uninitialised", summary, slots.title, name ~= "" and name or "an output")
end

---@param slots opsh.Slots
---@param attempt opsh.Attempt
---@return boolean whether its layout always gives its result
local function is_repeatable(slots, attempt)
  for _ = 1, RACE_REPEATS do
    if difference(slots, attempt, place.attempt(slots, attempt.layout, attempt.outputs)) then
      return false
    end
  end
  return true
end

---Given that identical calls differ: whether they agree on one of OpenMP's threads.
---@param slots opsh.Slots
---@return boolean
local function is_race(slots)
  return guard.threads() ~= nil and is_repeatable(slots, place.attempt(slots, fields.merge(FIRST, { threads = 1 })))
end

---@param slots opsh.Slots
---@param first opsh.Attempt
---@param later opsh.Attempt
---@param may_race? boolean
---@return opsh.Verdict
local function blame_history(slots, first, later, may_race)
  local name, why = difference(slots, first, later), "it keeps state between calls"
  if may_race then
    why = is_race(slots) and "its threads race, for on one thread they agree" or why .. ", or its threads race"
  end
  local verdict = verdicts.failed("state", "%s gave different results for identical calls: %s", slots.title, why)
  if name == "" then
    verdict.lines[2] = ("one call raised %s, the other nothing"):format(first.raised or later.raised)
  elseif name then
    local earlier = { value = first.outputs[name], tolerance = { rule = "bits" }, origin = "the first call" }
    local report = compare.value(name, later.outputs[name], earlier).lines or {}
    table.move(report, 1, #report, 2, verdict.lines)
  end
  return verdict
end

---Two calls that differed only in their poison gave different results.
---@param slots opsh.Slots
---@param first opsh.Attempt
---@param other opsh.Attempt
---@return opsh.Verdict
function diagnose.disagreement(slots, first, other)
  local third, fourth = place.attempt(slots, FIRST), place.attempt(slots, FIRST)
  local failure = third.failure or fourth.failure
  if failure then
    return failure
  elseif difference(slots, third, fourth) then
    return blame_history(slots, third, fourth, true)
  elseif difference(slots, first, third) then
    return blame_history(slots, first, third, guard.has_threads())
  end
  local again = place.attempt(slots, other.layout)
  if not difference(slots, first, again) or (difference(slots, other, again) and guard.has_threads()) then
    return blame_history(slots, first, other, true)
  end
  return blame_poison(slots, difference(slots, first, other) --[[@as string]])
end

---Drops each freedom without which the kernel is still wrong.
---@param slots opsh.Slots
---@param layout opsh.Layout
---@param is_wrong fun(attempt: opsh.Attempt): boolean
---@return opsh.Layout
local function reduce(slots, layout, is_wrong)
  for _, simpler in ipairs(layouts.simpler(layout)) do
    if is_wrong(place.attempt(slots, simpler)) then
      return reduce(slots, simpler, is_wrong)
    end
  end
  return layout
end

---What holds in every layout, and may be what the kernel got wrong.
---@param slots opsh.Slots
---@param attempt opsh.Attempt
---@param lines string[] added to
local function add_standing_terms(slots, attempt, lines)
  local from_zero = slots.call.initial and place.attempt(place.from_zero(slots), attempt.layout).outputs
  for _, name in ipairs(slots.output_names) do
    if slots.updates[name] then
      table.insert(lines, ("%s is the memory of %s"):format(name, slots.updates[name]))
    elseif from_zero and attempt.outputs and slots.call.initial[name] then
      local is_ignored = compare.same_bits(from_zero[name], attempt.outputs[name])
      local text = is_ignored and "it overwrites %s, to which it must add"
        or "%s started with values, to which it must add"
      table.insert(lines, text:format(name))
    end
  end
end

---The call has been right in a layout that leaves its threads alone.
---@param slots opsh.Slots
---@param attempt opsh.Attempt
---@return boolean
local function is_race_of_own_threads(slots, attempt)
  local may_race = attempt.layout.pauses and guard.has_threads() and slots.kernel.deterministic ~= false
  return may_race and not is_repeatable(slots, attempt) or false
end

---Adds to a failure what its layout has to do with it.
---@param slots opsh.Slots
---@param attempt opsh.Attempt
---@param verdict opsh.Verdict
---@param is_wrong fun(attempt: opsh.Attempt): boolean
function diagnose.layout(slots, attempt, verdict, is_wrong)
  local layout, lines = attempt.layout, assert(verdict.lines)
  if not layout then
    return
  elseif attempt.outputs and guard.threads() and not is_repeatable(slots, attempt) and is_race(slots) then
    table.insert(
      lines,
      ("its threads race: identical calls differ with %d OpenMP threads, and agree with one"):format(
        layout.threads or layouts.USUAL_THREADS
      )
    )
    return
  elseif attempt.outputs and is_race_of_own_threads(slots, attempt) then
    table.insert(lines, "its threads race: identical calls differ when the threads are made to overlap")
    return
  end
  local text = attempt.layout_text and layouts.describe(reduce(slots, layout, is_wrong))
  if text then
    table.insert(lines, "only " .. text)
  elseif attempt.failure then
    return
  elseif layout.placement == "start" or layout == layouts.ONLY or slots.kernel.deterministic == false then
    add_standing_terms(slots, attempt, lines)
  else
    verdict.category = "alignment"
    table.insert(lines, "It was right with page-aligned buffers, so it assumes alignment or depends on")
    table.insert(lines, "what lies beside them. If its callers promise alignment, declare `alignment = 64`.")
  end
end

return diagnose
