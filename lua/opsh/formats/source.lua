-- Bytes of a known number, from a file or from a member of an archive. Nothing is allocated for more than are left.

local core = require "opsh.core.file"
local empty = require("opsh.core.tensor").empty
local encoding = require "opsh.core.encoding"
local refusal = require "opsh.formats.refusal"

---@class opsh.Source
---@field stream any has `read(size)`, like a file
---@field fill fun(stream: any, tensor: opsh.Tensor)
---@field size integer
---@field left integer
local Source = {}
Source.__index = Source

local source = {}

---@param stream any
---@param fill fun(stream: any, tensor: opsh.Tensor)
---@param size integer
---@return opsh.Source
function source.new(stream, fill, size)
  return setmetatable({ stream = stream, fill = fill, size = size, left = size }, Source)
end

---@param handle file* at its start
---@param size integer
---@return opsh.Source
function source.of_file(handle, size)
  return source.new(handle, core.fill, size)
end

---@param size integer unsigned
---@param what string
function Source:need(size, what)
  if math.ult(self.left, size) then
    refusal.raise("truncated: %s needs %u bytes, but only %d remain", what, size, self.left)
  end
end

---@param size integer
---@param what string
---@return string
function Source:text(size, what)
  self:need(size, what)
  local text, cause = self.stream:read(size)
  if #(text or "") < size then
    refusal.raise("%s", cause or ("truncated within " .. what))
  end
  self.left = self.left - size
  return text or ""
end

---A header whose size the file states.
---@param size integer unsigned
---@param limit integer
---@return string
function Source:header(size, limit)
  if math.ult(limit, size) then
    refusal.raise("the header claims %u bytes, above the limit of %d", size, limit)
  end
  return self:text(size, "the header")
end

---@param shape integer[]
---@param dtype string
---@return integer size
function Source:need_tensor(shape, dtype)
  local size = encoding.byte_count(shape, dtype)
  if size > self.left then
    self:need(size, refusal.describe(shape, dtype))
  end
  return size
end

---Little-endian, row-major data.
---@param shape integer[]
---@param dtype string
---@return opsh.Tensor tensor
---@return boolean odd_bools whether a byte other than 0 and 1 was taken as true
function Source:tensor(shape, dtype)
  local size = self:need_tensor(shape, dtype)
  local tensor = empty(shape, dtype)
  self.fill(self.stream, tensor)
  self.left = self.left - size
  return tensor, dtype == "bool" and encoding.normalize_bools(tensor)
end

---Moves within a file.
---@param offset integer
function Source:seek(offset)
  local moved, cause = self.stream:seek("set", offset)
  if not moved then
    refusal.raise("%s", cause)
  end
  self.left = self.size - offset
end

return source
