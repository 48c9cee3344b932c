-- What the families of stock operators share. In a shape rule any size may be -1, unknown.

local errors = require "opsh.op.errors"
local values = require "opsh.values"

local common = {}

common.FLOATS = { "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64" }

---A gradient kernel is given every input and output.
common.GRAD = { needs = "all" }

---The stock operators, whichever of their names a spec has taken for its own.
common.ops = require("opsh.op.registry").stock

---@param format string
---@param ... any a list is shown as a shape
function common.refuse(format, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do
    shown[i] = type(shown[i]) == "table" and values.shape_text(shown[i]) or shown[i]
  end
  errors.fail("InvalidArgument", format:format(table.unpack(shown, 1, shown.n)))
end

---@param axis integer from 0, or negative
---@param shape integer[]
---@return integer position in the Lua list `shape`
function common.position(axis, shape)
  if axis < -#shape or axis >= #shape then
    common.refuse("axis %d is out of range for shape %s", axis, shape)
  end
  return axis % #shape + 1
end

---@param shape integer[]
---@param position integer
---@param size? integer nil removes the axis
---@return integer[]
function common.resized(shape, position, size)
  local copy = table.move(shape, 1, #shape, 1, {})
  if size then
    copy[position] = size
  else
    table.remove(copy, position)
  end
  return copy
end

---@param a integer[]
---@param b integer[]
---@return integer[]? nil if they do not broadcast
function common.broadcast(a, b)
  local rank, shape = math.max(#a, #b), {}
  for i = 1, rank do
    local x, y = a[#a - rank + i] or 1, b[#b - rank + i] or 1
    if x == y or y == 1 or (y == -1 and x ~= 1) then
      shape[i] = x
    elseif x == 1 or x == -1 then
      shape[i] = y
    else
      return nil
    end
  end
  return shape
end

return common
