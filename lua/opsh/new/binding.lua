-- What `opsh new` writes for a stock operator: a binding, and a C kernel if there is a starter.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local starters = require "opsh.new.starters"

local binding = {}

local QUICK_SWEEP = "{ largest = 8 } -- remove `largest` once your kernel is in place, to reach real sizes"

local GRADIENT = [[

kernel "%s" {
  name = "mine",
  run = function(t, attrs, n)
    %s
  end,
}
]]

---@param op opsh.Operator
---@return string Lua that shows the call to write, and runs the reference until it is written
local function stand_in(op)
  local arguments, lines = {}, { ("return ops.%s {"):format(op.name), '  kernel = "reference",' }
  for _, slot in ipairs(op.inputs) do
    table.insert(arguments, "t." .. slot.name)
    table.insert(lines, ("  %s = t.%s,"):format(slot.name, slot.name))
  end
  for _, slot in ipairs(op.outputs) do
    table.insert(arguments, "t." .. slot.name)
  end
  for _, attr in ipairs(op.attrs) do
    table.insert(lines, ("  %s = attrs.%s,"):format(attr.name, attr.name))
  end
  table.insert(lines, 1, ("-- Call your kernel here: c.%s(%s, ...)"):format(op.name, table.concat(arguments, ", ")))
  table.insert(lines, 2, "-- Until then the reference stands in for it.")
  return table.concat(lines, "\n    ") .. "\n    }"
end

---@param op opsh.Operator
---@param name string of the files
---@return table<string, string> words for the templates
---@return string? template of the C file
function binding.words(op, name)
  local starter, gradient = starters[op.name], registry.gradient(op)
  local words = fields.merge(starter and starter.words, { NAME = name, OPERATOR = op.name, CONTRACT = "" })
  words.DTYPE = fields.index_of(op.dtypes, "float32") and "float32" or op.dtypes[1]
  words.LOAD = (starter and "" or "-- ") .. ('local c = native.load "%s.c"'):format(name)
  for _, field in ipairs(starter and starter.contract or {}) do
    words.CONTRACT = ("%s\n  %s,"):format(words.CONTRACT, field)
  end
  words.RUN = starter and ("c.%s_f32(%s)"):format(op.name, starter.run) or stand_in(op)
  words.SWEEP, words.GRADIENT = starter and "{}" or QUICK_SWEEP, ""
  if gradient then
    local run = starter and ("c.%s_f32(%s)"):format(gradient.name, starter.run_gradient) or stand_in(gradient)
    words.GRADIENT = GRADIENT:format(gradient.name, run)
  end
  return words, starter and starter.template
end

return binding
