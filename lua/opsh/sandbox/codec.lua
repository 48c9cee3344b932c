-- Lua values as bytes, between a worker and its parent: nil, booleans, numbers, strings, tables, tensors, arrays.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local codec = {}

---@param value any
---@param pieces string[]
local function write(value, pieces)
  local kind = math.type(value) or type(value)
  if kind == "string" then
    pieces[#pieces + 1] = string.pack("c1s", "s", value)
  elseif kind == "integer" or kind == "float" then
    pieces[#pieces + 1] = kind == "integer" and string.pack("c1j", "i", value) or string.pack("c1n", "n", value)
  elseif kind == "table" then
    pieces[#pieces + 1] = "{"
    for key, item in pairs(value) do
      write(key, pieces)
      write(item, pieces)
    end
    pieces[#pieces + 1] = "0"
  elseif tensors.is_tensor(value) then
    pieces[#pieces + 1] = "T"
    write({ value:bytes(), value:dtype(), value:shape(), value:offsets() }, pieces)
  elseif tensors.is_array(value) then
    pieces[#pieces + 1] = "A"
    write(values.leaves(value), pieces)
  else
    pieces[#pieces + 1] = value == true and "t" or value == false and "f" or "0"
  end
end

local FORMATS = { s = "s", i = "j", n = "n" }

---@param bytes string
---@param at integer
---@return any value
---@return integer next
local function read(bytes, at)
  local tag, value = bytes:sub(at, at), nil
  if FORMATS[tag] then
    return string.unpack(FORMATS[tag], bytes, at + 1)
  elseif tag == "{" then
    local map, key, after = {}, read(bytes, at + 1)
    while key ~= nil do
      map[key], after = read(bytes, after)
      key, after = read(bytes, after)
    end
    return map, after
  elseif tag == "T" then
    value, at = read(bytes, at + 1)
    local leaf = tensors.from_bytes(value[1], value[2], value[3])
    return value[4] and leaf:with_offsets(value[4]) or leaf, at
  elseif tag == "A" then
    value, at = read(bytes, at + 1)
    return tensors.array(value), at
  elseif tag ~= "0" then
    value = tag == "t"
  end
  return value, at + 1
end

---@param value any
---@return string
function codec.encode(value)
  local pieces = {}
  write(value, pieces)
  return table.concat(pieces)
end

---@param bytes string
---@return any
function codec.decode(bytes)
  return (read(bytes, 1))
end

return codec
