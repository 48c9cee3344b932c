-- `opsh history [FILTER]` and `opsh history merge DB ...`.

local database = require "opsh.store.database"
local history = require "opsh.store.history"
local output = require "opsh.report.output"
local problem = require "opsh.problem"
local text = require "opsh.report.text"
local trends = require "opsh.store.trends"
local words_for = require "opsh.report.trend"

local command = {}

local DEFAULT_RUNS = 20
local MARKS = { passed = ".", failed = "F", inconclusive = "?" }
local BARS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }
-- The bars span at least this factor, so that noise looks flat.
local SMALLEST_SPAN = 1.5

---One character per run: a bar for a time, else the verdict.
---@param trend opsh.Trend
---@return string
local function sparkline(trend)
  local low, high, marks = math.huge, 0, {}
  for _, point in ipairs(trend.timed) do
    low, high = math.min(low, point.median), math.max(high, point.median)
  end
  local span = math.max(high, low * SMALLEST_SPAN) - low
  for i, point in ipairs(trend.points) do
    local bar = point.median and BARS[1 + ((point.median - low) / span * (#BARS - 1) + 0.5) // 1]
    marks[i] = bar or MARKS[point.status] or "?"
  end
  return table.concat(marks)
end

---@param trend opsh.Trend
---@param width integer
---@param lines string[]
local function add_trend(trend, width, lines)
  local last = trend.points[#trend.points]
  lines[#lines + 1] = ("  %s%s  %-12s %8s  %s"):format(
    (" "):rep(width - #trend.points),
    sparkline(trend),
    text.line(last.status),
    last.median and text.duration(last.median) or "",
    words_for.title(trend)
  )
  for _, change in ipairs(trend.changes) do
    lines[#lines + 1] = "      " .. words_for.change(change)
  end
end

---@param path string
---@param filter string
---@param limit integer
local function show(path, filter, limit)
  local lines, machine = {}, nil
  trends.each(path, filter, limit, function(trend)
    if text.machine(trend) ~= machine then
      machine = text.machine(trend)
      lines[#lines + 1] = (#lines > 0 and "\n" or "") .. text.line(machine)
    end
    add_trend(trend, math.min(limit, DEFAULT_RUNS), lines)
  end)
  if #lines == 0 then
    local of = filter == "" and "" or (' of a case whose id holds "%s"'):format(filter)
    lines[1] = text.line(("%s has no runs%s; --record adds one"):format(path, of))
  end
  output.print(lines)
end

---@param path string
---@param sources string[]
local function merge(path, sources)
  if #sources == 0 then
    problem.raise "usage: opsh history merge DB ..."
  end
  database.must_exist(sources)
  output.print { text.line(("added %s to %s"):format(text.count(history.merge(path, sources), "run"), path)) }
end

---@param words string[]
---@param options { db: string, filter: string?, limit: integer? }
---@return integer status
function command.main(words, options)
  local path = history.beside(options.db)
  if words[1] == "merge" then
    merge(path, table.move(words, 2, #words, 1, {}))
  elseif #words + (options.filter and 1 or 0) > 1 then
    problem.raise "usage: opsh history [FILTER], with one filter; quote it if it holds spaces"
  else
    show(path, words[1] or options.filter or "", options.limit or DEFAULT_RUNS)
  end
  return 0
end

return command
