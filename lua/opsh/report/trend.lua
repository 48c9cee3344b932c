-- A case's history in words, for the terminal and the page alike.

local text = require "opsh.report.text"

local trend = {}

---@param case { id: string, kernel: string? }
---@return string
function trend.title(case)
  return text.line((case.kernel or "") == "" and case.id or ("%s [%s]"):format(case.id, case.kernel))
end

---The short commit, with a "+" if the checkout had changes.
---@param point opsh.Point
---@return string?
function trend.commit(point)
  return point.run.git_commit and text.line(point.run.git_commit:sub(1, 7)) .. (point.run.dirty == 1 and "+" or "")
end

---Such as "run 7, commit 1a2b3c4 (dirty), 2025-03-01 09:30".
---@param point opsh.Point
---@return string
function trend.when(point)
  local run = point.run
  local commit = run.git_commit and (", commit %.7s%s"):format(run.git_commit, run.dirty == 1 and " (dirty)" or "")
  return text.line(("run %d%s, %.16s"):format(run.number, commit or "", run.recorded))
end

---@param change opsh.Change
---@return string
function trend.change(change)
  local point = change.point
  local what = change.median and text.time_change(change.median, point.median)
    or ("%s -> %s%s"):format(change.status, point.status, point.message and ": " .. point.message or "")
  return ("%s: %s"):format(trend.when(point), text.line(what))
end

return trend
