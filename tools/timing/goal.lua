-- Counts the timing gate's verdicts while another process keeps a core busy. See docs/timing.md.

local fields = require "opsh.fields"
local file = require "opsh.file"
local json = require "dkjson"
local shell = require "opsh.shell"
local workers = require "opsh.sandbox.worker"

local parser = require "argparse"("goal.lua", "Counts false alarms and missed slowdowns with one core busy.")
parser:argument("opsh", "The program under test.")
parser:argument("folder", "Holds the baselines and the counts. A later run there adds to them.")
parser:option("--runs", "How many runs to add.", "100", tonumber)
parser:option("--filter", "Only the cases whose id holds this text.", "/timing/")
local options = parser:parse(arg)

local CASES = arg[0]:gsub("goal%.lua$", "cases.lua")
local COUNTS, REPORT = options.folder .. "/counts.json", options.folder .. "/report.json"
---The share of runs that may be inconclusive, or miss a slowdown.
local LEEWAY = 0.05

local function run_cases(prefix, ...)
  os.remove(REPORT)
  local command = { options.opsh, CASES, "--timing", "--db", options.folder .. "/golden.db", "--json", REPORT, ... }
  local _, output = shell.run(prefix .. shell.join(command))
  local report = json.decode(file.read(REPORT) or "") or error(output, 0)
  return report.results, output
end

local function accept_baselines()
  assert(shell.run(shell.join { "mkdir", "-p", options.folder }))
  local results, output = run_cases("OPSH_GOAL_ACCEPTING=1 ", "--update", "--filter", ", baseline,")
  for _, result in ipairs(results) do
    assert(result.status == "passed", output)
  end
  return {}
end

local function count(counts, result)
  local row = counts[result.name] or { runs = 0, passed = 0, failed = 0, inconclusive = 0, seconds = 0 }
  local outcome = result.outcomes[1]
  assert(outcome.timing, table.concat(outcome.lines or {}, "\n"))
  row.runs, row[result.status], row.seconds = row.runs + 1, row[result.status] + 1, row.seconds + result.seconds
  counts[result.name] = row
  if result.status ~= (result.name:find "slowed" and "failed" or "passed") then
    print(("%s: %s"):format(result.name, table.concat(outcome.lines or { outcome.note }, " ", 1, outcome.lines and 2)))
  end
end

local function add_runs(counts)
  local _ <close> = workers.start(function()
    repeat
    until false
  end)
  for _ = 1, options.runs do
    for _, result in ipairs((run_cases("", "--filter", options.filter))) do
      count(counts, result)
    end
    local saved <close> = assert(io.open(COUNTS, "w"))
    assert(saved:write(json.encode(counts)))
  end
end

local function meets_goal(name, row)
  if name:find "slowed" then
    return row.runs - row.failed <= LEEWAY * row.runs
  end
  return row.failed == 0 and row.inconclusive <= LEEWAY * row.runs
end

local counts = json.decode(file.read(COUNTS) or "") or accept_baselines()
add_runs(counts)
local is_met = true
print "| Case | Runs | Passed | Failed | Inconclusive | Seconds a run | Goal |\n|---|---|---|---|---|---|---|"
for _, name in ipairs(fields.sorted_keys(counts)) do
  local row, goal = counts[name], meets_goal(name, counts[name]) and "met" or "missed"
  local format = "| %s | %d | %d | %d | %d | %.2f | %s |"
  print(format:format(name, row.runs, row.passed, row.failed, row.inconclusive, row.seconds / row.runs, goal))
  is_met = is_met and goal == "met"
end
os.exit(is_met and 0 or 1)
