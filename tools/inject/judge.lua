-- Whether a run with a fault ended as it should.

local file = require "opsh.file"
local history = require "opsh.store.history"
local records = require "opsh.store.records"

local judge = {}

local KILLED = 128 + 9

-- By fault: an error must hold one of these.
local MEMORY = { "enough memory", "out of memory", "Out of memory", "Cannot allocate memory" }
local DISK = { "disk is full", "disk I/O error", "No space left" }
local CAUSES = {
  memory = MEMORY,
  ["no-memory"] = MEMORY,
  system = { "cannot start a worker", "enough memory" },
  read = { "disk I/O error", "Input/output error", "malformed" }, -- the last is SQLite's word for EIO
  write = DISK,
  ["full-disk"] = DISK,
}
local NEVER = { "Sanitizer", "runtime error", "crashed", "stack traceback", "[opsh" }
local REPORT_ENDINGS = { ["a.xml"] = "</testsuites>%s*$", ["a.json"] = "}%s*$", ["a.html"] = "</html>%s*$" }

---@alias inject.State table<string, any>

---What a command has left behind: each golden's checksum, the runs in the history, and the complete reports.
---Raises an error on damage.
---@param stage inject.Stage
---@return inject.State
function judge.state(stage)
  local state = {}
  local goldens <close> = records.read(stage:path "golden.db")
  goldens:verify()
  for _, row in ipairs(records.list(goldens, records.GOLDEN)) do
    state[row.id] = assert(records.load(goldens, records.GOLDEN, row)).row.checksum
  end
  local runs <close> = history.read(stage:path "history.db")
  runs:verify()
  state.history = runs:value "SELECT (SELECT count(*) FROM runs) || ' runs, ' || (SELECT count(*) > 0 FROM results)"
  for name, ending in pairs(REPORT_ENDINGS) do
    local report = file.read(stage:path(name)) or ""
    assert(report == "" or report:find(ending), name .. " is incomplete")
    state[name] = report ~= "" or nil
  end
  return state
end

---@param text string
---@param pieces string[]
---@return string?
local function find_any(text, pieces)
  for _, piece in ipairs(pieces) do
    if text:find(piece, 1, true) then
      return piece
    end
  end
end

---@param state inject.State
---@param a inject.State
---@param b inject.State
---@param pattern? string only these keys
---@return boolean
local function is_mix(state, a, b, pattern)
  for _, keys in ipairs { state, a, b } do
    for key in pairs(keys) do
      if key:find(pattern or "") and state[key] ~= a[key] and state[key] ~= b[key] then
        return false
      end
    end
  end
  return true
end

---@class inject.Expected
---@field run inject.Run without a fault
---@field before inject.State
---@field after inject.State

---@param run inject.Run
---@param fault string
---@param expected inject.Expected
---@param state inject.State
---@return string?
local function judge_failure(run, fault, expected, state)
  local before, after = expected.before, expected.after
  if run.status == 0 then
    return "it passed, with another result"
  elseif fault ~= "kill" and not find_any(run.output, CAUSES[fault]) then
    return "the cause is not named"
  elseif not is_mix(state, before, after) then
    return "something stored is neither old nor new"
  elseif run.status ~= 1 and not (is_mix(state, before, before, "/") or is_mix(state, after, after, "/")) then
    return "only some goldens were written" -- which is right only if cases failed
  end
end

---@param stage inject.Stage
---@param run inject.Run
---@param fault string
---@param expected inject.Expected
---@return string? complaint
function judge.run(stage, run, fault, expected)
  local is_sound, state = pcall(judge.state, stage)
  if not is_sound then
    return tostring(state)
  elseif run.status > 3 and not (fault == "kill" and run.status == KILLED) or find_any(run.output, NEVER) then
    return "it crashed, hung, leaked or showed its own code"
  elseif expected.run.status ~= 0 and run.output:find "%f[%d][1-9]%d* passed" then
    return "a wrong case passed"
  end
  local is_same = run.status == expected.run.status and run.output == expected.run.output
  if not (is_same and is_mix(state, expected.after, expected.after)) then
    return judge_failure(run, fault, expected, state)
  end
end

return judge
