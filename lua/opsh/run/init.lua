-- The supervisor: has the cases run, tells the reporters, and under --update stores what was accepted.

local idle = require "opsh.run.idle"
local results = require "opsh.run.results"
local scheduler = require "opsh.run.scheduler"
local selection = require "opsh.run.select"
local system = require "opsh.core.system"
local update = require "opsh.run.update"
local verdicts = require "opsh.verdict"

local run = {}

---Workers have only the options.
---@class opsh.Settings: opsh.Options
---@field paths string[]
---@field specs opsh.Spec[]
---@field declared opsh.CaseOutline[] all cases
---@field selected opsh.CaseOutline[] those that the options choose, in any shard

---@class opsh.Entry
---@field groups opsh.Group[]
---@field result? opsh.Result

---@class opsh.Supervisor
---@field settings opsh.Settings
---@field reporters opsh.Reporter[]
---@field summary opsh.Summary
---@field ledger opsh.Ledger
---@field held opsh.Result[] not yet told to the reporters
---@field done integer cases
---@field store? opsh.GoldenStore opened when first needed
local Supervisor = {}
Supervisor.__index = Supervisor

function Supervisor:__close()
  local _ <close> = self.store
  self.store = nil
end

---@param event string
---@param value any
function Supervisor:tell(event, value)
  for _, reporter in ipairs(self.reporters) do
    if reporter[event] then
      reporter[event](value)
    end
  end
end

---@param result opsh.Result
function Supervisor:report(result)
  self.summary[result.status] = self.summary[result.status] + 1
  table.insert(self.summary.results, result)
  if self.held[1] or update.has_accepted(result) then
    table.insert(self.held, result)
  else
    self:tell("result", result)
  end
  self:tell("progress", { done = #self.summary.results })
end

---@param job opsh.Job
function Supervisor:prepare(job)
  local fetch = scheduler.runner_of(job.case).fetch
  if fetch and not job.task.stored then
    job.task.stored = fetch(job.case, job.task.kernel, function()
      self.store = self.store or require("opsh.store.goldens").open(self.settings.db)
      return self.store
    end)
  end
end

---@param job opsh.Job
---@param progress { done: integer, total?: integer } of its part
function Supervisor:show_progress(job, progress)
  local group, steps, share = job.group, 0, 0
  group.progress = group.progress or {}
  group.progress[job.task.part] = progress
  for part = 1, job.task.parts do
    local known = group.progress[part] or { done = 0 }
    steps = steps + known.done
    share = share + (group.verdicts[part] and 1 or known.total and known.done / math.max(known.total, 1) or 0)
  end
  local running = { id = job.case.id, kernel = job.task.kernel, steps = steps }
  running.share = progress.total and share / job.task.parts
  self:tell("progress", { done = #self.summary.results, running = running })
end

---@param job opsh.Job
---@param note opsh.Note
function Supervisor:note(job, note)
  if note.kind == "ran" then
    self.ledger:note_call(job.case.spec, note.key)
  elseif note.kind == "read" then
    job.group.environment = job.group.environment or {}
    job.group.environment[note.key] = note.value
  elseif note.kind == "progress" then
    self:show_progress(job, note.value)
  end
end

---@param jobs opsh.Job[]
---@param is_needed fun(job: opsh.Job): boolean
---@param finish fun(job: opsh.Job, verdict: opsh.Verdict): opsh.Job?
function Supervisor:schedule(jobs, is_needed, finish)
  scheduler.run(jobs, {
    settings = self.settings,
    is_needed = is_needed,
    finish = finish,
    prepare = function(job)
      self:prepare(job)
    end,
    note = function(job, note)
      self:note(job, note)
    end,
  })
end

---@param case opsh.CaseOutline
---@param jobs opsh.Job[] added to
---@return opsh.Entry
function Supervisor:plan(case, jobs)
  local why = selection.skips(case, self.settings)
  if why then
    return { groups = {}, result = results.new(case, { verdicts.skipped(why) }) }
  end
  local groups = {}
  for i, share in ipairs(selection.shares(case, self.settings)) do
    groups[i] = results.plan(case, share, jobs)
  end
  return { groups = groups, result = results.join(case, groups, self.settings) }
end

---Reports the results in the cases' order.
---@param cases opsh.CaseOutline[]
function Supervisor:run_all(cases)
  local entry_of, jobs, reported = {}, {}, 0
  for _, case in ipairs(cases) do
    entry_of[case] = self:plan(case, jobs)
  end
  local function report_ready()
    while cases[reported + 1] and entry_of[cases[reported + 1]].result do
      reported = reported + 1
      self:report(entry_of[cases[reported]].result)
    end
  end
  report_ready()
  self:schedule(jobs, results.is_needed, function(job, verdict)
    local entry, merge = entry_of[job.case], results.record(job, verdict)
    job.task.stored = nil
    entry.result = entry.result or results.join(job.case, entry.groups, self.settings)
    report_ready()
    return merge
  end)
  assert(reported == #cases, "a case was left without a verdict")
end

function Supervisor:report_idle_kernels()
  local found = self.ledger:settle(self.summary.results, function(chances, is_settled)
    local jobs = {}
    for _, chance in ipairs(chances) do
      results.plan(chance.case, chance.share, jobs)
    end
    local function is_needed()
      return not is_settled()
    end
    -- The verdicts are for other shards to report.
    self:schedule(jobs, is_needed, function() end)
  end)
  for _, result in ipairs(found) do
    self:report(result)
  end
end

function Supervisor:store_accepted()
  self:__close()
  local refusal = update.store(self.held, self.settings.db)
  for _, result in ipairs(self.held) do
    self:tell("result", result)
  end
  if refusal then
    error(refusal, 0)
  end
end

---@param cases opsh.CaseOutline[] already chosen
---@param settings opsh.Settings
---@param reporters opsh.Reporter[]
---@return opsh.Summary
function run.cases(cases, settings, reporters)
  local summary, started = { passed = 0, failed = 0, skipped = 0, inconclusive = 0, results = {} }, system.clock()
  local state = { settings = settings, reporters = reporters, summary = summary, held = {} }
  state.ledger = idle.ledger(selection.has_work(settings) and settings.specs or {}, settings)
  local supervisor <close> = setmetatable(state, Supervisor)
  supervisor:tell("start", {
    paths = settings.paths,
    total = #cases,
    may_grow = #state.ledger.accounts > 0,
    seed = settings.seed,
    isa = system.isa(),
    threads = system.threads(),
    shard = settings.shard,
    database = settings.db,
  })
  supervisor:run_all(cases)
  supervisor:report_idle_kernels()
  supervisor:store_accepted()
  summary.seconds = system.clock() - started
  supervisor:tell("finish", summary)
  return summary
end

---Runs a case that was declared in this process, at the prompt.
---@param case opsh.Case
---@param options opsh.Options
---@param reporters opsh.Reporter[]
---@return opsh.Summary
function run.typed_case(case, options, reporters)
  local settings = require("opsh.fields").merge(options, { paths = {}, specs = {}, selected = {}, timing = true })
  settings.kernel = nil
  local outline = require("opsh.run.describe").case(case, settings)
  local loaded = { cases = { [case.id] = case }, settings = settings, home = require("opsh.file").current_folder() }
  local can_fork = not require("opsh.core.process").has_threads()
  outline.spec = { cases = { outline }, kernels = {}, environment = {}, loaded = loaded, can_fork = can_fork }
  return run.cases({ outline }, settings, reporters)
end

---@param summary opsh.Summary
---@return integer
function run.exit_status(summary)
  return summary.failed > 0 and 1 or summary.inconclusive > 0 and 3 or summary.passed == 0 and 2 or 0
end

return run
