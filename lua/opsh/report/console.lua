-- The report on the terminal: what did not pass, what is worth noting, and the count.

local problem = require "opsh.problem"
local system = require "opsh.core.system"

local console = {}

local LABELS = { passed = "ok", failed = "FAIL", skipped = "skipped", inconclusive = "INCONCLUSIVE" }
local COLOURS = { passed = "32", failed = "1;31", skipped = "2", inconclusive = "1;33" }
local PROGRESS_INTERVAL = 0.05
---A line that wraps cannot be taken back.
local PROGRESS_COLUMNS = 72

-- Control bytes from a name or a kernel must not reach the terminal as commands.
local plain = require("opsh.report.text").visible
local inert = require("opsh.report.text").inert

---@param text string
---@param margin string
---@return string
local function indented(text, margin)
  return margin .. plain(text):gsub("\n$", ""):gsub("\n", "\n" .. margin) .. "\n"
end

---@param result opsh.Result
---@param outcome opsh.Outcome
---@param label string
---@return string
local function describe(result, outcome, label)
  local title = plain(result.id):gsub("\n", " ") .. (outcome.kernel and (" [%s]"):format(plain(outcome.kernel)) or "")
  local is_bad = outcome.status == "failed" or outcome.status == "inconclusive"
  local remark = outcome.status == "skipped" and outcome.lines[1] or outcome.note
  local parts = { is_bad and ("%s %s:%d: %s\n"):format(label, plain(result.file), result.line, title) }
  parts[1] = parts[1] or ("%s %s%s\n"):format(label, title, remark and ": " .. plain(remark):gsub("\n", "\n  ") or "")
  for _, line in ipairs(is_bad and outcome.lines or {}) do
    parts[#parts + 1] = indented(line, "  ")
  end
  parts[#parts + 1] = is_bad and outcome.note and indented(outcome.note, "  ") or nil
  parts[#parts + 1] = outcome.printed and "  it printed:\n" .. indented(outcome.printed, "  | ")
  parts[#parts + 1] = outcome.replay and indented("replay: " .. outcome.replay, "  ")
  return table.concat(parts) .. (is_bad and "\n" or "")
end

---@param summary opsh.Summary
---@return string
local function count_lines(summary)
  local before = summary.inconclusive > 0 and ("%d inconclusive\n"):format(summary.inconclusive) or ""
  local after = summary.skipped > 0 and (", %d skipped"):format(summary.skipped) or ""
  return ("%s%d passed, %d failed%s\n"):format(before, summary.passed, summary.failed, after)
end

---@param progress opsh.Progress
---@param total integer
---@return string
local function progress_line(progress, total)
  local line, running = ("%d of %d cases"):format(math.min(progress.done, total), total), progress.running
  if running then
    local extent = running.share and ("%d%%"):format(math.floor(running.share * 100)) or running.steps .. " tried"
    local title = running.id .. (running.kernel and (" [%s]"):format(running.kernel) or "")
    line = ("%s; %s of %s"):format(line, extent, title:gsub("[^ -~]+", "?"))
  end
  return line:sub(1, PROGRESS_COLUMNS)
end

---@param outcome opsh.Outcome
---@return boolean
local function is_notable(outcome)
  local has_text = outcome.note or outcome.printed
  return has_text and true or outcome.status ~= "passed" and outcome.status ~= "skipped"
end

---@param is_verbose? boolean list every case
---@return opsh.Reporter
function console.new(is_verbose)
  local is_terminal = system.is_terminal(1) and os.getenv "TERM" ~= "dumb"
  local has_colour = is_terminal and (os.getenv "NO_COLOR" or "") == ""
  local total, drawn_at, drawn = 0, system.clock(), 0
  local function write(text)
    local ok, message = io.stdout:write(drawn > 0 and "\r" .. (" "):rep(drawn) .. "\r" or "", inert(text))
    drawn = 0
    if ok then
      ok, message = io.stdout:flush()
    end
    if not ok then
      problem.raise("cannot write the report to the standard output: %s", message)
    end
  end
  local reporter = {}
  function reporter.start(run)
    total = run.total
  end
  function reporter.result(result)
    for _, outcome in ipairs(result.outcomes) do
      if is_verbose or is_notable(outcome) then
        local label = LABELS[outcome.status]
        write(
          describe(result, outcome, has_colour and ("\27[%sm%s\27[0m"):format(COLOURS[outcome.status], label) or label)
        )
      end
    end
  end
  function reporter.progress(progress)
    if is_terminal and system.clock() - drawn_at > PROGRESS_INTERVAL then
      local line = progress_line(progress, total)
      write(line)
      drawn_at, drawn = system.clock(), #inert(line)
    end
  end
  function reporter.finish(summary)
    write(count_lines(summary))
  end
  return reporter
end

return console
