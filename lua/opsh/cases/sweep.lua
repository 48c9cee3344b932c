-- A `sweep` case: generated cases, forward and gradient, in every dtype that the kernel declares.
--
-- Its parts run side by side, and each decides on its cases alone, so they are the same for any number of workers.
-- The first part has the small cases, which find most faults. The second looks inside the kernel, and the last two
-- share the large cases. A built-in operator's examples are dealt out to all four.

local Agenda = require "opsh.search.agenda"
local Subject = require "opsh.search.subject"
local costs = require "opsh.search.cost"
local fields = require "opsh.fields"
local process = require "opsh.core.process"
local runs = require "opsh.cases.sweep_run"
local tallies = require "opsh.cases.sweep_tally"
local verdicts = require "opsh.verdict"

local SMALL_PART, GUIDED_PART, FIRST_LARGE_PART = 1, 2, 3
---Under `--thorough` a call may take this many times as long.
local THOROUGH_TIMEOUT_FACTOR = 20
local PARTS, THOROUGH_PARTS = 4, 10
local SMALL_BUDGET, BLIND_BUDGET, LARGE_BUDGET = 2.5 * costs.SECOND, 2 * costs.SECOND, 5 * costs.SECOND
---After the large cases some small ones run again, against whatever the large ones left behind.
local REPEATED = 4

---The spaces in which the generator draws a case that the kernel takes. The built-in kernels are held to their
---examples alone unless more is asked for, since every change to opsh runs their sweeps.
---@param agenda opsh.Agenda
---@return opsh.Space[]
local function open_spaces(agenda)
  local subject, spaces = agenda.subject, {}
  local is_asked = subject.is_thorough or next(subject.sizes) or next(subject.attrs)
  local is_drawn = subject.op:get_rules().generate and (subject.kernel.run or is_asked)
  for _, dtype in ipairs(is_drawn and subject.dtypes or {}) do
    local space = subject:space(dtype)
    if space:survey().usual then
      table.insert(spaces, space)
    else
      local obstacle = space:survey().obstacle
      table.insert(agenda.unmet, ("no %s case that the kernel takes was drawn: %s"):format(dtype, obstacle))
    end
  end
  return spaces
end

---All large parts make the same plan. Each case, the costliest first, goes to the one that has least so far.
---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@param unit opsh.Unit
local function add_large(agenda, spaces, unit)
  local subject, part, loads = agenda.subject, unit.part, {}
  local whole, budget = Agenda.new(subject), subject.effort * LARGE_BUDGET
  require("opsh.search.large").add_named(whole, spaces, budget)
  require("opsh.search.large").add_steps(whole, spaces, budget)
  for _, space in ipairs(subject.is_thorough and spaces or {}) do
    require("opsh.search.thorough").add_all_floats(whole, space)
  end
  local list = whole:in_order()
  for i = #list, 1, -1 do
    local lightest = unit.parts
    for other = unit.parts - 1, FIRST_LARGE_PART, -1 do
      lightest = (loads[other] or 0) < (loads[lightest] or 0) and other or lightest
    end
    loads[lightest] = (loads[lightest] or 0) + list[i].cost
    if lightest == part then
      agenda:add { list[i] }
    end
  end
  if part == FIRST_LARGE_PART then
    agenda.left_out, agenda.untried = whole.left_out, whole.untried
    table.move(whole.unmet, 1, #whole.unmet, #agenda.unmet + 1, agenda.unmet)
  end
  for _, space in ipairs(#agenda.runs > 0 and spaces or {}) do
    agenda:add { require("opsh.search.small").plain_case(agenda, space) }
  end
end

---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@param budget number for one dtype; four get twice as much between them
---@param purpose "usual"|"blind"
local function add_small(agenda, spaces, budget, purpose)
  for _, space in ipairs(spaces) do
    require("opsh.search.small").add(agenda, space, agenda.subject.effort * budget / math.sqrt(#spaces), purpose)
  end
end

---@param agenda opsh.Agenda
---@param spaces opsh.Space[]
---@return opsh.Lines?
local function add_guided(agenda, spaces)
  local lines, reason = require("opsh.cases.sweep_instrumented").search(agenda, spaces)
  process.doing("the generator", true)
  if reason then
    table.insert(agenda.untried, "a search of its branches, as " .. reason)
  end
  if not lines then
    add_small(agenda, spaces, BLIND_BUDGET, "blind")
  end
  return lines
end

---@param subject opsh.Subject
---@param unit opsh.Unit
---@return opsh.Agenda
---@return opsh.Space[]
---@return opsh.Lines? lines of the kernel's source that the search reached
local function plan_part(subject, unit)
  process.doing("the generator", true)
  local agenda, part, lines = Agenda.new(subject), unit.part, nil
  local spaces = open_spaces(agenda)
  -- The limit must not run while this process only waits.
  process.doing()
  runs.calibrate(subject, spaces)
  process.doing("the generator", true)
  if part == SMALL_PART then
    add_small(agenda, spaces, SMALL_BUDGET, "usual")
    for _, space in ipairs(subject.is_thorough and spaces or {}) do
      require("opsh.search.thorough").add_giants(agenda, space)
    end
  elseif part == GUIDED_PART and #spaces > 0 then
    lines = add_guided(agenda, spaces)
  elseif #spaces > 0 then
    add_large(agenda, spaces, unit)
  end
  require("opsh.search.examples").add(agenda, function(number)
    return number % unit.parts + 1 == part
  end)
  process.doing()
  return agenda, spaces, lines
end

---@param list opsh.Recipe[] the cheapest first
---@param part integer
local function repeat_small(list, part)
  local first = part >= FIRST_LARGE_PART and not (list[1] or {}).example and 1 or #list // 4 + 1
  table.move(list, first, math.min(first + REPEATED - 1, #list // 2), #list + 1)
end

---@param agenda opsh.Agenda
---@param tally opsh.Tally added to
local function note_agenda(agenda, tally)
  for reason, count in pairs(agenda.left_out) do
    tallies.count(tally.left_out, reason, count)
  end
  for _, field in ipairs { "untried", "unmet" } do
    for _, text in ipairs(agenda[field]) do
      tallies.count(tally[field], text)
    end
  end
end

---@type opsh.CaseRunner
return {
  parts = function(_, _, options)
    return options.thorough and THOROUGH_PARTS or PARTS
  end,
  is_long = true,
  run = function(unit, settings)
    local subject = Subject.new(unit.case, assert(unit.kernel), settings.thorough)
    local agenda, spaces, lines = plan_part(subject, unit)
    local list = agenda:in_order()
    repeat_small(list, unit.part)
    local time_limit = subject.is_thorough and THOROUGH_TIMEOUT_FACTOR * require("opsh.sandbox.worker").time_limit
      or nil
    local result = #list > 0 and runs.run(subject, list, nil, time_limit)
      or { total = verdicts.passed(), tally = tallies.new() }
    if result.failure then
      return require("opsh.cases.sweep_failure").report(subject, list, result.failure)
    end
    note_agenda(agenda, result.tally)
    local failure = lines and require("opsh.cases.sweep_instrumented").sanitize(agenda, spaces, result.tally)
    return failure or fields.merge(result.total, { tally = result.tally, coverage = lines })
  end,
  merge = function(unit, parts)
    local subject = Subject.new(unit.case, assert(unit.kernel))
    local total, tally, seconds = verdicts.passed(), tallies.new(), 0
    for _, part in ipairs(parts) do
      verdicts.absorb(total, part)
      tallies.add(tally, part.tally)
      seconds, total.coverage = seconds + part.seconds, total.coverage or part.coverage
    end
    local lines = total.coverage
    local note = table.concat(tallies.describe(tally, subject, total), "\n")
    total = tallies.find_shortfall(tally, unit.case, subject, total) or total
    total.biases, total.note, total.seconds, total.coverage = nil, note, seconds, lines
    return total
  end,
}
