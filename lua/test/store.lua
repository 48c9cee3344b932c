-- What the tests of the databases and the reports share.

local goldens = require "opsh.store.goldens"
local problem = require "opsh.problem"
local shell = require "shell"
local sqlite = require "opsh.core.sqlite"

local store = { MACHINE = { cpu = "Some CPU", isa = "avx2", threads = 2 } }

function store.fixture(name)
  return assert(require("opsh.file").read(shell.root .. "/lua/test/fixtures/" .. name))
end

function store.golden(name, values, dtype)
  return { id = "op/golden/" .. name, inputs = "X", outputs = { Out = tensor(values, dtype) } }
end

function store.baseline(name, seconds, machine)
  return {
    id = "op/timing/" .. name,
    kernel = "tuned",
    machine = machine or store.MACHINE,
    inputs = "X",
    seconds = seconds,
    spread = 0.01,
    calibration = { compute = 1 / 3 },
  }
end

-- `values` has a number for each golden's name.
function store.put(path, values)
  local list = {}
  for name, value in pairs(values) do
    list[#list + 1] = store.golden(name, { value })
  end
  return goldens.update(path, { goldens = list })
end

-- The first element of each golden, by its name.
function store.contents(path)
  local opened <close> = goldens.open(path)
  local values = {}
  for _, row in ipairs(opened.db:run "SELECT id FROM goldens") do
    values[row.id:match "[^/]*$"] = opened:get(row.id).outputs.Out:get(0)
  end
  return values
end

-- Runs statements as another program would, and returns the rows of the last.
function store.sql(path, ...)
  local connection, rows = assert(sqlite.open(path, true)), nil
  for _, sql in ipairs { ... } do
    local statement = assert(connection:prepare(sql))
    rows = assert(statement:run())
    statement:close()
  end
  connection:close()
  return rows
end

-- The message of the problem that the call must raise.
function store.refusal(call, ...)
  local ok, raised = pcall(call, ...)
  assert(not ok, "nothing was refused")
  assert(problem.is(raised), raised)
  return tostring(raised)
end

-- A case's result, from its outcomes.
function store.result(id, ...)
  local op, kind, name = id:match "^(.-)/(.-)/(.*)"
  local result = { id = id, op = op, kind = kind, name = name, file = "spec/a.lua", line = 7, seconds = 0.5 }
  result.outcomes, result.status = { ... }, (...).status
  return result
end

-- Tells the reporter of a whole run.
function store.report(reporter, results, paths)
  local summary = { passed = 0, failed = 0, skipped = 0, inconclusive = 0, seconds = 1.5, results = results }
  local function tell(event, value)
    return reporter[event] and reporter[event](value)
  end
  tell("start", { paths = paths or { "/" }, total = #results, seed = 1, isa = "avx2", threads = 2, database = "g.db" })
  for _, result in ipairs(results) do
    summary[result.status] = summary[result.status] + 1
    tell("result", result)
  end
  tell("finish", summary)
end

return store
