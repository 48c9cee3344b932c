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
---@param changes opsh.Change[]
local function add_time_changes(timed, changes)
  local since = 1
  for i = 2, #timed do
    local usual = usual_time(timed, since, i - 1)
    local way = departure(timed[i], usual)
    if way ~= 0 and (i == #timed or departure(timed[i + 1], usual) == way) then
      changes[#changes + 1] = { point = timed[i], median = usual }
      since = i
    end
  end
end

---@param points opsh.Point[]
---@param changes opsh.Change[]
local function add_verdict_changes(points, changes)
  for i = 2, #points do
    if points[i].status ~= points[i - 1].status then
      changes[#changes + 1] = { point = points[i], status = points[i - 1].status }
    end
  end
end

local COLUMNS = "run, status, message, tolerance_used, median, spread, baseline, against"
local RECENT = ("SELECT * FROM (SELECT %s FROM results WHERE series = ? ORDER BY run DESC LIMIT ?) ORDER BY run"):format(
  COLUMNS
)
-- The last result with another verdict than the given one, and the result after it.
local OLDER_CHANGE = ([[
SELECT %s FROM results WHERE series = ?1 AND run >= (
  SELECT run FROM results WHERE series = ?1 AND run < ?2 AND status <> ?3 ORDER BY run DESC LIMIT 1
) ORDER BY run LIMIT 2]]):format(COLUMNS)

---@param db opsh.Database
---@return fun(sql: string, ...: any): opsh.Point[]
local function point_reader(db)
  local runs = {}
  return function(sql, ...)
    local points = db:run(sql, ...)
    for _, point in ipairs(points) do
      runs[point.run] = runs[point.run] or db:run("SELECT * FROM runs WHERE run = ?", point.run)[1]
      point.run = runs[point.run]
      if not point.run or type(point.status) ~= "string" then
        db:refuse "database disk image is malformed"
      end
    end
    return points
  end
end

---@param a opsh.Change
---@param b opsh.Change
---@return boolean
local function is_earlier(a, b)
  if a.point == b.point then
    return a.status ~= nil and b.status == nil
  end
  return a.point.run.run < b.point.run.run
end

---@param trend any a row of `series`, which becomes the trend
---@param read_points fun(sql: string, ...: any): opsh.Point[]
---@param limit integer
local function fill(trend, read_points, limit)
  local points, timed, changes = read_points(RECENT, trend.series, limit), {}, {}
  add_verdict_changes(points, changes)
  if #changes == 0 and #points == limit then
    add_verdict_changes(read_points(OLDER_CHANGE, trend.series, points[1].run.run, points[1].status), changes)
  end
  for _, point in ipairs(points) do
    timed[#timed + 1] = (point.median or 0) > 0 and point or nil
  end
  add_time_changes(timed, changes)
  table.sort(changes, is_earlier)
  trend.points, trend.timed, trend.changes = points, timed, changes
end

---Calls `visit` with the trend of each series whose id holds `filter`, by machine and then by id. A trend has the last
---`limit` results and their changes; if the verdict did not change among them, its last change however long ago.
---@param path string
---@param filter string
---@param limit integer
---@param visit fun(trend: opsh.Trend)
function trends.each(path, filter, limit, visit)
  local db <close> = history.read(path)
  local read_points = point_reader(db)
  local matching = db:run("SELECT * FROM series WHERE instr(id, ?) ORDER BY cpu, isa, threads, id, kernel", filter)
  for i, trend in ipairs(matching) do
    fill(trend, read_points, limit)
    if #trend.points > 0 then
      visit(trend)
    end
    matching[i] = {} -- Lets the points be collected.
  end
end

return trends
