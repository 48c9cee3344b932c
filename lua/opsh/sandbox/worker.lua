-- Worker processes that send Lua values to their parent.

local codec = require "opsh.sandbox.codec"
local process = require "opsh.core.process"
local system = require "opsh.core.system"

local workers = {}

---The limit on one call of a kernel, in seconds.
workers.time_limit = 10

---@class opsh.Worker
---@field handle opsh.WorkerHandle
---@field pieces string[] received and not yet decoded
---@field size integer of the pieces
---@field wanted integer the size at which more can be decoded
local Worker = {}
Worker.__index = Worker

local HEADER_BYTES = string.packsize "T"

---@param value any
function workers.send(value)
  process.send(string.pack("s", codec.encode(value)))
end

---@param work function runs in the new process
---@param time_limit? number
---@return opsh.Worker
function workers.start(work, time_limit)
  local handle = process.spawn(work, time_limit or workers.time_limit)
  return setmetatable({ handle = handle, pieces = {}, size = 0, wanted = HEADER_BYTES }, Worker)
end

function Worker:close()
  self.handle:close()
end
Worker.__close = Worker.close

---@param bytes string
---@return any[] messages that are now complete
function Worker:receive(bytes)
  self.pieces[#self.pieces + 1], self.size = bytes, self.size + #bytes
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

---Waits for one of the workers to send something or to end.
---@param running opsh.Worker[]
---@return opsh.Worker
---@return any[]? messages nil once it has ended
function workers.wait(running)
  local handles, by_handle = {}, {}
  for i, worker in ipairs(running) do
    handles[i], by_handle[worker.handle] = worker.handle, worker
  end
  while true do
    local handle, news = process.wait(handles)
    if handle then
      return by_handle[handle], news and by_handle[handle]:receive(news) or nil
    end
  end
end

---Runs `work` in a process of its own. If that does not live to return, the second result says how it ended.
---@param work fun(): any
---@param time_limit? number
---@return any result
---@return opsh.Ending? ending
---@return string? printed
function workers.isolate(work, time_limit)
  local worker <close> = workers.start(function()
    local shortages, result = system.shortages(), work()
    workers.send { result = result, printed = process.output(), shortages = system.shortages() - shortages }
  end, time_limit)
  while true do
    local _, messages = workers.wait { worker }
    if not messages then
      local ending = worker.handle:ending()
      return nil, ending, ending.printed
    elseif messages[1] then
      system.shortages(messages[1].shortages)
      return messages[1].result, nil, messages[1].printed
    end
  end
end

return workers
