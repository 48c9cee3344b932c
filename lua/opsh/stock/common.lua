-- What the families of stock operators share. In a shape rule any size may be -1, unknown.

local errors = require "opsh.op.errors"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local common = {}

common.FLOATS = { "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64" }

---For an operator that only moves or compares elements, and so is exact on integers. They have no gradient.
common.NUMBERS = { "uint8", "int8", "int16", "int32", "int64", table.unpack(common.FLOATS) }

---@param dtype string
---@return number the least integer of the dtype, or else minus infinity
function common.lowest(dtype)
  return values.DTYPES[dtype].min or -math.huge
end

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

---@param a integer
---@param b integer
---@return boolean whether two sizes are known to differ
function common.differ(a, b)
  return a ~= b and a ~= -1 and b ~= -1
end

---Adding this admits a kernel that passes through a number near 1, as exp(x) - 1 does. It is tanh(0): zero, but known
---only as well as a function that ranges up to 1.
---@return opsh.Tensor
function common.rounding_near_one()
  return tensors.zeros({}):tanh()
end

---@param index opsh.Tensor
---@param size integer
---@param slot string
function common.check_index(index, size, slot)
  if index:numel() > 0 and (index:min() < 0 or index:max() >= size) then
    local culprit = index:min() < 0 and index:min() or index:max()
    errors.fail("OutOfRange", ("%s holds %d, which is outside [0, %d)"):format(slot, culprit, size))
  end
end

local MOST_RANK = 4

---Draws the attribute `axis`, and a shape for X that has that axis.
---@param g opsh.Draw
---@param least integer the least size along the axis
---@return integer[] shape
---@return integer axis
---@return integer position of the axis in the Lua list
function common.draw_along(g, least)
  local rank = g:rank("X", 1, MOST_RANK)
  local axis = g:attr("axis", function()
    return g:int(-rank, rank - 1)
  end)
  rank = math.max(rank, axis + 1, -axis)
  local shape, position = {}, axis % rank + 1
  for i = rank, 1, -1 do
    shape[i] = g:size { name = "X -" .. rank - i + 1, min = i == position and least or 0 }
  end
  return shape, axis, position
end

---@param shape integer[]
---@param target integer[]
---@return boolean
function common.broadcasts_to(shape, target)
  for axis, size in ipairs(shape) do
    if #shape > #target or size ~= 1 and common.differ(size, target[#target - #shape + axis]) then
      return false
    end
  end
  return true
end

---@param sizes integer[]
---@return integer
function common.product(sizes)
  local product = 1
  for _, size in ipairs(sizes) do
    product = product * size
  end
  return product
end

---A run's intermediate may always have this many elements.
local LEAST_RUN = 1 << 20

---Splits a reference's work into runs, whose intermediates are no larger than its inputs. There is at least one.
---@param count integer of the items
---@param width integer the elements of an intermediate for each item
---@param budget integer the elements of the inputs
---@return fun(): integer?, integer the first item of each run, from 0, and the one past its last
function common.runs(count, width, budget)
  local step, from = math.max(math.max(budget, LEAST_RUN) // math.max(width, 1), 1), nil
  return function()
    from = from and from + step or 0
    return (from < count or from == 0) and from or nil, math.min(from + step, count)
  end
end

return common
