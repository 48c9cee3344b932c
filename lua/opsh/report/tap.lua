-- TAP on the standard output. An inconclusive case is "not ok".

local explain = require "opsh.report.explain"
local output = require "opsh.report.output"
local text = require "opsh.report.text"

local tap = {}

---@param lines string[]
---@param message string
local function add_comments(lines, message)
  for line in text.visible(message):gmatch "[^\n]+" do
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
    local directive = result.status == "skipped" and " # SKIP " .. text.line(explain.reason(result)) or ""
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
local function finish(summary)
  local lines = { summary.inconclusive > 0 and ("# %d inconclusive"):format(summary.inconclusive) or nil }
  local skipped = summary.skipped > 0 and (", %d skipped"):format(summary.skipped) or ""
  lines[#lines + 1] = ("# %d passed, %d failed%s"):format(summary.passed, summary.failed, skipped)
  output.print(lines)
end

---@return opsh.Reporter
function tap.new()
  local number = 0
  return {
    -- With the plan first, a run that is cut short is a failure.
    start = function(run)
      output.print { "TAP version 13", "1.." .. run.total }
    end,
    result = function(result)
      number = number + 1
      output.print(test_point(number, result))
    end,
    finish = finish,
  }
end

return tap
