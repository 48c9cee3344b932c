-- A worker that starts forks of itself when its parent asks, keeps them to the time limit, and passes on what they
-- send. The parent thus gets workers with a state that it does not have itself.

local channel = require "opsh.sandbox.channel"
local process = require "opsh.core.process"
local workers = require "opsh.sandbox.worker"

local fork_server = {}

---From the parent: a request without `job` closes that fork, and an empty one ends the server.
---@class opsh.ForkRequest
---@field fork? integer a number that the parent chooses
---@field job? string

---To the parent.
---@class opsh.ForkNews
---@field fork integer
---@field bytes? string that the fork sent
---@field ending? opsh.Ending

---@alias opsh.Forks table<integer, opsh.WorkerHandle>

---@param forks opsh.Forks
---@param request opsh.ForkRequest
---@param work fun(job: string)
local function grant(forks, request, work)
  if not request.fork then
    for _, handle in pairs(forks) do
      handle:close()
    end
    process.leave(true)
  elseif request.job then
    forks[request.fork] = process.spawn(function()
      work(request.job)
    end, workers.time_limit)
  elseif forks[request.fork] then
    forks[request.fork]:close()
    forks[request.fork] = nil
  end
end

---@param forks opsh.Forks
local function pass_on_news(forks)
  local handles, number_of = {}, {}
  for number, handle in pairs(forks) do
    handles[#handles + 1], number_of[handle] = handle, number
  end
  local handle, bytes = process.wait(handles)
  if handle and bytes then
    channel.send { fork = number_of[handle], bytes = bytes }
  elseif handle then
    channel.send { fork = number_of[handle], ending = handle:ending() }
    handle:close()
    forks[number_of[handle]] = nil
  end
end

---Serves until the parent has finished.
---@param work fun(job: string) runs in each fork
function fork_server.serve(work)
  local forks, reader = {}, channel.reader()
  while true do
    process.doing()
    local bytes = process.receive(next(forks) == nil)
    -- A user's finalizer may run here, and must not hold up the run for ever.
    process.doing "the spec's own process"
    for _, request in ipairs(reader:feed(bytes)) do
      grant(forks, request, work)
    end
    if next(forks) then
      pass_on_news(forks)
    end
  end
end

---In the parent. A server that is simply killed leaves its last forks to an init process, which may never reap them.
---@param server opsh.Worker
function fork_server.finish(server)
  server:tell {}
  repeat
    local _, messages = workers.wait { server }
  until not messages
end

return fork_server
