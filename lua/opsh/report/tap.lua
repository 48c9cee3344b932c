-- TAP on the standard output. An inconclusive case is "not ok".

local explain = require "opsh.report.explain"
local output = require "opsh.report.output"
local text = require "opsh.report.text"

local tap = {}

---@param lines string[]
---@param message string
local function add_comments(lines, message)
  for line in text.inert(text.visible(message)):gmatch "[^\n]+" do
    lines[#lines + 1] = "# " .. line
  end
end

---@param number integer
---@param result opsh.Result
---@return string[]
local function test_point(number, result)
  -- Unescaped, "# TODO" in a name would turn a failure into a pass.
  local name = text.line(result.id):gsub("[\\#]", "\\%0")
  if not explain.needs_attention(result) then
    local directive = result.status == "skipped" and " # SKIP " .. text.inert(text.line(explain.reason(result))) or ""
    return { ("ok %d - %s%s"):format(number, name, directive) }
  end
  local lines = { ("not ok %d - %s"):format(number, name) }
  add_comments(
    lines,
    ("%s:%d\n%s\n%s"):format(result.file, result.line, explain.details(result), explain.printed(result))
  )
  return lines
end

---@param summary opsh.Summary
local function print_counts(summary)
  local lines = { summary.inconclusive > 0 and ("# %d inconclusive"):format(summary.inconclusive) or nil }
  local skipped = summary.skipped > 0 and (", %d skipped"):format(summary.skipped) or ""
  lines[#lines + 1] = ("# %d passed, %d failed%s"):format(summary.passed, summary.failed, skipped)
  output.print(lines)
end

---With the plan first, a run that is cut short is a failure. So if the run may grow, its points wait for its end.
---@return opsh.Reporter
function tap.new()
  local number, is_waiting = 0, false
  local function print_point(result)
    number = number + 1
    output.print(test_point(number, result))
  end
  return {
    start = function(run)
      is_waiting = run.may_grow
      output.print { "TAP version 13", not is_waiting and "1.." .. run.total or nil }
    end,
    result = function(result)
      if not is_waiting then
        print_point(result)
      end
    end,
    finish = function(summary)
      if is_waiting then
        output.print { "1.." .. #summary.results }
        for _, result in ipairs(summary.results) do
          print_point(result)
        end
      end
      print_counts(summary)
    end,
  }
end

return tap
