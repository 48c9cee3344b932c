-- Reads each case's recent results from the history, and finds the runs at which they changed.

local history = require "opsh.store.history"

local trends = {}

-- A time has changed if it moved by this factor, and by this many times its spread.
local SMALLEST_STEP, SPREADS = 1.1, 3
-- How many earlier times tell what is usual.
local MEMORY = 7

---A row of `results`, whose `run` is the row of `runs`.
---@class opsh.Point
---@field run { run: integer, number: integer, recorded: string, git_commit: string?, dirty: integer }
---@field status opsh.Status
---@field message? string
---@field tolerance_used? number
---@field median? number
---@field spread? number
---@field baseline? number
---@field against? string

---@class opsh.Change
---@field point opsh.Point the first with the new verdict or time
---@field status? opsh.Status the verdict before
---@field median? number the usual time before

---One case on one kernel and machine.
---@class opsh.Trend: opsh.Machine
---@field id string
---@field kernel string empty if none
---@field points opsh.Point[] oldest first
---@field timed opsh.Point[] those with a time
---@field changes opsh.Change[] oldest first

---The median of the last few times among points[from] to points[to].
---@param points opsh.Point[]
---@param from integer
---@param to integer
---@return number
local function usual_time(points, from, to)
  local times = {}
  for i = math.max(from, to - MEMORY + 1), to do
    times[#times + 1] = points[i].median
  end
  table.sort(times)
  return (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2
end

---@param point opsh.Point
---@param usual number
---@return integer way 1 if clearly slower, -1 if clearly faster, else 0
local function departure(point, usual)
  local step = math.max(SMALLEST_STEP, 1 + SPREADS * (point.spread or 0))
  return point.median > usual * step and 1 or point.median * step < usual and -1 or 0
end

---A step counts if the next run confirms it, or if there is no next run yet; one slow run between two usual ones is
---noise.
---@param timed opsh.Point[]
---@return opsh.Change[]
local function time_changes(timed)
  local changes, since = {}, 1
  for i = 2, #timed do
    local usual = usual_time(timed, since, i - 1)
    local way = departure(timed[i], usual)
    if way ~= 0 and (i == #timed or departure(timed[i + 1], usual) == way) then
      changes[#changes + 1] = { point = timed[i], median = usual }
      since = i
    end
  end
  return changes
end

---@param points opsh.Point[]
---@return opsh.Change[]
local function verdict_changes(points)
  local changes = {}
  for i = 2, #points do
    if points[i].status ~= points[i - 1].status then
      changes[#changes + 1] = { point = points[i], status = points[i - 1].status }
    end
  end
  return changes
end

local RUN_TYPES = { run = "integer", number = "integer", recorded = "string", git_commit = "string nil" }
local SERIES_TYPES = { id = "string", kernel = "string", cpu = "string", isa = "string", threads = "integer" }
-- Results are many, so SQL gives them their types.
local POINTS = [[
SELECT run, CAST(coalesce(status, '') AS TEXT) AS status, CAST(message AS TEXT) AS message, against,
  tolerance_used + 0.0 AS tolerance_used, spread + 0.0 AS spread, baseline + 0.0 AS baseline,
  iif(median + 0.0 > 0, median + 0.0, NULL) AS median
FROM results]]
local RECENT = "SELECT * FROM (" .. POINTS .. " WHERE series = ? ORDER BY run DESC LIMIT ?) ORDER BY run"
-- The last result before run ?2 with another verdict than ?3, and the result after it.
local OLDER_VERDICT = POINTS
  .. [[ WHERE series = ?1 AND run >= (
  SELECT run FROM results WHERE series = ?1 AND run < ?2 AND status <> ?3 ORDER BY run DESC LIMIT 1
) ORDER BY run LIMIT 2]]
-- The last run before ?2 whose time, like the one before it, was not between ?3 and ?4.
local OLDER_TIME = [[
SELECT run, status FROM results AS this WHERE series = ?1 AND run < ?2 AND median + 0.0 > 0
AND median NOT BETWEEN ?3 AND ?4 AND coalesce((
  SELECT median FROM results WHERE series = ?1 AND run < this.run AND median + 0.0 > 0 ORDER BY run DESC LIMIT 1
), median) NOT BETWEEN ?3 AND ?4 ORDER BY run DESC LIMIT 1]]
local TIMES_UP_TO = POINTS .. " WHERE series = ? AND run <= ? AND median + 0.0 > 0 ORDER BY run DESC LIMIT " .. MEMORY
local TIME_AFTER = POINTS .. " WHERE series = ? AND run > ? AND median + 0.0 > 0 ORDER BY run LIMIT 1"

---@alias opsh.PointReader fun(sql: string, ...: any): opsh.Point[]

---@param db opsh.Database
---@return opsh.PointReader
local function point_reader(db)
  local runs = {}
  return function(sql, ...)
    local points = db:run(sql, ...)
    for _, point in ipairs(points) do
      local run = runs[point.run] or db:expect(db:run("SELECT * FROM runs WHERE run = ?", point.run)[1], RUN_TYPES)
      runs[point.run], point.run = run, run
    end
    return points
  end
end

---@param a opsh.Change
---@param b opsh.Change
---@return boolean
local function is_earlier(a, b)
  if a.point.run == b.point.run then
    return a.status ~= nil and b.status == nil
  end
  return a.point.run.run < b.point.run.run
end

---The step to today's times, found by SQL so that a long history is never loaded. A slow drift has none.
---@param read_points opsh.PointReader
---@param series integer
---@param timed opsh.Point[]
---@return opsh.Change?
local function older_time_change(read_points, series, timed)
  local today = usual_time(timed, 1, #timed)
  local until_run = (timed[2] or timed[1]).run.run
  local last = read_points(OLDER_TIME, series, until_run, today / SMALLEST_STEP, today * SMALLEST_STEP)[1]
  if last then
    local before, point =
      read_points(TIMES_UP_TO, series, last.run.run), read_points(TIME_AFTER, series, last.run.run)[1]
    local usual = #before > 0 and usual_time(before, 1, #before)
    return usual and point and departure(point, usual) ~= 0 and { point = point, median = usual } or nil
  end
end

---@param trend any a row of `series`, which becomes the trend
---@param read_points opsh.PointReader
---@param limit integer
local function fill(trend, read_points, limit)
  local points, timed = read_points(RECENT, trend.series, limit), {}
  for _, point in ipairs(points) do
    timed[#timed + 1] = point.median and point or nil
  end
  local changes, steps, has_older = verdict_changes(points), time_changes(timed), #points == limit
  if has_older and #changes == 0 then
    changes = verdict_changes(read_points(OLDER_VERDICT, trend.series, points[1].run.run, points[1].status))
  end
  -- Only older runs can tell whether the first time here was usual or an outlier.
  if has_older and steps[1] and steps[1].point == timed[2] then
    table.remove(steps, 1)
  end
  if has_older and #steps == 0 and #timed > 0 then
    steps[1] = older_time_change(read_points, trend.series, timed)
  end
  table.sort(table.move(steps, 1, #steps, #changes + 1, changes), is_earlier)
  trend.points, trend.timed, trend.changes = points, timed, changes
end

---Calls `visit` with the trend of each series whose id holds `filter`, by machine and then by id. A trend has the last
---`limit` results and their changes. If its verdict or time did not change among them, it has the last such change
---however long ago.
---@param path string
---@param filter string
---@param limit integer
---@param visit fun(trend: opsh.Trend)
function trends.each(path, filter, limit, visit)
  local db <close> = history.read(path)
  local read_points = point_reader(db)
  local matching = db:run("SELECT * FROM series WHERE instr(id, ?) ORDER BY cpu, isa, threads, id, kernel", filter)
  for i, trend in ipairs(matching) do
    fill(db:expect(trend, SERIES_TYPES), read_points, limit)
    if #trend.points > 0 then
      visit(trend)
    end
    matching[i] = {} -- Lets the points be collected.
  end
end

return trends
