-- Helpers for slots' values, each a tensor or a tensor array.

local core = require "opsh.core.tensor"

local values = {}

---@param value opsh.Tensor|opsh.Array
---@return opsh.Tensor[]
function values.leaves(value)
  if not core.is_array(value) then
    return { value }
  end
  local leaves = {}
  for i = 1, #value do
    leaves[i] = value:get(i - 1)
  end
  return leaves
end

---Transforms a tensor, or each tensor of an array.
---@param value any
---@param transform fun(leaf: opsh.Tensor, index?: integer): opsh.Tensor
---@return any
function values.map(value, transform)
  if not core.is_array(value) then
    return transform(value)
  end
  local leaves = values.leaves(value)
  for i, leaf in ipairs(leaves) do
    leaves[i] = transform(leaf, i - 1)
  end
  return core.array(leaves)
end

---@param slots opsh.Values
---@param transform fun(leaf: opsh.Tensor, index?: integer): opsh.Tensor
---@return opsh.Values
function values.map_all(slots, transform)
  local mapped = {}
  for name, value in pairs(slots) do
    mapped[name] = values.map(value, transform)
  end
  return mapped
end

---@param slots opsh.Values
---@return integer
function values.count_elements(slots)
  local count = 0
  for _, value in pairs(slots) do
    for _, leaf in ipairs(values.leaves(value)) do
      count = count + leaf:numel()
    end
  end
  return count
end

---@param leaf opsh.Tensor
---@return integer
function values.count_bytes(leaf)
  return leaf:numel() * values.DTYPES[leaf:dtype()].size
end

---@type table<string, opsh.DTypeInfo>
values.DTYPES = {}
for _, dtype in ipairs(core.dtypes) do
  values.DTYPES[dtype] = core.dtype_info(dtype)
end

---@param leaf opsh.Tensor
---@return boolean
function values.is_float(leaf)
  return values.DTYPES[leaf:dtype()].kind == "float"
end

---@param leaf opsh.Tensor floating, and not empty
---@return number
function values.largest_finite_magnitude(leaf)
  local size = math.max(leaf:max(), -leaf:min())
  return size < math.huge and size or core.where(leaf:isfinite(), leaf:abs(), 0):max()
end

---A copy, in float64 if it is floating.
---@param leaf opsh.Tensor
---@return opsh.Tensor
function values.widen(leaf)
  return values.is_float(leaf) and leaf:to "float64" or leaf:copy()
end

---@param leaf opsh.Tensor
---@param like opsh.Tensor
---@return opsh.Tensor
function values.with_lod_of(leaf, like)
  local offsets = like:offsets()
  return offsets and leaf:with_offsets(offsets) or leaf
end

---@param shape integer[]
---@return string
function values.shape_text(shape)
  return "[" .. table.concat(shape, ", ") .. "]"
end

---@param a integer[]
---@param b integer[]
---@return boolean
function values.same_shape(a, b)
  return table.concat(a, ",") == table.concat(b, ",")
end

---@param shape integer[]
---@param flat integer
---@return integer[]
function values.unravel(shape, flat)
  local index = {}
  for axis = #shape, 1, -1 do
    index[axis], flat = flat % shape[axis], flat // shape[axis]
  end
  return index
end

---Such as "float32 [2, 3]".
---@param value any
---@return string
function values.describe(value)
  if core.is_tensor(value) then
    return value:dtype() .. " " .. values.shape_text(value:shape())
  end
  return core.is_array(value) and ("an array of %d tensors"):format(#value) or ("a Lua " .. type(value))
end

return values
