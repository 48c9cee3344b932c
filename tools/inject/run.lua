-- Usage: opsh run tools/inject/run.lua OPSH FOLDER SCENARIO [SAMPLE [FAULT]]
-- Runs a scenario once for each call that can fail, or for a seeded sample of them. All paths are absolute.
-- The scenario `calls` is calls.lua, which needs only one run.

local shell = require "opsh.shell"

local tools = arg[0]:match "(.*)/"
local judge = dofile(tools .. "/judge.lua")
local stage = dofile(tools .. "/stage.lua").new(arg[1], tools, arg[2])

local name, sample, only_fault = arg[3], tonumber(arg[4]) or math.huge, arg[5]

---The calls to fail: all, or one from each of `sample` equal stretches.
---@param first integer
---@param last integer
---@param most? integer
---@return integer[]
local function choose(first, last, most)
  local chosen, count = {}, last - first + 1
  local stretches = math.min(sample, most or count, count)
  for i = 1, stretches do
    chosen[i] = first + math.random((i - 1) * count // stretches, i * count // stretches - 1)
  end
  return chosen
end

---@param scenario inject.Scenario
---@return table<string, string> files
local function prepare(scenario)
  stage:set(scenario.files)
  for _, command in ipairs(scenario.prepare or {}) do
    local run = stage:run(command)
    assert(run.status == 0, run.output)
  end
  return stage:files()
end

---@param scenario inject.Scenario
---@param files table<string, string>
---@param fault string
---@return integer complaints
local function try_fault(scenario, files, fault)
  local command, complaints = "--jobs 1 " .. scenario.command, 0
  -- Every command starts alike, and one scenario covers that.
  local first = scenario.name ~= "start" and stage:run("-e ''", fault).calls * 9 // 10 + 1 or 1
  stage:set(files)
  local expected = { before = judge.state(stage), run = stage:run(command, fault), after = judge.state(stage) }
  assert(expected.run.status == (scenario.status or 0) and expected.run.calls >= first, expected.run.output)
  local calls, noticed = choose(first, expected.run.calls, scenario.sample), 0
  for _, call in ipairs(calls) do
    stage:set(files)
    local run = stage:run(command, fault, call)
    local complaint = judge.run(stage, run, fault, expected)
    if complaint then
      print(("%s, %s at call %d: %s (status %d)\n%s"):format(name, fault, call, complaint, run.status, run.output))
      complaints = complaints + 1
    end
    noticed = noticed + (run.status == expected.run.status and run.output == expected.run.output and 0 or 1)
  end
  print(("%s, %s: %d runs, %d noticed, %d wrong"):format(name, fault, #calls, noticed, complaints))
  return complaints
end

math.randomseed(1)
io.stdout:setvbuf "line"
if name == "calls" then
  local run = stage:run(shell.join { "run", tools .. "/calls.lua", stage.shim }, "memory")
  io.write(run.output)
  os.exit(run.status, true)
end
for _, scenario in ipairs(dofile(tools .. "/scenarios.lua")) do
  if scenario.name == name then
    local files, complaints = prepare(scenario), 0
    for _, fault in ipairs(only_fault and { only_fault } or scenario.faults) do
      complaints = complaints + try_fault(scenario, files, fault)
    end
    os.exit(complaints == 0, true)
  end
end
error("there is no scenario named " .. name)
