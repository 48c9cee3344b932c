-- A kernel's declarations of precision: `compute`, `accumulator`, `rounds` and `tolerance`.

local fields = require "opsh.fields"
local source = require "opsh.source"
local values = require "opsh.values"

local precision = {}

local ARITHMETIC_DTYPES = { "float16", "bfloat16", "float32", "float64" }

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param name any
---@param target any
local function check_rounding(op, kernel, name, target)
  fields.check_word(name, fields.names(op.inputs), "input")
  local slot = op.inputs[fields.index_of(fields.names(op.inputs), name)]
  local dtype = values.DTYPES[target]
  if slot.dtype and values.DTYPES[slot.dtype].kind ~= "float" then
    source.raise(nil, "kernel %s: `rounds` names %s, which holds %s", kernel.name, name, slot.dtype)
  elseif dtype and dtype.kind ~= "float" then
    source.raise(nil, "kernel %s: `rounds` takes a floating dtype or a format, got %s", kernel.name, target)
  elseif not dtype and not require("opsh.blocks").find(target).round then
    source.raise(nil, "kernel %s: format %s has no `round`, so `rounds` cannot name it", kernel.name, target)
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel changed in place
function precision.read(op, kernel)
  for _, field in ipairs { "compute", "accumulator" } do
    if kernel[field] then
      fields.check_word(kernel[field], ARITHMETIC_DTYPES, ("dtype for `%s`:"):format(field))
    end
  end
  for name, target in pairs(kernel.rounds or {}) do
    check_rounding(op, kernel, name, target)
  end
  kernel.tolerance = kernel.tolerance and require("opsh.tolerance").read(kernel.tolerance, fields.names(op.outputs))
end

return precision
