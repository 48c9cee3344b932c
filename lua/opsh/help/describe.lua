-- An operator's descriptor in words, for `help` and for the manual.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local show = require "opsh.repl.show"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local describe = {}

---@alias opsh.Described { name: string, text: string }

---@param help? string
---@param notes string[]
---@return string
local function with_notes(help, notes)
  -- Descriptors give phrases or sentences; a table wants phrases.
  help = help and help:gsub("%.$", ""):gsub("^%u%l+%f[%W]", string.lower)
  local listed = table.concat(notes, ", ")
  return help and listed ~= "" and ("%s (%s)"):format(help, listed) or help or listed
end

---@param op opsh.Operator
---@param slots opsh.Slot[] its inputs or its outputs
---@return opsh.Described[]
function describe.slots(op, slots)
  local rows, patterns = {}, op.rules and op.rules.shapes or {}
  for i, slot in ipairs(slots) do
    local notes = { patterns[slot.name] and values.shape_text(patterns[slot.name]) or nil }
    notes[#notes + 1] = slot.dtype
    notes[#notes + 1] = slot.optional and "optional" or nil
    notes[#notes + 1] = slot.takes_number and "may be a number" or nil
    notes[#notes + 1] = slot.lod and "with the LoD of " .. slot.lod
    rows[i] = { name = slot.name, text = with_notes(slot.help, notes) }
  end
  return rows
end

---@param attrs opsh.Attr[]
---@return opsh.Described[]
function describe.attrs(attrs)
  local rows = {}
  for i, attr in ipairs(attrs) do
    local default = attr.default == nil and "required" or "default " .. show.literal(attr.default)
    rows[i] = { name = attr.name, text = with_notes(attr.help, { attr.type, default }) }
  end
  return rows
end

---@param op opsh.Operator
---@return string
function describe.dtypes(op)
  local dtypes = #op.dtypes == #tensors.dtypes and "every dtype"
    or op.dtypes == require("opsh.stock.common").FLOATS and "every floating dtype"
    or op.dtypes == require("opsh.stock.common").NUMBERS and "uint8, int8, int16, int32, int64 and every floating dtype"
    or table.concat(op.dtypes, ", ")
  return dtypes .. (op.arrays and ", and tensor arrays" or "")
end

---@param op opsh.Operator
---@return opsh.Described[] by kind
function describe.errors(op)
  local rows = {}
  for line in (op.errors or ""):gmatch "[^\n]+" do
    local kind, text = line:match "^(%u%l+%u%a+): (.*)"
    rows[#rows + 1] = { name = kind or "InvalidArgument", text = (text or line):gsub("%.$", "") }
  end
  return rows
end

---Such as "Out = ops.reverse(X, { axis = ... })".
---@param op opsh.Operator
---@return string
function describe.call(op)
  local arguments, attrs = fields.names(op.inputs), fields.names(op.attrs)
  arguments[#arguments + 1] = attrs[1] and ("{ %s = ... }"):format(table.concat(attrs, " = ..., "))
  return ("%s = ops.%s(%s)"):format(
    table.concat(fields.names(op.outputs), ", "),
    op.name,
    table.concat(arguments, ", ")
  )
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return string
function describe.kernel(op, kernel)
  if not kernel.place then
    return kernel.name == "reference" and "plain; the others are judged by it" or "vectorised and threaded; the default"
  end
  local notes = { table.concat(kernel.dtypes or op.dtypes, ", ") }
  notes[#notes + 1] = kernel.alignment and ("alignment %d"):format(kernel.alignment)
  notes[#notes + 1] = kernel.accumulator and "accumulates in " .. kernel.accumulator
  notes[#notes + 1] = kernel.arrays and "takes tensor arrays" or nil
  notes[#notes + 1] = kernel.supports and "`supports` limits its inputs"
  notes[#notes + 1] = kernel.deterministic == false and "not deterministic" or nil
  notes[#notes + 1] = registry.gradient_kernel(op, kernel) and "has a gradient"
  notes[#notes + 1] = ("declared at %s:%d"):format(kernel.place.file, kernel.place.line)
  return table.concat(notes, "; ")
end

---@param text string
---@param width integer
---@return string[] lines
function describe.wrap(text, width)
  local words = {}
  for word in text:gmatch "%S+" do
    words[#words + 1] = word
  end
  return show.fill(words, width, " ")
end

return describe
