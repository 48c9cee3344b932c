-- The report on the terminal: what did not pass, what is worth noting, and the count.

local problem = require "opsh.problem"
local system = require "opsh.core.system"

local console = {}

local LABELS = { passed = "ok", failed = "FAIL", skipped = "skipped", inconclusive = "INCONCLUSIVE" }
local COLOURS = { passed = "32", failed = "1;31", skipped = "2", inconclusive = "1;33" }
local PROGRESS_INTERVAL = 0.05

-- Control bytes from a name or a kernel must not reach the terminal as commands.
local plain = require("opsh.report.text").visible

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
  parts[1] = parts[1] or ("%s %s%s\n"):format(label, title, remark and ": " .. plain(remark) or "")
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

---Other kernels passed those cases, which says nothing of these.
---@param summary opsh.Summary
---@return string
local function idle_kernel_lines(summary)
  local has_run, lines = {}, {}
  for _, result in ipairs(summary.results) do
    for _, outcome in ipairs(result.outcomes) do
      if outcome.kernel then
        local name = ("kernel '%s' of %s"):format(outcome.kernel, result.op)
        has_run[name] = has_run[name] or outcome.status ~= "skipped"
      end
    end
  end
  for _, name in ipairs(require("opsh.fields").sorted_keys(has_run)) do
    lines[#lines + 1] = not has_run[name] and ("NOT CHECKED %s: it declined every case\n"):format(plain(name)) or nil
  end
  return table.concat(lines)
end

---@param is_verbose? boolean list every case
---@return opsh.Reporter
function console.new(is_verbose)
  local is_terminal = system.is_terminal(1) and os.getenv "TERM" ~= "dumb"
  local has_colour = is_terminal and (os.getenv "NO_COLOR" or "") == ""
  local total, done, drawn_at, is_drawn = 0, 0, system.clock(), false
  local function write(text)
    local ok, message = io.stdout:write(is_drawn and "\r" .. (" "):rep(40) .. "\r" or "", text)
    is_drawn = false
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
      local label = LABELS[outcome.status]
      if
        is_verbose
        or outcome.note
        or outcome.printed
        or (outcome.status ~= "passed" and outcome.status ~= "skipped")
      then
        write(
          describe(result, outcome, has_colour and ("\27[%sm%s\27[0m"):format(COLOURS[outcome.status], label) or label)
        )
      end
    end
    done = done + 1
    if is_terminal and system.clock() - drawn_at > PROGRESS_INTERVAL then
      write(("%d of %d cases"):format(done, total))
      drawn_at, is_drawn = system.clock(), true
    end
  end
  function reporter.finish(summary)
    write(idle_kernel_lines(summary) .. count_lines(summary))
  end
  return reporter
end

return console
