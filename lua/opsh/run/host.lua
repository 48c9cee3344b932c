-- A spec's own process: loads the spec, then describes it, serves forks of itself or works, as its order says.

local channel = require "opsh.sandbox.channel"
local codec = require "opsh.sandbox.codec"
local describe = require "opsh.run.describe"
local fork_server = require "opsh.sandbox.fork_server"
local forkable = require "opsh.sandbox.forkable"
local load = require "opsh.spec.load"
local notes = require "opsh.sandbox.notes"
local process = require "opsh.core.process"
local source = require "opsh.source"
local tasks = require "opsh.run.tasks"
local workers = require "opsh.sandbox.worker"

local host = {}

---@class opsh.Description
---@field cases opsh.CaseOutline[]
---@field kernels opsh.KernelOutline[]
---@field can_fork boolean whether a fork of the loaded spec is as good as a new load
---@field loses_memory? boolean not even a nested worker may be a fork

---Of what opsh itself reads, these choose the code that runs.
local BUILD_VARIABLES = { CC = true, CXX = true, CPATH = true, LIBRARY_PATH = true, OPSH_PYTHON = true }

---A replay must see what the spec saw.
local function note_environment()
  local getenv = os.getenv
  rawset(os, "getenv", function(name)
    local value, caller = getenv(name), debug.getinfo(2, "St")
    local is_opsh = caller and caller.source:find "^=%[opsh" and not debug.getinfo(1, "t").istailcall
    if value and (not is_opsh or BUILD_VARIABLES[name]) then
      notes.add("read", tostring(name), value)
    end
    return value
  end)
end

---@param loaded opsh.LoadedSpec
---@param order opsh.Order
local function answer_call(loaded, order)
  local unit, call = tasks.enter(loaded, order.tasks[1]), assert(order.call)
  workers.answer_afresh(function()
    return require(call.module)[call.name](unit, call.argument)
  end)
end

---@param loaded opsh.LoadedSpec
---@param order opsh.Order
local function find_nested_worker(loaded, order)
  local verdict = tasks.run(loaded, order.tasks[1])
  local lines = table.concat(verdict.lines or {}, "\n")
  channel.send { problem = "the case took another course in a new process\n" .. lines }
end

---@param order opsh.Order
---@param settings opsh.Options
---@return opsh.Case[]
local function load_cases(order, settings)
  note_environment()
  if order.variant then
    require("opsh.native").variant = order.variant
  end
  local cases = load.spec(order.files, settings)
  require("opsh.check.dropped").raise_if_any()
  return cases
end

---@param order opsh.Order
---@param settings opsh.Options
---@return opsh.Case[]
local function load_and_describe(order, settings)
  local shared = forkable.count_shared()
  notes.begin()
  local cases = load_cases(order, settings)
  local description = { cases = {}, kernels = describe.kernels(), loses_memory = forkable.loses_memory() }
  for i, case in ipairs(cases) do
    description.cases[i] = describe.case(case, settings)
  end
  process.doing "a finalizer"
  description.can_fork = not description.loses_memory and forkable.is_still(shared)
  process.doing()
  channel.send { description = description, printed = process.output(true) }
  return cases
end

---@param order opsh.Order
---@param settings opsh.Options
local function carry_out(order, settings)
  local loaded = { cases = {}, settings = settings, home = order.home, order = order }
  for _, case in ipairs((order.role == "describe" and load_and_describe or load_cases)(order, settings)) do
    loaded.cases[case.id] = case
  end
  process.rewind_output(0)
  if order.call then
    answer_call(loaded, order)
  elseif order.journal then
    find_nested_worker(loaded, order)
  elseif order.tasks then
    tasks.work(loaded, order.tasks)
  else
    fork_server.serve(function(job)
      tasks.work(loaded, codec.decode(job))
    end)
  end
end

---Never returns.
---@param order opsh.Order
---@param settings opsh.Options
function host.obey(order, settings)
  local ok, raised = pcall(carry_out, order, settings)
  if not ok then
    channel.send { problem = source.text(raised), printed = process.output(true) }
  end
  process.leave(ok)
end

---Starts a process that carries out the order. The supervisor has loaded nothing, so a fork of it is fresh.
---@param order opsh.Order
---@param settings opsh.Options
---@return opsh.Worker
function host.start(order, settings)
  if order.is_sanitized then
    return workers.start_fresh(order)
  end
  return workers.start(function()
    host.obey(order, settings)
  end)
end

return host
