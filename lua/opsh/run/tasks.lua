-- In a worker: runs the tasks that the supervisor hands out, on the cases that this process has loaded.

local channel = require "opsh.sandbox.channel"
local declare = require "opsh.spec.declare"
local endings = require "opsh.sandbox.ending"
local fields = require "opsh.fields"
local journal = require "opsh.sandbox.journal"
local lfs = require "opsh.core.lfs"
local native = require "opsh.core.native"
local notes = require "opsh.sandbox.notes"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local system = require "opsh.core.system"
local verdicts = require "opsh.verdict"

local tasks = {}

---A unit as plain data. It names its case and kernel, since another load may declare them in another order.
---@class opsh.Task
---@field id string
---@field kernel? string
---@field part integer
---@field parts integer
---@field stored? any
---@field merged? opsh.Verdict[] the parts' verdicts, if the task is to merge them

---What a process has loaded.
---@class opsh.LoadedSpec
---@field cases table<string, opsh.Case> by id
---@field settings opsh.Settings
---@field home string
---@field order? opsh.Order that loads it again

---Checks pass over some errors, such as a reference's at a moved input, and accept a kernel's error that matches the
---reference's. So whatever they found without enough memory is void.
---@param found opsh.Verdict
---@return opsh.Verdict
local function short_of_memory(found)
  local lines = found.status == "failed" and found.lines or {}
  return verdicts.failed("memory", { "there was not enough memory to check this case", table.unpack(lines) })
end

---Enters the case's scope, folder and random stream.
---@param loaded opsh.LoadedSpec
---@param task opsh.Task
---@return opsh.Unit
function tasks.enter(loaded, task)
  local case = loaded.cases[task.id]
  local kernel = case and task.kernel and case.kernels[fields.index_of(fields.names(case.kernels), task.kernel)]
  if not case or task.kernel and not kernel then
    error("the spec declared other cases or kernels when it was loaded again", 0)
  end
  registry.enter(case.scope)
  assert(lfs.chdir(loaded.home) and lfs.chdir(case.folder or "."))
  declare.seed(case)
  notes.begin()
  journal.begin(loaded.order and fields.merge(loaded.order, { role = "work", tasks = { task } }))
  return { case = case, kernel = kernel, part = task.part, parts = task.parts, stored = task.stored }
end

---@param loaded opsh.LoadedSpec
---@param task opsh.Task
---@return opsh.Verdict
local function judge(loaded, task)
  local unit = tasks.enter(loaded, task)
  local runner = require("opsh.cases." .. unit.case.kind) --[[@as opsh.CaseRunner]]
  local verdict = task.merged and runner.merge(unit, task.merged) or runner.run(unit, loaded.settings)
  require("opsh.check.dropped").raise_if_any()
  return verdict
end

---@param loaded opsh.LoadedSpec
---@param task opsh.Task
---@return opsh.Verdict
function tasks.run(loaded, task)
  local started, shortages = system.clock(), system.shortages()
  require("opsh.check.dropped").forget()
  local ok, verdict = xpcall(judge, source.locate, loaded, task)
  process.doing()
  if not ok then
    verdict = verdicts.failed("error", "%s", source.text(verdict):match "%S" and source.text(verdict) or "error")
  elseif verdict.status == "passed" and endings.is_sanitizer_report(process.output()) then
    verdict = verdicts.failed("sanitizer", "a sanitizer reported an error")
  end
  local may_run_out = loaded.cases[task.id] and loaded.cases[task.id].kind == "test"
  if system.shortages() ~= shortages and not may_run_out then
    verdict = short_of_memory(verdict)
  end
  verdict.printed = verdict.printed or process.output()
  verdict.seconds = task.merged and verdict.seconds or system.clock() - started
  process.rewind_output(0)
  return verdict
end

---Sends a verdict for each task, but retires after one that has run a user's C code.
---@param loaded opsh.LoadedSpec
---@param list opsh.Task[]
function tasks.work(loaded, list)
  local entries = native.entries()
  declare.collect(nil)
  for i, task in ipairs(list) do
    local verdict = tasks.run(loaded, task)
    local is_last = i == #list or native.entries() ~= entries
    channel.send { verdict = verdict, is_last = is_last }
    if is_last then
      return
    end
  end
end

return tasks
