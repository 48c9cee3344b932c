-- Runs units in worker processes.
--
-- Units are cut into batches without regard to the number of workers. Each batch starts in a fresh fork, and
-- a worker retires as soon as it has run a user's C code. So no kernel meets another case's state, and the
-- report is the same for any --jobs.

local declare = require "opsh.spec.declare"
local endings = require "opsh.sandbox.ending"
local file = require "opsh.file"
local lfs = require "lfs"
local native = require "opsh.core.native"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local system = require "opsh.core.system"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local scheduler = {}

-- A fork takes time in proportion to all the cases, so a long run has larger batches, not more of them.
local USUAL_BATCH, MOST_BATCHES = 256, 128

---@param unit opsh.Unit
---@return opsh.CaseRunner
function scheduler.runner_of(unit)
  return (require("opsh.cases." .. unit.case.kind))
end

---Checks pass over some errors, such as a reference's at a moved input, and accept a kernel's error that matches the
---reference's. So whatever they found without enough memory is void.
---@param found opsh.Verdict
---@return opsh.Verdict
local function short_of_memory(found)
  local lines = found.status == "failed" and found.lines or {}
  return verdicts.failed("memory", { "there was not enough memory to check this case", table.unpack(lines) })
end

---@param unit opsh.Unit
---@param settings opsh.Settings
---@param home string
---@return opsh.Verdict
local function run_unit(unit, settings, home)
  local case, started, shortages = unit.case, system.clock(), system.shortages()
  registry.enter(case.scope)
  assert(lfs.chdir(home) and lfs.chdir(case.folder or "."))
  declare.seed(case)
  local ok, verdict = xpcall(scheduler.runner_of(unit).run, source.locate, unit, settings)
  process.doing()
  if not ok then
    verdict = verdicts.failed("error", "%s", source.text(verdict):match "%S" and source.text(verdict) or "error")
  elseif verdict.status == "passed" and endings.is_sanitizer_report(process.output()) then
    verdict = verdicts.failed("sanitizer", "a sanitizer reported an error")
  end
  if system.shortages() ~= shortages and case.kind ~= "test" then -- a test may run out on purpose
    verdict = short_of_memory(verdict)
  end
  verdict.printed, verdict.seconds = verdict.printed or process.output(), system.clock() - started
  process.rewind_output(0)
  return verdict
end

---@class opsh.Batch
---@field units opsh.Unit[]
---@field next integer the first unit without a verdict
---@field is_exclusive? boolean
---@field is_retiring? boolean

---@param batch opsh.Batch
---@param settings opsh.Settings
---@param home string
local function work(batch, settings, home)
  local entries = native.entries()
  declare.collect(nil)
  for i = batch.next, #batch.units do
    local verdict = run_unit(batch.units[i], settings, home)
    local is_last = native.entries() ~= entries
    workers.send { verdict = verdict, is_last = is_last }
    if is_last then
      return
    end
  end
end

---@param units opsh.Unit[]
---@return opsh.Batch[]
local function make_batches(units)
  local size = math.max(math.min(USUAL_BATCH, #units // 8 + 1), #units // MOST_BATCHES)
  local batches, open = {}, nil
  for _, unit in ipairs(units) do
    local runner = scheduler.runner_of(unit)
    local is_alone = runner.is_long or runner.is_exclusive
    if is_alone or not open or #open.units == size then
      open = { units = {}, next = 1, is_exclusive = runner.is_exclusive }
      batches[#batches + 1] = open
    end
    table.insert(open.units, unit)
    open = not is_alone and open or nil
  end
  return batches
end

---@class opsh.Schedule
---@field settings opsh.Settings
---@field prepare fun(unit: opsh.Unit) before its worker is forked
---@field finish fun(unit: opsh.Unit, verdict: opsh.Verdict)
---@field is_needed fun(unit: opsh.Unit): boolean

---@class opsh.Pool
---@field schedule opsh.Schedule
---@field running opsh.Worker[]
---@field batch_of table<opsh.Worker, opsh.Batch>
local Pool = {}
Pool.__index = Pool

function Pool:__close()
  for _, worker in ipairs(self.running) do
    worker:close()
  end
end

---@param batch opsh.Batch
function Pool:start(batch)
  if batch.next > #batch.units or not self.schedule.is_needed(batch.units[batch.next]) then
    return
  end
  for i = 1, batch.next == 1 and #batch.units or 0 do
    self.schedule.prepare(batch.units[i])
  end
  local home = file.current_folder()
  local worker = workers.start(function()
    work(batch, self.schedule.settings, home)
  end)
  table.insert(self.running, worker)
  self.batch_of[worker], batch.is_retiring = batch, false
end

---@param worker opsh.Worker
function Pool:remove(worker)
  worker:close()
  table.remove(self.running, require("opsh.fields").index_of(self.running, worker))
  self.batch_of[worker] = nil
end

---@param batch opsh.Batch
---@param verdict opsh.Verdict
function Pool:record(batch, verdict)
  batch.next = batch.next + 1
  self.schedule.finish(batch.units[batch.next - 1], verdict)
end

---Takes the next news from a worker. A worker that dies takes only its current unit with it.
function Pool:step()
  local worker, messages = workers.wait(self.running)
  local batch = self.batch_of[worker]
  for _, message in ipairs(messages or {}) do
    batch.is_retiring = message.is_last
    self:record(batch, message.verdict)
  end
  if not messages then
    local ending = worker.handle:ending()
    local verdict = verdicts.failed("accident", endings.lines(ending, workers.time_limit))
    verdict.printed = ending.printed
    self:record(batch, verdict)
  end
  if not messages or batch.is_retiring or batch.next > #batch.units then
    self:remove(worker)
    self:start(batch)
  end
  for i = #self.running, 1, -1 do
    local other = self.batch_of[self.running[i]]
    if not self.schedule.is_needed(other.units[other.next]) then
      self:remove(self.running[i])
    end
  end
end

---@param most integer
function Pool:drain_to(most)
  while #self.running > most do
    self:step()
  end
end

---@param units opsh.Unit[]
---@param schedule opsh.Schedule
function scheduler.run(units, schedule)
  local pool <close> = setmetatable({ schedule = schedule, running = {}, batch_of = {} }, Pool)
  for _, batch in ipairs(make_batches(units)) do
    pool:drain_to(batch.is_exclusive and 0 or schedule.settings.jobs - 1)
    pool:start(batch)
    pool:drain_to(batch.is_exclusive and 0 or schedule.settings.jobs)
  end
  pool:drain_to(0)
end

return scheduler
