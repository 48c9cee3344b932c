-- A result in words, for the formats that have room for one message per case.

local explain = {}

---@param outcome opsh.Outcome
---@param line string
---@return string
local function with_kernel(outcome, line)
  return outcome.kernel and ("[%s] %s"):format(outcome.kernel, line) or line
end

---Why the case has its status, in one line.
---@param result opsh.Result
---@return string
function explain.reason(result)
  for _, outcome in ipairs(result.outcomes) do
    local line = outcome.lines and outcome.lines[1] or outcome.note and outcome.note:match "[^\n]*"
    if outcome.status == result.status and line then
      return with_kernel(outcome, line)
    end
  end
  return result.status
end

---@param outcome { status: opsh.Status } a result or an outcome
---@return boolean
function explain.needs_attention(outcome)
  return outcome.status == "failed" or outcome.status == "inconclusive"
end

---All that is known about the kernels that failed or were inconclusive.
---@param result opsh.Result
---@return string
function explain.details(result)
  local lines = {}
  for _, outcome in ipairs(result.outcomes) do
    if explain.needs_attention(outcome) then
      lines[#lines + 1] = with_kernel(outcome, outcome.status .. ": " .. table.concat(outcome.lines or {}, "\n"))
      lines[#lines + 1] = outcome.replay and "replay: " .. outcome.replay
    end
  end
  return table.concat(lines, "\n")
end

---What the case printed, on all its kernels.
---@param result opsh.Result
---@return string
function explain.printed(result)
  local pieces = {}
  for _, outcome in ipairs(result.outcomes) do
    pieces[#pieces + 1] = outcome.printed
  end
  return table.concat(pieces)
end

return explain
