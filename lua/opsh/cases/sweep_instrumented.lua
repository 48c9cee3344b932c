-- The part of a sweep that looks inside a kernel given as source: a search on its traced build, and then its sanitized
-- build. Values are judged only on the build that the user asked for.

local Agenda = require "opsh.search.agenda"
local Subject = require "opsh.search.subject"
local costs = require "opsh.search.cost"
local coverage = require "opsh.native.coverage"
local fields = require "opsh.fields"
local process = require "opsh.core.process"
local runs = require "opsh.cases.sweep_run"
local small = require "opsh.search.small"
local source = require "opsh.source"
local tallies = require "opsh.cases.sweep_tally"
local verdicts = require "opsh.verdict"
local workers = require "opsh.sandbox.worker"

local instrumented = {}

local TRACING_BUDGET, CHECKING_BUDGET = 1.3 * costs.SECOND, 2 * costs.SECOND
---What the cases would cost to check. Under the sanitizers they are only run, which takes about a third of that.
local SEED_BUDGET, SANITIZED_SMALL_BUDGET, SANITIZED_LARGE_BUDGET = 0.5 * costs.SECOND, costs.SECOND, costs.SECOND
---A kernel that allocates for each row is many times slower under AddressSanitizer.
local MOST_SANITIZED_ELEMENTS = 1 << 24
local MOST_SEED_EXAMPLES, LONGEST_SEED_EXAMPLE = 300, 70

---@param agenda opsh.Agenda
---@return opsh.Recipe[] in the order in which they were added
local function as_added(agenda)
  local list = {}
  for _, run in ipairs(agenda.runs) do
    table.insert(list, run[1])
  end
  return list
end

---A share of a built-in operator's examples, which reach the lines that need structure in the values.
---@param subject opsh.Subject
---@return opsh.Recipe[]
local function some_examples(subject)
  local agenda, list = Agenda.new(subject), {}
  require("opsh.search.examples").add(agenda, function()
    return true
  end)
  for _, recipe in ipairs(as_added(agenda)) do
    if recipe.cost <= LONGEST_SEED_EXAMPLE then
      table.insert(list, recipe)
    end
  end
  return runs.spread(list, MOST_SEED_EXAMPLES)
end

---@param subject opsh.Subject
---@param spaces opsh.Space[]
---@return opsh.Recipe[] a plain case in each dtype, and then the others by turns
local function list_seeds(subject, spaces)
  local lists, seeds = { some_examples(subject) }, {}
  for i, space in ipairs(spaces) do
    local agenda = Agenda.new(subject)
    small.add(agenda, space, SEED_BUDGET / #spaces, "seeds")
    seeds[i], lists[i + 1] = small.plain_case(agenda, space), as_added(agenda)
  end
  for turn = 1, math.maxinteger do
    local count = #seeds
    for _, list in ipairs(lists) do
      seeds[#seeds + 1] = list[turn]
    end
    if #seeds == count then
      break
    end
  end
  return seeds
end

---@param agenda opsh.Agenda
---@param seeds opsh.Recipe[]
---@param stop_at? integer
---@return table
local function search_here(agenda, seeds, stop_at)
  local subject, has_started, reason = agenda.subject, coverage.start()
  if not has_started then
    return { reason = reason }
  end
  local edges = require("opsh.search.guide").search {
    agenda = agenda,
    seeds = seeds,
    budget = subject.effort * TRACING_BUDGET,
    check_budget = subject.effort * CHECKING_BUDGET,
    stop_at = stop_at,
    is_threaded = require("opsh.native").uses_threads(),
    plan = function(recipe)
      return runs.call_of(subject, recipe, tallies.new())
    end,
  }
  process.doing()
  return { runs = agenda.runs, left_out = agenda.left_out, lines = edges and coverage.lines(edges) }
end

---Adds the cases that the search finds. A crash of the traced build ends it, and the real build then gets that case.
---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@return opsh.Lines? lines nil if there was nothing to trace
---@return string? reason why a source could not be traced
function instrumented.search(agenda, spaces)
  if not require("opsh.native").has_sources() then
    return nil
  end
  local seeds = list_seeds(agenda.subject, spaces)
  process.doing()
  local is_built, reason = coverage.prepare()
  if not is_built then
    return nil, reason
  end
  local result, ending = runs.isolate(function()
    return search_here(agenda, seeds)
  end)
  if ending and ending.progress > 0 then
    result = runs.isolate(function()
      return search_here(agenda, seeds, ending.progress)
    end)
    table.insert(agenda.untried, "the rest of the search, as the traced build did not survive a case")
  end
  if not (result and result.lines) then
    return nil, result and result.reason or ending and "the traced build did not survive"
  end
  for _, run in ipairs(result.runs) do
    agenda:add(run)
  end
  agenda.left_out = result.left_out
  return result.lines
end

---Runs in the process that has the sanitized build.
---@param unit opsh.Unit
---@param list opsh.Recipe[]
---@return { verdict?: opsh.Verdict, count?: integer, leaks?: table<string, integer>, error?: string }
function instrumented.run_sanitized(unit, list)
  local ok, result = xpcall(function()
    local subject = Subject.new(unit.case, assert(unit.kernel))
    subject.is_bare = true
    local found = runs.run(subject, list)
    if found.failure then
      return { verdict = require("opsh.cases.sweep_failure").report(subject, list, found.failure) }
    end
    return { count = found.tally.counts.ran, leaks = found.tally.leaks }
  end, source.locate)
  return ok and result or { error = source.text(result) }
end

---@param subject opsh.Subject
---@param recipe opsh.Recipe
---@return boolean
local function is_sanitizable(subject, recipe)
  return (recipe.elements or 0) <= subject.effort * MOST_SANITIZED_ELEMENTS
end

---@param agenda opsh.Agenda of the search
---@param spaces opsh.Space[]
---@return opsh.Recipe[]
local function list_sanitized(agenda, spaces)
  local subject = agenda.subject
  local own, long = Agenda.new(subject), Agenda.new(subject)
  process.doing("the generator", true)
  for _, space in ipairs(spaces) do
    small.add(own, space, subject.effort * SANITIZED_SMALL_BUDGET / #spaces, "sanitized")
  end
  require("opsh.search.large").add_steps(long, spaces, subject.effort * SANITIZED_LARGE_BUDGET)
  process.doing()
  -- Only sizes and choices matter here, so other values of the same case add nothing.
  local seen = {}
  for _, list in ipairs { as_added(agenda), as_added(long), some_examples(subject) } do
    for _, recipe in ipairs(list) do
      local key = { recipe.dtype, recipe.example and recipe.seed or "" }
      for _, name in ipairs(fields.sorted_keys(recipe.draws)) do
        key[#key + 1] = tostring(recipe.draws[name])
      end
      if not seen[table.concat(key, " ")] and is_sanitizable(subject, recipe) then
        seen[table.concat(key, " ")] = true
        own:add { recipe }
      end
    end
  end
  return own:in_order()
end

---@param report string a sanitizer's
---@return string without the frames of opsh, which follow libffi's, and without the map of shadow bytes
local function essence(report)
  local lines, is_ours = {}, false
  for line in report:gsub("\nShadow bytes around.*", "\n"):gmatch "[^\n]*\n" do
    is_ours = line:find "^%s+#%d+ " ~= nil and (is_ours or line:find "libffi" ~= nil)
    if not is_ours then
      table.insert(lines, line)
    end
  end
  return table.concat(lines)
end

---@param list opsh.Recipe[]
---@param tally opsh.Tally added to
---@return opsh.Verdict? failure
local function call_sanitized(list, tally)
  local result, ending, printed, problem =
    require("opsh.sandbox.fresh").call("sanitized", "opsh.cases.sweep_instrumented", "run_sanitized", list)
  if problem then
    return tallies.count(tally.untried, "the sanitizers, as " .. problem:match "[^\n]*")
  elseif ending then
    local lines = require("opsh.sandbox.ending").lines(ending, workers.time_limit)
    return fields.merge(verdicts.failed("accident", lines), { printed = printed })
  elseif result.error then
    error(result.error, 0)
  elseif result.verdict then
    table.insert(
      result.verdict.lines,
      'This showed in a sanitized build. For that case, add "-fsanitize=address,undefined" to `cflags`.'
    )
    result.verdict.printed = result.verdict.printed and essence(result.verdict.printed)
    return result.verdict
  end
  tallies.count(tally.counts, "sanitized", result.count or 0)
  tally.leaks = result.leaks
end

---@param agenda opsh.Agenda of the search, all of whose cases have passed
---@param spaces opsh.Space[]
---@param tally opsh.Tally added to
---@return opsh.Verdict? failure
function instrumented.sanitize(agenda, spaces, tally)
  return call_sanitized(list_sanitized(agenda, spaces), tally)
end

---Runs cases again in the sanitized build, if there can be one.
---@param subject opsh.Subject
---@param list opsh.Recipe[]
---@return opsh.Verdict? failure
function instrumented.replay(subject, list)
  local kept = {}
  for _, recipe in ipairs(list) do
    if is_sanitizable(subject, recipe) then
      table.insert(kept, recipe)
    end
  end
  return require("opsh.native").has_sources() and call_sanitized(kept, tallies.new()) or nil
end

return instrumented
