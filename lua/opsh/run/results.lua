-- Joins the verdicts of a case's units into its result.

local registry = require "opsh.op.registry"
local replay = require "opsh.run.replay"
local scheduler = require "opsh.run.scheduler"
local verdicts = require "opsh.verdict"

local results = {}

local SEVERITY = { skipped = 1, passed = 2, inconclusive = 3, failed = 4 }

---The parts of one case on one kernel.
---@class opsh.Group
---@field unit opsh.Unit the first
---@field verdicts opsh.Verdict[] by part

---The first failing part speaks for all, so the parts after it are not needed.
---@param group opsh.Group
---@return opsh.Verdict? nil while a part that matters is still out
local function join_parts(group)
  for part = 1, group.unit.parts do
    local verdict = group.verdicts[part]
    if not verdict or verdict.status == "failed" then
      return verdict
    end
  end
  local merge = scheduler.runner_of(group.unit).merge
  if not merge then
    return group.verdicts[1]
  end
  local outer = registry.scope()
  registry.enter(group.unit.case.scope)
  local merged = merge(group.unit, group.verdicts)
  registry.enter(outer)
  return merged
end

---@param group opsh.Group
---@param part integer
---@return boolean
function results.is_needed(group, part)
  for earlier = 1, part - 1 do
    if group.verdicts[earlier] and group.verdicts[earlier].status == "failed" then
      return false
    end
  end
  return true
end

---@param case opsh.Case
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
---@param case opsh.Case
---@param outcomes opsh.Verdict[]
---@param settings opsh.Settings
local function fail_unchecked(case, outcomes, settings)
  local is_unchecked = not settings.kernel and results.new(case, outcomes).status == "skipped"
  for i, outcome in ipairs(outcomes) do
    if outcome.status == "skipped" and (is_unchecked or case.given.kernel) then
      local summary = "nothing was checked: kernel '%s' does not take this case, as %s"
      outcomes[i] = verdicts.failed("declined", summary, outcome.kernel, outcome.lines[1])
      outcomes[i].kernel = outcome.kernel
    end
  end
end

---@param case opsh.Case
---@param groups opsh.Group[]
---@param settings opsh.Settings
---@return opsh.Result? nil while it is incomplete
function results.join(case, groups, settings)
  local outcomes = {}
  for i, group in ipairs(groups) do
    outcomes[i] = join_parts(group)
    if not outcomes[i] then
      return nil
    end
    outcomes[i].kernel = group.unit.kernel and group.unit.kernel.name
  end
  fail_unchecked(case, outcomes, settings)
  for _, outcome in ipairs(outcomes) do
    if SEVERITY[outcome.status] > SEVERITY.passed and case.spec then
      outcome.replay = replay.command(case, outcome.kernel, settings)
      if outcome.is_acceptable then
        table.insert(
          outcome.lines,
          ("to accept it: %s --update"):format(replay.command(case, settings.kernel, settings))
        )
      end
    end
  end
  return results.new(case, outcomes)
end

return results
