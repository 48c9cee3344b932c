-- The page's tables: cases with the share of their tolerance used, timings, and verdicts over time.

local text = require "opsh.report.text"
local words_for = require "opsh.report.trend"

local markup = text.markup
local tables = {}

local SHOWN_CHANGES = 3

---@param status opsh.Status
---@return string
function tables.badge(status)
  return markup('<b class="badge %s">%s</b>', status, status)
end

---@param headings string[]
---@param rows string[]
---@return string
local function grid(headings, rows)
  local head = "<th>" .. table.concat(headings, "</th><th>") .. "</th>"
  return #rows > 0 and markup("<table>\n<thead><tr>%s</tr></thead>\n%s</table>\n", { head }, rows) or ""
end

---@param status opsh.Status
---@param title string
---@param small string markup under the title
---@param ... string markup for the other cells
---@return string
local function row(status, title, small, ...)
  local cells = table.concat({ ... }, "</td><td>")
  return markup("<tr><td>%s</td><td>%s%s</td><td>%s</td></tr>\n", { tables.badge(status) }, title, { small }, { cells })
end

---@param note? string
---@return string
local function small(note)
  return note and markup("<small>%s</small>", note) or ""
end

---@param share? number
---@return string
local function meter(share)
  if not share then
    return ""
  end
  local fits = share <= 1
  local label = fits and ("%.3g%%"):format(100 * share)
    or share < math.huge and (share < 100 and "%.3gx" or share < 1e6 and "%.0fx" or "%.0ex"):format(share)
    or "∞"
  local bar = '<span class="meter"><i class="%s" style="width:%.1f%%"></i></span>%s'
  return markup(bar, fits and "passed" or "failed", fits and 100 * share or 100, label)
end

---@param results opsh.Result[]
---@param row_of fun(title: string, outcome: opsh.Outcome): string?
---@return string[]
local function outcome_rows(results, row_of)
  local rows = {}
  for _, result in ipairs(results) do
    for _, outcome in ipairs(result.outcomes) do
      rows[#rows + 1] = row_of(words_for.title { id = result.id, kernel = outcome.kernel }, outcome)
    end
  end
  return rows
end

---@param results opsh.Result[]
---@return string
function tables.cases(results)
  local rows = outcome_rows(results, function(title, outcome)
    local worst = outcome.worst_error and ("worst error %.2g"):format(outcome.worst_error)
    local note = outcome.lines and outcome.lines[1] or outcome.note
    return row(outcome.status, title, small(note), meter(outcome.tolerance_used) .. small(worst))
  end)
  return grid({ "Verdict", "Case", "Tolerance used" }, rows)
end

---@param timing opsh.Timing
---@return string
local function comparison(timing)
  if not timing.ratio then
    return ""
  end
  local limit = timing.limit and (", limit %.2fx"):format(timing.limit) or ""
  return ("%.2fx"):format(timing.ratio) .. small(("of %s%s"):format(timing.against or "baseline", limit))
end

---@param results opsh.Result[]
---@return string
function tables.timings(results)
  local rows = outcome_rows(results, function(title, outcome)
    local timing = outcome.timing
    if timing then
      local details = ("±%.1f%%, %.3g GB/s"):format(100 * timing.spread, timing.bytes_per_second / 1e9)
      return row(outcome.status, title, "", text.duration(timing.median) .. small(details), comparison(timing))
    end
  end)
  return grid({ "Verdict", "Case", "Median", "Ratio" }, rows)
end

---The trend's last few changes, newest first.
---@param trend opsh.Trend
---@return string
function tables.changes(trend)
  local lines = {}
  for i = #trend.changes, math.max(1, #trend.changes - SHOWN_CHANGES + 1), -1 do
    lines[#lines + 1] = small(words_for.change(trend.changes[i]))
  end
  return table.concat(lines)
end

---Runs in a row with the same verdict are one block, so that a long, quiet history stays small.
---@param points opsh.Point[]
---@return string
local function verdict_strip(points)
  local blocks, first = {}, 1
  for i, point in ipairs(points) do
    if i == #points or points[i + 1].status ~= point.status then
      local length = i - first + 1
      local about = ("%s: %s from %s"):format(point.status, text.count(length, "run"), words_for.when(points[first]))
      blocks[#blocks + 1] = markup('<i class="%s" style="flex:%d" title="%s"></i>', point.status, length, about)
      first = i + 1
    end
  end
  return markup('<span class="strip">%s</span>%s', blocks, { small(text.count(#points, "run")) })
end

---@param trends opsh.Trend[]
---@return string
function tables.trends(trends)
  local rows = {}
  for i, trend in ipairs(trends) do
    local last, notes = trend.points[#trend.points], small(text.machine(trend)) .. tables.changes(trend)
    notes = #trend.changes == 0 and notes .. small(last.message) or notes
    rows[i] = row(last.status, words_for.title(trend), notes, verdict_strip(trend.points), meter(last.tolerance_used))
  end
  return grid({ "Verdict", "Case", "Runs", "Tolerance used" }, rows)
end

return tables
