-- JUnit XML: one suite per operator and one test case per case. An inconclusive case is an <error>.
--
-- It keeps to Jenkins's junit-10.xsd, which has no `file` or `line` on a test case, no `skipped` on the root, and
-- three decimals in a suite's time.

local explain = require "opsh.report.explain"
local output = require "opsh.report.output"
local text = require "opsh.report.text"

local markup = text.markup
local junit = {}

local ELEMENTS = { failed = "failure", inconclusive = "error", skipped = "skipped" }

---@param result opsh.Result
---@return string
local function test_case(result)
  local children, element, printed = {}, ELEMENTS[result.status], explain.printed(result)
  if element then
    local kind = result.status == "skipped" and "" or markup(' type="%s"', result.status)
    local reason, details = text.line(explain.reason(result)), explain.details(result)
    details = details ~= "" and ("%s\nat %s:%d"):format(details, result.file, result.line) or details
    children[1] = markup('<%s%s message="%s">%s</%s>', element, { kind }, reason, details, element)
  end
  if printed ~= "" then
    children[#children + 1] = markup("<system-out>%s</system-out>", printed)
  end
  return markup(
    '    <testcase classname="%s" name="%s" time="%.6f">%s</testcase>\n',
    text.line(result.op),
    text.line(result.id),
    result.seconds,
    children
  )
end

---@param results opsh.Result[]
---@return string[] attributes
---@return integer skipped
local function totals(results)
  local count, seconds = { passed = 0, failed = 0, inconclusive = 0, skipped = 0 }, 0
  for _, result in ipairs(results) do
    count[result.status] = count[result.status] + 1
    seconds = seconds + result.seconds
  end
  local template = 'tests="%d" failures="%d" errors="%d" time="%.3f"'
  return { template:format(#results, count.failed, count.inconclusive, seconds) }, count.skipped
end

---@param results opsh.Result[]
---@return opsh.Result[][]
local function by_operator(results)
  local groups, group_of = {}, {}
  for _, result in ipairs(results) do
    if not group_of[result.op] then
      group_of[result.op] = {}
      groups[#groups + 1] = group_of[result.op]
    end
    table.insert(group_of[result.op], result)
  end
  return groups
end

---@param results opsh.Result[]
---@return string
local function test_suite(results)
  local cases = {}
  for i, result in ipairs(results) do
    cases[i] = test_case(result)
  end
  local template, attributes, skipped = '  <testsuite name="%s" %s skipped="%d">\n%s  </testsuite>\n', totals(results)
  return markup(template, text.line(results[1].op), attributes, skipped, cases)
end

---@param path string
---@return opsh.Reporter
function junit.new(path)
  return output.file_reporter(path, function(_, summary)
    local suites = {}
    for i, group in ipairs(by_operator(summary.results)) do
      suites[i] = test_suite(group)
    end
    local template = '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="opsh" %s>\n%s</testsuites>\n'
    return markup(template, totals(summary.results), suites)
  end)
end

return junit
