-- Bytes of a known number, from a file or from a member of an archive. Nothing is allocated for more than are left.

local core = require "opsh.core.file"
local empty = require("opsh.core.tensor").empty
local encoding = require "opsh.core.encoding"
local lfs = require "opsh.core.lfs"
local refusal = require "opsh.formats.refusal"

---@class opsh.Source
---@field stream any has `read(size)`, like a file
---@field fill fun(stream: any, tensor: opsh.Tensor)
---@field path? string of a file
---@field size integer the position of its end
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

---A source that closes its file when it is closed itself.
---@param path string
---@return opsh.Source
function source.open(path)
  -- Opening a pipe could wait for ever, and only a regular file has a size to check claims against.
  local mode = lfs.attributes(path, "mode")
  if mode and mode ~= "file" then
    refusal.raise("not a regular file but a %s", mode)
  end
  local handle, message = io.open(path, "rb")
  if not handle then
    error(tostring(message):sub(#path + #": " + 1), 0)
  end
  local input = source.new(handle, core.fill, handle:seek "end" or 0)
  input.path = path
  input:seek(0)
  return input
end

function Source:__close()
  self.stream:close()
end

---@param path string
---@return string folder with a slash at its end
local function folder_of(path)
  return path:match "^.*/" or "./"
end

---@param path string
---@return string
local function resolve(path)
  local resolved, message = lfs.realpath(path)
  return resolved or error(tostring(message):sub(#path + #": " + 1), 0)
end

---Opens a file that this one names. It must lie in this one's folder or below, also once links are followed. If this
---file is a link itself, the folder of its target counts too: Hugging Face's cache links every file of a model so.
---@param name string
---@return opsh.Source
function Source:open_beside(name)
  local folder = folder_of(self.path)
  if name == "" or name:find "\0" then
    refusal.raise "not a file's name"
  elseif name:find "^/" or ("/" .. name .. "/"):find "/%.%./" then
    refusal.raise "a path inside a file must stay in that file's folder, so it cannot be absolute or hold .."
  end
  local target, home = resolve(folder .. name), resolve(folder):gsub("/?$", "/", 1)
  if target:sub(1, #home) ~= home and target .. "/" ~= home and folder_of(target) ~= folder_of(resolve(self.path)) then
    refusal.raise "a path inside a file must stay in that file's folder, but a symbolic link leads outside it"
  end
  return source.open(target)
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

---@param format string for string.unpack, of a fixed size
---@param what string
---@return integer ...
function Source:unpack(format, what)
  return format:unpack(self:text(format:packsize(), what))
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

---@return integer
function Source:position()
  return self.size - self.left
end

---@param size integer unsigned
---@param what string
function Source:skip(size, what)
  self:need(size, what)
  self:seek(self:position() + size)
end

---Some bytes of a file, at their own positions. It moves the file, so the whole must seek before it reads again.
---@param extent opsh.Extent
---@return opsh.Source
function Source:part(extent)
  local part = source.new(self.stream, self.fill, extent.offset + extent.size)
  part.path = self.path
  part:seek(extent.offset)
  return part
end

return source
