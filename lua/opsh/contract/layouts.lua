-- The layouts in which a call is tried. They are a function of the call alone, so a failure shrinks and replays
-- with its layout.
--
-- Every kernel meets the plain layouts, which move and poison its buffers. A contract adds freedoms: a buffer's
-- strides, an output in an input's memory, a number of threads. A cheap call tries each way of using each freedom
-- alone, and then together; a dearer one draws a few. Those of a brief run are always among them.

local fields = require "opsh.fields"
local guard = require "opsh.core.guard"
local values = require "opsh.values"

local layouts = {}

---@class opsh.Layout
---@field placement "start"|"end"|"misaligned"
---@field poison integer
---@field misaligned? integer the one buffer that is
---@field protects? boolean inputs are write-protected
---@field pauses? boolean the kernel's threads, if it has any, are made to overlap; see src/native/threads.h
---@field aliases? table<string, string> by output, the input whose memory it is
---@field strides? table<string, integer[]> by slot; an output's serve the input in its memory too
---@field threads? integer OpenMP's
---@field text? string its description, once that is known
---@field before? fun(outputs: opsh.Values) sees the poisoned outputs before the kernel does

-- As floats the poisons are NaN, small, huge and hugely negative, so that no way of reading one goes unseen.
layouts.FIRST = { placement = "start", poison = 0xff }
layouts.AGAIN = { placement = "start", poison = 0x3c, protects = true }
layouts.AT_END = { placement = "end", poison = 0x7b, pauses = true }
layouts.MISALIGNED = { placement = "misaligned", poison = 0xfb }
layouts.ONLY = { placement = "end", poison = 0xff }

---Identical calls must agree with this many threads, on any machine: two partial sums add up alike in either order.
layouts.USUAL_THREADS = 2
local THREADS_OVER_CORES = 5
---Up to so many elements, a call misaligns each buffer by itself; and each way of using each freedom.
local CHEAP_ELEMENTS, SYSTEMATIC_ELEMENTS = 4096, 1 << 15

---@param map? table<string, any>
---@return string[]
local function names_in(map)
  local names = {}
  for name in pairs(map or names) do
    table.insert(names, name)
  end
  table.sort(names)
  return names
end

---@param layout opsh.Layout
---@return opsh.Layout[] it without each of its freedoms in turn
function layouts.simpler(layout)
  local found = {}
  local function add(field, rest)
    local without = fields.merge(layout)
    without[field], without.text = rest, nil
    table.insert(found, without)
  end
  for _, field in ipairs { "aliases", "strides" } do
    for _, name in ipairs(names_in(layout[field])) do
      local rest = fields.merge(layout[field])
      rest[name] = nil
      add(field, rest)
    end
  end
  if layout.threads then
    add "threads"
  end
  return found
end

---@param layout opsh.Layout
---@return string? such as "when dX is Out"; nil for a plain layout
function layouts.describe(layout)
  if layout.text or not (layout.aliases or layout.strides or layout.threads) then
    return layout.text
  end
  local texts = {}
  for _, name in ipairs(names_in(layout.aliases)) do
    table.insert(texts, ("%s is %s"):format(name, layout.aliases[name]))
  end
  for _, name in ipairs(names_in(layout.strides)) do
    table.insert(texts, ("%s has strides %s"):format(name, values.shape_text(layout.strides[name])))
  end
  if layout.threads then
    table.insert(texts, ("it has %d OpenMP thread%s"):format(layout.threads, layout.threads == 1 and "" or "s"))
  end
  return texts[1] and "when " .. table.concat(texts, " and ")
end

---@param list opsh.Layout[] added to
---@param slots opsh.Slots
---@param is_cheap boolean
local function add_plain(list, slots, is_cheap)
  table.move({ layouts.AGAIN, layouts.AT_END, layouts.MISALIGNED }, 1, 3, #list + 1, list)
  for number = 0, is_cheap and #slots.input_names + #slots.output_names - 1 or -1 do
    table.insert(list, { placement = "misaligned", poison = layouts.MISALIGNED.poison, misaligned = number })
  end
end

---@param list opsh.Layout[] added to
---@param is_brief? boolean
local function add_threads(list, is_brief)
  local cores = guard.threads()
  local many = cores and cores + THREADS_OVER_CORES
  for _, count in ipairs(not cores and {} or is_brief and { many } or { 1, 3, 4, many }) do
    table.insert(list, fields.merge(layouts.ONLY, { threads = count }))
  end
end

---@param list opsh.Layout[] added to
---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@param effort string see contract/freedoms.lua
---@return opsh.Layout[] list
local function add_free(list, kernel, slots, effort)
  local seen = {}
  for _, layout in ipairs(kernel.buffers and require("opsh.contract.freedoms").layouts(kernel, slots, effort) or {}) do
    layout.text = layouts.describe(layout)
    local key = layout.text and layout.text .. layout.poison
    if key and not seen[key] then
      seen[key] = true
      table.insert(list, layout)
    end
  end
  return list
end

---The layouts that follow FIRST.
---@param kernel opsh.Kernel
---@param slots opsh.Slots
---@param is_brief? boolean
---@return opsh.Layout[]
function layouts.later(kernel, slots, is_brief)
  if slots.call.variation or slots.call.origin and slots.call.origin.variation then
    return add_free({}, kernel, slots, "repeats")
  end
  local list = { is_brief and layouts.AT_END or nil }
  local elements = values.count_elements(slots.inputs) + values.count_elements(slots.outputs)
  local is_cheap = not is_brief and elements <= CHEAP_ELEMENTS
  if not is_brief then
    add_plain(list, slots, is_cheap)
  end
  add_free(list, kernel, slots, is_brief and "brief" or elements <= SYSTEMATIC_ELEMENTS and "all" or "some")
  if kernel.run then
    add_threads(list, is_brief)
  end
  -- The next call then starts at the same addresses, with other values.
  if is_cheap then
    table.insert(list, layouts.FIRST)
  end
  return list
end

return layouts
