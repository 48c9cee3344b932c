-- Runs cases, tells the reporters, and under --update stores what was accepted.

local results = require "opsh.run.results"
local scheduler = require "opsh.run.scheduler"
local selection = require "opsh.run.select"
local system = require "opsh.core.system"
local verdicts = require "opsh.verdict"

local run = {}

---@class opsh.Settings: opsh.Options
---@field paths string[]
---@field libraries string[] specs that only declare kernels or operators
---@field declared opsh.Case[] all cases, chosen or not

---@class opsh.Entry
---@field case opsh.Case
---@field groups opsh.Group[]
---@field result? opsh.Result

---@param case opsh.Case
---@param settings opsh.Settings
---@param units opsh.Unit[] added to
---@param group_of table<opsh.Unit, opsh.Group> added to
---@return opsh.Entry
local function plan_case(case, settings, units, group_of)
  local entry = { case = case, groups = {} }
  local why = case.skip or case.kind == "timing" and not settings.timing and "timing cases run only with --timing"
  if why then
    entry.result = results.new(case, { verdicts.skipped(why) })
    return entry
  end
  local parts = require("opsh.cases." .. case.kind).parts or 1
  for i, kernel in ipairs(selection.kernels(case, settings)) do
    local group = { verdicts = {} }
    for part = 1, parts do
      local unit = { case = case, kernel = kernel or nil, part = part, parts = parts }
      units[#units + 1], group_of[unit], group.unit = unit, group, group.unit or unit
    end
    entry.groups[i] = group
  end
  return entry
end

---@param reporters opsh.Reporter[]
---@param event string
---@param value any
local function tell(reporters, event, value)
  for _, reporter in ipairs(reporters) do
    if reporter[event] then
      reporter[event](value)
    end
  end
end

---Nothing is accepted from a case in which any kernel fell short.
---@param finished opsh.Result[]
---@param settings opsh.Settings
local function store_accepted(finished, settings)
  local goldens, baselines = {}, {}
  for _, result in ipairs(finished) do
    local golden
    for _, outcome in ipairs(result.status == "passed" and result.outcomes or {}) do
      ---@cast outcome opsh.Verdict
      golden, baselines[#baselines + 1] = golden or outcome.golden, outcome.baseline
    end
    goldens[#goldens + 1] = golden
  end
  if #goldens + #baselines > 0 then
    require("opsh.store.goldens").update(settings.db, { goldens = goldens, baselines = baselines })
  end
end

---@param settings opsh.Settings
---@return any store a function that opens it when first called; to be closed
local function lazy_store(settings)
  local store
  return setmetatable({}, {
    __call = function()
      store = store or require("opsh.store.goldens").open(settings.db)
      return store
    end,
    __close = function()
      local _ <close> = store
    end,
  })
end

---@param cases opsh.Case[]
---@param settings opsh.Settings
---@param report fun(result: opsh.Result) called in the cases' order
local function run_all(cases, settings, report)
  local entries, entry_of, units, group_of, reported = {}, {}, {}, {}, 0
  for i, case in ipairs(cases) do
    entries[i] = plan_case(case, settings, units, group_of)
    entry_of[case] = entries[i]
  end
  local function report_ready()
    while entries[reported + 1] and entries[reported + 1].result do
      reported = reported + 1
      report(entries[reported].result)
    end
  end
  local store <close> = lazy_store(settings)
  report_ready()
  scheduler.run(units, {
    settings = settings,
    prepare = function(unit)
      local prepare = scheduler.runner_of(unit).prepare
      if prepare then
        prepare(unit, store)
      end
    end,
    is_needed = function(unit)
      return results.is_needed(group_of[unit], unit.part)
    end,
    finish = function(unit, verdict)
      local entry = entry_of[unit.case]
      group_of[unit].verdicts[unit.part], unit.stored = verdict, nil
      entry.result = entry.result or results.join(unit.case, entry.groups, settings)
      report_ready()
    end,
  })
  assert(reported == #cases, "a case was left without a verdict")
end

---@param cases opsh.Case[] already chosen
---@param settings opsh.Settings
---@param reporters opsh.Reporter[]
---@return opsh.Summary
function run.cases(cases, settings, reporters)
  local summary, started = { passed = 0, failed = 0, skipped = 0, inconclusive = 0, results = {} }, system.clock()
  tell(reporters, "start", {
    paths = settings.paths,
    total = #cases,
    seed = settings.seed,
    isa = system.isa(),
    threads = system.threads(),
    shard = settings.shard,
    database = settings.db,
  })
  run_all(cases, settings, function(result)
    summary[result.status] = summary[result.status] + 1
    table.insert(summary.results, result)
    tell(reporters, "result", result)
  end)
  if settings.update then
    store_accepted(summary.results, settings)
  end
  summary.seconds = system.clock() - started
  tell(reporters, "finish", summary)
  return summary
end

---@param summary opsh.Summary
---@return integer
function run.exit_status(summary)
  return summary.failed > 0 and 1 or summary.inconclusive > 0 and 3 or summary.passed == 0 and 2 or 0
end

return run
