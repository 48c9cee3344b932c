-- Worker processes, which exchange Lua values with their parent.

local channel = require "opsh.sandbox.channel"
local codec = require "opsh.sandbox.codec"
local journal = require "opsh.sandbox.journal"
local notes = require "opsh.sandbox.notes"
local process = require "opsh.core.process"
local system = require "opsh.core.system"

local workers = {}

---The limit on one call of a kernel, in seconds.
workers.time_limit = 10

---@class opsh.Worker
---@field handle opsh.WorkerHandle
---@field reader opsh.Reader
---@field outbox string[] framed messages that it has not taken yet
---@field told integer how much of the first of them it has
local Worker = {}
Worker.__index = Worker

---@param handle opsh.WorkerHandle
---@return opsh.Worker
local function new_worker(handle)
  return setmetatable({ handle = handle, reader = channel.reader(), outbox = {}, told = 0 }, Worker)
end

---@param work function runs in a fork of this process
---@param time_limit? number
---@return opsh.Worker
function workers.start(work, time_limit)
  return new_worker(process.spawn(work, time_limit or workers.time_limit))
end

---Starts a worker that inherits nothing that this process has loaded.
---@param order opsh.Order
---@return opsh.Worker
function workers.start_fresh(order)
  return new_worker(process.spawn(function()
    require("opsh.sandbox.restart").become(order)
  end, workers.time_limit, true))
end

function Worker:close()
  self.handle:close()
end
Worker.__close = Worker.close

function Worker:flush()
  while self.outbox[1] do
    self.told = self.handle:tell(self.outbox[1], self.told)
    if self.told < #self.outbox[1] then
      return
    end
    table.remove(self.outbox, 1)
    self.told = 0
  end
end

---What it does not take at once is sent while it is waited for.
---@param value any
function Worker:tell(value)
  table.insert(self.outbox, channel.frame(value))
  self:flush()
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
    for _, worker in ipairs(running) do
      worker:flush()
    end
    local handle, news = process.wait(handles)
    if handle then
      return by_handle[handle], news and by_handle[handle].reader:feed(news) or nil
    end
  end
end

---A nested worker's whole job: it does `work`, sends the result and ends.
---@param work fun(): any
function workers.answer(work)
  local shortages = system.shortages()
  local ok, result = pcall(work)
  if not ok then
    io.stderr:write(require("opsh.source").text(result), "\n")
    process.leave(false)
  end
  local found = { result = result, printed = process.output(), shortages = system.shortages() - shortages }
  channel.send { answer = codec.encode(found) }
  process.leave(true)
end

---As `answer`, in a fresh worker, whose loading counts neither against the time limit nor as its output.
---@param work fun(): any
function workers.answer_afresh(work)
  process.doing()
  process.rewind_output(0)
  channel.send { is_ready = true }
  workers.answer(work)
end

---Waits for a nested worker's answer, and closes it.
---@param started opsh.Worker
---@param time_limit? number from when a fresh worker is ready
---@return string answer encoded
function workers.await(started, time_limit)
  local worker <close> = started
  while true do
    local _, messages = workers.wait { worker }
    if not messages then
      local ending = worker.handle:ending()
      return codec.encode { ending = ending, printed = ending.printed }
    end
    for _, message in ipairs(messages) do
      if message.note then
        notes.relay(message.note)
      elseif message.is_ready then
        worker.handle:limit(time_limit or workers.time_limit)
      else
        return message.answer or codec.encode { problem = message.problem }
      end
    end
  end
end

---@param answer string
---@return any result
---@return opsh.Ending? ending
---@return string? printed
---@return string? problem why a fresh worker could not load the spec
function workers.read_answer(answer)
  local found = codec.decode(answer)
  system.shortages(found.shortages)
  return found.result, found.ending, found.printed, found.problem
end

---@param work fun(): any
---@param site string
---@param time_limit? number
---@return opsh.Worker? nil if no other process could do the work
local function start_nested(work, site, time_limit)
  local order = journal.order()
  if order and order.never_forks or process.has_threads() then
    return order and workers.start_fresh(journal.way_to(site))
  end
  return workers.start(function()
    journal.record { site = site }
    workers.answer(work)
  end, time_limit)
end

---Runs `work` in a process of its own. If that does not live to return, the second result says how it ended.
---
---That process is a fork, unless a fork would lose a library's threads: see journal.lua. A script and the prompt
---cannot be run again, so with such threads they do the work themselves.
---@param work fun(): any
---@param time_limit? number
---@return any result
---@return opsh.Ending? ending
---@return string? printed
function workers.isolate(work, time_limit)
  local about = debug.getinfo(work, "S")
  local site = ("%s:%d"):format(about.short_src, about.linedefined)
  local entry = journal.recall(site)
  if entry and not entry.answer then
    workers.answer_afresh(work)
  elseif not entry then
    local worker = start_nested(work, site, time_limit)
    if not worker then
      return (work())
    end
    entry = { site = site, answer = workers.await(worker, time_limit) }
    journal.record(entry)
  end
  local result, ending, printed, problem = workers.read_answer(entry.answer)
  if problem then
    error(problem, 0)
  end
  return result, ending, printed
end

return workers
