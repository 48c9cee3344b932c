-- Timing history as SVG charts: the time of each run, its baseline, and the commits at which it changed.

local tables = require "opsh.report.html.tables"
local text = require "opsh.report.text"
local words_for = require "opsh.report.trend"

local markup = text.markup
local charts = {}

local WIDTH, HEIGHT = 360, 150
local LEFT, RIGHT, TOP, BOTTOM = 54, 350, 10, 128
local LABEL_WIDTH = 56

---@class opsh.Scale
---@field high number the seconds at the top; the bottom is 0
---@field x fun(index: number): number
---@field y fun(seconds: number): number

---The first of 1, 2, 3, 4, 6, 8 and 10 times a power of ten that is above the value.
---@param value number
---@return number
local function round_above(value)
  local power = 10.0 ^ (math.log(value, 10) // 1)
  for _, step in ipairs { 2, 3, 4, 6, 8 } do
    if step * power > value then
      return step * power
    end
  end
  return 10 * power
end

---@param points opsh.Point[]
---@return opsh.Scale
local function scale_for(points)
  local largest = 0
  for _, point in ipairs(points) do
    largest = math.max(largest, point.median, point.baseline or 0)
  end
  local high = round_above(largest)
  return {
    high = high,
    x = function(index)
      return LEFT + (RIGHT - LEFT) * (index - 0.5) / #points
    end,
    y = function(seconds)
      return BOTTOM - (BOTTOM - TOP) * seconds / high
    end,
  }
end

---@param scale opsh.Scale
---@return string[]
local function time_axis(scale)
  local ticks = {}
  for i, seconds in ipairs { 0, scale.high / 2, scale.high } do
    local y, label = scale.y(seconds), seconds > 0 and text.duration(seconds) or "0"
    local tick = '<path class="grid" d="M%d %.1fH%d"/><text x="%d" y="%.1f" text-anchor="end">%s</text>'
    ticks[i] = markup(tick, LEFT, y, RIGHT, LEFT - 6, y + 4, label)
  end
  return ticks
end

---Labels the runs that changed, newest first, and then the two ends, as far as there is room.
---@param trend opsh.Trend
---@param scale opsh.Scale
---@return string[]
local function commit_axis(trend, scale)
  local index_of, wanted, taken, labels = {}, { #trend.timed, 1 }, {}, {}
  for i, point in ipairs(trend.timed) do
    index_of[point] = i
  end
  for _, change in ipairs(trend.changes) do
    if change.median and index_of[change.point] then
      table.insert(wanted, 1, index_of[change.point])
      labels[#labels + 1] = markup('<path class="step" d="M%.1f %dV%d"/>', scale.x(wanted[1]), TOP, BOTTOM + 5)
    end
  end
  for _, index in ipairs(wanted) do
    local x, point, has_room = math.min(scale.x(index), WIDTH - LABEL_WIDTH / 2), trend.timed[index], true
    for _, other in ipairs(taken) do
      has_room = has_room and math.abs(x - other) >= LABEL_WIDTH
    end
    if has_room then
      taken[#taken + 1] = x
      local label = words_for.commit(point) or ("run %d"):format(point.run.number)
      labels[#labels + 1] = markup('<text x="%.1f" y="%d" text-anchor="middle">%s</text>', x, HEIGHT - 5, label)
    end
  end
  return labels
end

---@param points opsh.Point[]
---@param scale opsh.Scale
---@return string[]
local function curves(points, scale)
  local times, baselines, dots = {}, {}, {}
  for i, point in ipairs(points) do
    local x, y = scale.x(i), scale.y(point.median)
    local about = ("%s: %s, %s"):format(words_for.when(point), text.duration(point.median), point.status)
    times[i] = ("%.1f,%.1f "):format(x, y)
    dots[i] =
      markup('<circle class="%s" cx="%.1f" cy="%.1f" r="2.6"><title>%s</title></circle>', point.status, x, y, about)
    if point.baseline then
      local start = i > 1 and points[i - 1].baseline and "L" or "M"
      baselines[#baselines + 1] = ("%s%.1f %.1fH%.1f"):format(
        start,
        scale.x(i - 0.5),
        scale.y(point.baseline),
        scale.x(i + 0.5)
      )
    end
  end
  return { markup('<path class="baseline" d="%s"/><polyline points="%s"/>%s', baselines, times, dots) }
end

---@param trend opsh.Trend
---@return string
local function chart(trend)
  local scale, last = scale_for(trend.timed), trend.timed[#trend.timed]
  local dashed = last.baseline and (". Dashed: %s, %s"):format(last.against or "baseline", text.duration(last.baseline))
  return markup(
    '<figure class="chart"><h3>%s</h3><p>%s</p><svg role="img" aria-label="Time per call, by run" viewBox="0 0 %d %d">'
      .. "%s%s%s</svg><figcaption>Latest: %s%s%s</figcaption></figure>\n",
    words_for.title(trend),
    text.machine(trend),
    WIDTH,
    HEIGHT,
    time_axis(scale),
    commit_axis(trend, scale),
    curves(trend.timed, scale),
    text.duration(last.median),
    dashed or "",
    { tables.changes(trend) }
  )
end

---One chart for each trend that has times.
---@param trends opsh.Trend[]
---@return string
function charts.grid(trends)
  local figures = {}
  for _, trend in ipairs(trends) do
    figures[#figures + 1] = #trend.timed > 0 and chart(trend) or nil
  end
  return #figures > 0 and markup('<div class="charts">\n%s</div>\n', figures) or ""
end

return charts
