-- Runs units in worker processes.
--
-- Each spec's units are cut into batches without regard to the other specs or the number of workers. Each batch
-- starts in a new worker, and a worker retires as soon as it has run a user's C code. So no kernel meets another
-- case's state, and the report is the same for any --jobs.
--
-- A worker is a fork of the spec's loaded process. Where that would lose something, it loads the spec for itself.

local channel = require "opsh.sandbox.channel"
local codec = require "opsh.sandbox.codec"
local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local fork_server = require "opsh.sandbox.fork_server"
local host = require "opsh.run.host"
local problem = require "opsh.problem"
local survey = require "opsh.run.survey"
local tasks = require "opsh.run.tasks"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local scheduler = {}

-- A fork takes time in proportion to all the cases, so a long spec has larger batches, not more of them.
local USUAL_BATCH, MOST_BATCHES = 256, 128

---A unit as the supervisor knows it.
---@class opsh.Job
---@field case opsh.CaseOutline
---@field group opsh.Group
---@field task opsh.Task

---@class opsh.Batch
---@field spec opsh.Spec
---@field jobs opsh.Job[]
---@field next integer the first job without a verdict
---@field portion integer how many jobs its next worker is given
---@field is_exclusive? boolean
---@field is_sanitized? boolean a case has loaded a library that needs the runtime

---One worker's turn at a batch.
---@class opsh.Turn
---@field batch opsh.Batch
---@field first integer the job at which it began
---@field process opsh.Worker the worker, or the host whose fork it is
---@field fork? integer its number there
---@field reader opsh.Reader of what the host passes on
---@field is_over? boolean

---@class opsh.Schedule
---@field settings opsh.Settings
---@field prepare fun(job: opsh.Job) before it is handed out
---@field note fun(job: opsh.Job, note: opsh.Note)
---@field finish fun(job: opsh.Job, verdict: opsh.Verdict): opsh.Job? what is to run because of it
---@field is_needed fun(job: opsh.Job): boolean

---@param case opsh.CaseOutline
---@return opsh.CaseRunner
function scheduler.runner_of(case)
  return (require("opsh.cases." .. case.kind))
end

---@param job opsh.Job
---@return opsh.Batch
local function new_batch(job)
  local is_exclusive = scheduler.runner_of(job.case).is_exclusive
  return { spec = job.case.spec, jobs = { job }, next = 1, portion = math.maxinteger, is_exclusive = is_exclusive }
end

---@param jobs opsh.Job[]
---@return opsh.Batch[]
local function make_batches(jobs)
  local counts, batches, open = {}, {}, nil
  for _, job in ipairs(jobs) do
    counts[job.case.spec] = (counts[job.case.spec] or 0) + 1
  end
  for _, job in ipairs(jobs) do
    local runner, count = scheduler.runner_of(job.case), counts[job.case.spec]
    local size = math.max(math.min(USUAL_BATCH, count // 8 + 1), count // MOST_BATCHES)
    if runner.is_long or runner.is_exclusive then
      batches[#batches + 1], open = new_batch(job), nil
    elseif open and open.spec == job.case.spec and #open.jobs < size then
      table.insert(open.jobs, job)
    else
      open = new_batch(job)
      batches[#batches + 1] = open
    end
  end
  return batches
end

---@class opsh.Pool
---@field schedule opsh.Schedule
---@field waiting opsh.Batch[] the next one last
---@field turns opsh.Turn[]
---@field unfinished table<opsh.Spec, integer> batches
---@field forks integer how many have been asked for
local Pool = {}
Pool.__index = Pool

function Pool:__close()
  while self.turns[1] do
    self:stop(self.turns[1])
  end
end

---@param batch opsh.Batch runs before all that are waiting
function Pool:add(batch)
  table.insert(self.waiting, batch)
  self.unfinished[batch.spec] = (self.unfinished[batch.spec] or 0) + 1
end

---@param batch opsh.Batch
---@param verdict opsh.Verdict
function Pool:record(batch, verdict)
  batch.next = batch.next + 1
  local sequel = self.schedule.finish(batch.jobs[batch.next - 1], verdict)
  if sequel then
    self:add(new_batch(sequel))
  end
end

---@param batch opsh.Batch
---@return opsh.Task[]
function Pool:hand_out(batch)
  local list = {}
  for i = 1, math.min(batch.portion, #batch.jobs - batch.next + 1) do
    local job = batch.jobs[batch.next + i - 1]
    self.schedule.prepare(job)
    list[i] = job.task
  end
  return list
end

---@param batch opsh.Batch
---@param list opsh.Task[]
---@return opsh.Worker process
---@return integer? fork
function Pool:launch(batch, list)
  local spec, settings = batch.spec, self.schedule.settings
  if spec.loaded then
    return workers.start(function()
      tasks.work(spec.loaded, list)
    end), nil
  elseif batch.is_sanitized or not spec.can_fork then
    local changes = { role = "work", tasks = list, is_sanitized = batch.is_sanitized }
    return host.start(fields.merge(spec.order, changes), settings), nil
  end
  self.forks = self.forks + 1
  spec.host = spec.host or host.start(fields.merge(spec.order, { role = "serve" }), settings)
  spec.host:tell { fork = self.forks, job = codec.encode(list) }
  return spec.host, self.forks
end

---The prompt cannot be loaded again. While it has threads that a fork would lose, it runs its cases itself.
---@param batch opsh.Batch
function Pool:run_here(batch)
  for _, task in ipairs(self:hand_out(batch)) do
    self:record(batch, tasks.run(batch.spec.loaded, task))
  end
end

---Gives the batch a worker, if it still needs one.
---@param batch opsh.Batch
function Pool:start(batch)
  local spec = batch.spec
  if spec.loaded and not spec.can_fork then
    self:run_here(batch)
  end
  if batch.next <= #batch.jobs and self.schedule.is_needed(batch.jobs[batch.next]) then
    local process, fork = self:launch(batch, self:hand_out(batch))
    local turn = { batch = batch, first = batch.next, process = process, fork = fork, reader = channel.reader() }
    return table.insert(self.turns, turn)
  end
  self.unfinished[spec] = self.unfinished[spec] - 1
  if self.unfinished[spec] == 0 and spec.host then
    fork_server.finish(spec.host)
    survey.dismiss(spec)
  end
end

---@param turn opsh.Turn
function Pool:stop(turn)
  turn.is_over = true
  table.remove(self.turns, fields.index_of(self.turns, turn))
  if not turn.fork then
    turn.process:close()
  elseif turn.batch.spec.host == turn.process then
    turn.process:tell { fork = turn.fork }
  end
end

---Ends a turn, and goes on with its batch. Workers that retire early are not sent the whole rest each time.
---@param turn opsh.Turn
function Pool:relieve(turn)
  self:stop(turn)
  turn.batch.portion = 4 * (turn.batch.next - turn.first + 1)
  self:start(turn.batch)
end

---A worker that dies takes only its current job with it.
---@param turn opsh.Turn
---@param message table
function Pool:hear(turn, message)
  local batch, note = turn.batch, message.note
  if message.problem then
    problem.raise("%s", message.problem)
  elseif note and note.kind == "needs" and batch.spec.order and not batch.is_sanitized then
    batch.is_sanitized = true
    self:relieve(turn)
  elseif note then
    self.schedule.note(batch.jobs[batch.next], note)
  elseif message.ending then
    local verdict = verdicts.failed("accident", endings.lines(message.ending, workers.time_limit))
    verdict.printed = message.ending.printed
    self:record(batch, verdict)
    self:relieve(turn)
  else
    self:record(batch, message.verdict)
    if message.is_last then
      self:relieve(turn)
    end
  end
end

---A host's message about one of its forks concerns that fork's turn, and any other message all of its turns.
---@param process opsh.Worker
---@param message table
function Pool:deliver(process, message)
  for _, turn in ipairs { table.unpack(self.turns) } do
    local is_concerned = turn.process == process and (not message.fork or message.fork == turn.fork)
    local inner = is_concerned and (message.bytes and turn.reader:feed(message.bytes) or { message }) or {}
    for i = 1, #inner do
      if not turn.is_over then
        self:hear(turn, inner[i])
      end
    end
  end
end

function Pool:take_news()
  local processes, spec_of = {}, {}
  for _, turn in ipairs(self.turns) do
    if not spec_of[turn.process] then
      processes[#processes + 1], spec_of[turn.process] = turn.process, turn.batch.spec
    end
  end
  local process, messages = workers.wait(processes)
  if not messages then
    messages = { { ending = process.handle:ending() } }
    if spec_of[process].host == process then
      survey.dismiss(spec_of[process])
    end
  end
  for _, message in ipairs(messages) do
    self:deliver(process, message)
  end
  for _, turn in ipairs { table.unpack(self.turns) } do
    if not self.schedule.is_needed(turn.batch.jobs[turn.batch.next]) then
      self:relieve(turn)
    end
  end
end

---@return boolean
function Pool:has_room()
  local batch, busy = self.waiting[#self.waiting], self.turns[1]
  if not (batch and busy) then
    return batch ~= nil
  end
  return #self.turns < self.schedule.settings.jobs and not batch.is_exclusive and not busy.batch.is_exclusive
end

---@param jobs opsh.Job[]
---@param schedule opsh.Schedule
function scheduler.run(jobs, schedule)
  local pool <close> = setmetatable({ schedule = schedule, waiting = {}, turns = {}, unfinished = {}, forks = 0 }, Pool)
  local batches = make_batches(jobs)
  for i = #batches, 1, -1 do
    pool:add(batches[i])
  end
  while pool.waiting[1] or pool.turns[1] do
    if pool:has_room() then
      pool:start(table.remove(pool.waiting))
    else
      pool:take_news()
    end
  end
end

return scheduler
