-- Splits a case into jobs, and joins their verdicts into its result.

local fields = require "opsh.fields"
local replay = require "opsh.run.replay"
local scheduler = require "opsh.run.scheduler"
local verdicts = require "opsh.verdict"

local results = {}

local SEVERITY = { skipped = 1, passed = 2, inconclusive = 3, failed = 4 }

---The parts of one case on one kernel.
---@class opsh.Group
---@field case opsh.CaseOutline
---@field share opsh.Share
---@field verdicts opsh.Verdict[] by part
---@field verdict? opsh.Verdict of them all
---@field environment? table<string, string> what the case read while it ran
---@field progress? table<integer, { done: integer, total?: integer }> by part

---@param group opsh.Group
---@param part integer
---@return opsh.Job
local function new_job(group, part)
  local task = { id = group.case.id, kernel = group.share.kernel, part = part, parts = group.share.parts or 1 }
  return { case = group.case, group = group, task = task }
end

---@param case opsh.CaseOutline
---@param share opsh.Share
---@param jobs opsh.Job[] added to
---@return opsh.Group
function results.plan(case, share, jobs)
  local group = { case = case, share = share, verdicts = {}, verdict = share.skip and verdicts.skipped(share.skip) }
  for part = 1, share.skip and 0 or share.parts or 1 do
    table.insert(jobs, new_job(group, part))
  end
  return group
end

---The first failing part speaks for all, so the parts after it are not needed.
---@param job opsh.Job
---@return boolean
function results.is_needed(job)
  for earlier = 1, job.task.part - 1 do
    local verdict = job.group.verdicts[earlier]
    if verdict and verdict.status == "failed" then
      return false
    end
  end
  return true
end

---Sets the group's verdict once it is known.
---@param job opsh.Job
---@param verdict opsh.Verdict
---@return opsh.Job? merge the job that joins the parts, which needs the loaded spec
function results.record(job, verdict)
  local group = job.group
  if job.task.merged then
    group.verdict = verdict
    return nil
  end
  group.verdicts[job.task.part] = verdict
  for part = 1, job.task.parts do
    if not group.verdicts[part] or group.verdicts[part].status == "failed" then
      group.verdict = group.verdicts[part]
      return nil
    end
  end
  if not scheduler.runner_of(job.case).merge then
    group.verdict = verdict
    return nil
  end
  local merge = new_job(group, 1)
  merge.task.merged = group.verdicts
  return merge
end

---@param case { id: string, op: string, kind: string, name: string, file: string, line: integer }
---@param outcomes opsh.Verdict[]
---@return opsh.Result
function results.new(case, outcomes)
  local result = { status = "skipped", seconds = 0, outcomes = outcomes }
  for _, field in ipairs { "id", "op", "kind", "name", "file", "line" } do
    result[field] = case[field]
  end
  for _, outcome in ipairs(outcomes) do
    result.status = SEVERITY[outcome.status] > SEVERITY[result.status] and outcome.status or result.status
    result.seconds = result.seconds + (outcome.seconds or 0)
  end
  return result
end

---A kernel may decline a case that is meant for all. But a case that it was named in, or that every kernel
---declines, has checked nothing.
---@param case opsh.CaseOutline
---@param groups opsh.Group[]
---@param settings opsh.Settings
local function fail_unchecked(case, groups, settings)
  local is_unchecked = not settings.kernel
  for _, group in ipairs(groups) do
    is_unchecked = is_unchecked and group.verdict.status == "skipped" and not group.share.skip
  end
  for _, group in ipairs(groups) do
    if group.verdict.status == "skipped" and not group.share.skip and (is_unchecked or case.names_kernel) then
      local summary = "nothing was checked: kernel '%s' does not take this case, as %s"
      group.verdict = verdicts.failed("declined", summary, group.share.kernel, group.verdict.lines[1])
    end
  end
end

---@param group opsh.Group
---@param settings opsh.Settings
local function add_replay(group, settings)
  local case, outcome = group.case, assert(group.verdict)
  local environment = fields.merge(case.spec.environment, group.environment)
  outcome.replay = replay.command(case, outcome.kernel, environment, settings)
  if outcome.is_acceptable then
    local command = replay.command(case, settings.kernel, environment, settings)
    table.insert(outcome.lines, ("to accept it: %s --update"):format(command))
  end
end

---@param case opsh.CaseOutline
---@param groups opsh.Group[]
---@param settings opsh.Settings
---@return opsh.Result? nil while it is incomplete
function results.join(case, groups, settings)
  for _, group in ipairs(groups) do
    if not group.verdict then
      return nil
    end
  end
  fail_unchecked(case, groups, settings)
  local outcomes = {}
  for i, group in ipairs(groups) do
    outcomes[i], group.verdict.kernel = group.verdict, group.share.kernel
    if SEVERITY[outcomes[i].status] > SEVERITY.passed and case.spec.order then
      add_replay(group, settings)
    end
  end
  return results.new(case, outcomes)
end

return results
