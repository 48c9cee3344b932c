-- Lua values as bytes, between a worker and its parent: nil, booleans, numbers, strings, tables, tensors, arrays.

local core = require "opsh.core.codec"
local tensors = require "opsh.core.tensor"

local codec = {}

---@param value any
---@return table?
local function to_plain(value)
  if tensors.is_tensor(value) then
    return { bytes = value:bytes(), dtype = value:dtype(), shape = value:shape(), offsets = value:offsets() }
  end
  return tensors.is_array(value) and { items = require("opsh.values").leaves(value) } or nil
end

---@param plain? table
---@return any
local function from_plain(plain)
  if not plain or plain.items then
    return plain and tensors.array(plain.items)
  end
  local leaf = tensors.from_bytes(plain.bytes, plain.dtype, plain.shape)
  return plain.offsets and leaf:with_offsets(plain.offsets) or leaf
end

---@param value any
---@return string
function codec.encode(value)
  return core.encode(value, to_plain)
end

---@param bytes string
---@return any
function codec.decode(bytes)
  return core.decode(bytes, from_plain)
end

return codec
