-- Messages between a worker and its parent: Lua values, each preceded by its length.

local codec = require "opsh.sandbox.codec"
local process = require "opsh.core.process"

local channel = {}

local HEADER_BYTES = string.packsize "T"

---@param value any
---@return string
function channel.frame(value)
  return string.pack("s", codec.encode(value))
end

---From a worker to its parent.
---@param value any
function channel.send(value)
  process.send(channel.frame(value))
end

---Puts messages together from bytes as they come.
---@class opsh.Reader
---@field pieces string[] received and not yet decoded
---@field size integer of the pieces
---@field wanted integer the size at which more can be decoded
local Reader = {}
Reader.__index = Reader

---@return opsh.Reader
function channel.reader()
  return setmetatable({ pieces = {}, size = 0, wanted = HEADER_BYTES }, Reader)
end

---@param bytes string
---@return any[] messages that are now complete
function Reader:feed(bytes)
  if bytes ~= "" then
    self.pieces[#self.pieces + 1], self.size = bytes, self.size + #bytes
  end
  if self.size < self.wanted then
    return {}
  end
  local stream, at, messages = table.concat(self.pieces), 1, {}
  repeat
    local left = #stream - at + 1
    self.wanted = HEADER_BYTES + (left >= HEADER_BYTES and string.unpack("T", stream, at) or 0)
    if left >= self.wanted then
      messages[#messages + 1] = codec.decode(stream:sub(at + HEADER_BYTES, at + self.wanted - 1))
      at = at + self.wanted
    end
  until left < self.wanted
  self.pieces, self.size = { stream:sub(at) }, #stream - at + 1
  return messages
end

return channel
