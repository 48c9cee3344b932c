-- One self-contained page, with no script: a run with its failures first, or the history alone.

local charts = require "opsh.report.html.charts"
local explain = require "opsh.report.explain"
local heat_map = require "opsh.report.html.heat_map"
local machine = require "opsh.store.machine"
local output = require "opsh.report.output"
local tables = require "opsh.report.html.tables"
local text = require "opsh.report.text"
local trends = require "opsh.store.trends"

local markup = text.markup
local html = {}

local CHARTED_RUNS = 60

local PAGE = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>opsh: %s</title>
<style>
%s</style>
</head>
<body>
<header class="%s"><h1>%s</h1><p>%s</p></header>
%s</body>
</html>
]]

---@param status opsh.Status
---@param headline string
---@param about string
---@param sections string[]
---@return string
local function page(status, headline, about, sections)
  return markup(PAGE, headline, { (require "opsh.report.html.style_css") }, status, headline, about, sections)
end

---@param title string
---@param content string markup; the section is left out if there is none
---@return string
local function section(title, content)
  return content == "" and "" or markup("<section>\n<h2>%s</h2>\n%s</section>\n", title, { content })
end

---@param counts table<opsh.Status, integer>
---@return opsh.Status worst
---@return string headline
local function verdict(counts)
  local headline = ("%d passed, %d failed"):format(counts.passed, counts.failed)
  for _, status in ipairs { "inconclusive", "skipped" } do
    headline = counts[status] > 0 and ("%s, %d %s"):format(headline, counts[status], status) or headline
  end
  for _, status in ipairs { "failed", "inconclusive", "passed" } do
    if counts[status] > 0 then
      return status, headline
    end
  end
  return "skipped", headline
end

---@param outcome opsh.Outcome
---@return string
local function outcome_details(outcome)
  local parts = { markup("<h4>%s %s</h4>", { tables.badge(outcome.status) }, outcome.kernel or "") }
  parts[#parts + 1] = outcome.lines and markup("<pre>%s</pre>", table.concat(outcome.lines, "\n"))
  parts[#parts + 1] = outcome.heat and heat_map.figure(outcome.heat)
  if (outcome.printed or "") ~= "" then
    parts[#parts + 1] = markup("<details><summary>What it printed</summary><pre>%s</pre></details>", outcome.printed)
  end
  parts[#parts + 1] = outcome.replay and markup('<pre class="command">%s</pre>', outcome.replay)
  return table.concat(parts, "\n")
end

---@param results opsh.Result[]
---@param status opsh.Status
---@return string
local function cards(results, status)
  local list = {}
  for _, result in ipairs(results) do
    if result.status == status then
      local details = {}
      for _, outcome in ipairs(result.outcomes) do
        details[#details + 1] = explain.needs_attention(outcome) and outcome_details(outcome) or nil
      end
      local card = '<article class="%s"><h3>%s</h3><p>%s:%d</p>\n%s</article>\n'
      list[#list + 1] = markup(card, status, text.line(result.id), text.line(result.file), result.line, details)
    end
  end
  return table.concat(list)
end

---The trends of the cases that this run timed.
---@param history_path string
---@param results opsh.Result[]
---@return opsh.Trend[]
local function timing_trends(history_path, results)
  local is_timed, found = {}, {}
  for _, result in ipairs(results) do
    is_timed[result.id] = result.kind == "timing" or nil
  end
  if next(is_timed) then
    trends.each(history_path, "/timing/", CHARTED_RUNS, function(trend)
      found[#found + 1] = is_timed[trend.id] and trend or nil
    end)
  end
  return found
end

---@param run opsh.Run
---@param summary opsh.Summary
---@return string
local function about_run(run, summary)
  return table.concat({
    table.concat(run.paths, " ") .. (run.shard and (" (shard %d/%d)"):format(run.shard.index, run.shard.count) or ""),
    text.machine { cpu = machine.current().cpu, isa = run.isa, threads = run.threads },
    "seed " .. run.seed,
    text.duration(summary.seconds),
  }, " · ")
end

---@param path string
---@param history_path? string where to find the timings of earlier runs
---@return opsh.Reporter
function html.new(path, history_path)
  return output.file_reporter(path, function(run, summary)
    local status, headline = verdict(summary --[[@as table]])
    return page(status, headline, about_run(run, summary), {
      section("Failures", cards(summary.results, "failed")),
      section("Inconclusive", cards(summary.results, "inconclusive")),
      section("Lines that never ran", require("opsh.report.html.sources").unreached(summary.results)),
      section("Timings", tables.timings(summary.results)),
      section("Timing history", history_path and charts.grid(timing_trends(history_path, summary.results)) or ""),
      section("All cases", tables.cases(summary.results)),
    })
  end)
end

---@param history_path string
---@param filter string
---@param limit? integer how many runs of each case
---@return string
function html.history_page(history_path, filter, limit)
  local all, by_status = {}, { passed = {}, failed = {}, inconclusive = {} }
  trends.each(history_path, filter, limit or CHARTED_RUNS, function(trend)
    all[#all + 1] = trend
    table.insert(by_status[trend.points[#trend.points].status] or by_status.inconclusive, trend)
  end)
  local counts =
    { passed = #by_status.passed, failed = #by_status.failed, inconclusive = #by_status.inconclusive, skipped = 0 }
  local status, headline = verdict(counts)
  local about = "The latest verdict of each case, kernel and machine in " .. history_path
  return page(status, #all > 0 and headline or "No runs recorded", about, {
    section("Failures", tables.trends(by_status.failed)),
    section("Inconclusive", tables.trends(by_status.inconclusive)),
    section("Timing history", charts.grid(all)),
    section("Passing", tables.trends(by_status.passed)),
  })
end

return html
