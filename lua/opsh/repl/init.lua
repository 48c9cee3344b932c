-- The prompt: reads statements, prints their values, and runs each case as soon as it is typed.

local compile = require "opsh.repl.compile"
local declare = require "opsh.spec.declare"
local inputs = require "opsh.repl.input"
local interrupt = require "opsh.core.interrupt"
local show = require "opsh.repl.show"
local source = require "opsh.source"
local system = require "opsh.core.system"

local repl = {}

---@class opsh.Session
---@field input opsh.Input
---@field collector opsh.Collector
---@field options opsh.Options
---@field status integer what a script that was piped in ends with
local Session = {}
Session.__index = Session

---@param message string
function Session:complain(message)
  self.status = 1
  io.stdout:flush()
  io.stderr:write(message, "\n")
end

---@param case opsh.Case
function Session:run_case(case)
  local run = require "opsh.run"
  declare.resolve_kernels(case)
  local summary = run.typed_case(case, self.options, { require("opsh.report.console").new(true) })
  if self.status ~= 1 and summary.failed + summary.inconclusive > 0 then
    self.status = run.exit_status(summary)
  end
end

---@param chunk function
function Session:print_results(chunk)
  local results = table.pack(chunk())
  declare.check_complete(self.collector)
  if results.n > 0 then
    rawset(_G, "_", results[1])
    io.stdout:write(show.results(results), "\n")
  end
end

---@param chunk function
function Session:evaluate(chunk)
  local was_interrupted = self.input.run(function()
    local ok, raised = xpcall(self.print_results, source.locate, self, chunk)
    if not ok and not interrupt.is_pressed() then
      self:complain(source.text(raised))
    end
  end)
  if was_interrupted then
    self:complain "\ninterrupted"
  end
  -- An error inside a case's table leaves the case half declared.
  pcall(declare.check_complete, self.collector)
  io.stdout:flush()
end

---Reads lines until they make a statement, and runs it.
---@return boolean whether there may be more
function Session:step()
  local text, chunk, message = "", nil, nil
  local is_incomplete
  repeat
    local line, is_cancelled = self.input.read(text ~= "")
    if is_cancelled or not line and text == "" then
      return is_cancelled == true
    elseif not line then
      break
    end
    text = text .. line
    chunk, message, is_incomplete = compile.chunk(text, self.input.next_line)
  until not is_incomplete
  self.input.accept(text)
  if chunk then
    self:evaluate(chunk)
  else
    self:complain(message --[[@as string]])
  end
  return true
end

---@param options opsh.Options
---@param subject? string the operator that cases are about until a `spec` says otherwise
---@return integer status 0 on a terminal, where mistakes were seen as they happened
function repl.main(options, subject)
  local is_terminal = system.is_terminal(0) and system.is_terminal(1)
  local session = setmetatable({ input = is_terminal and inputs.terminal() or inputs.pipe(), status = 0 }, Session)
  session.options = options
  session.collector = {
    seed = options.seed,
    subject = subject,
    add = function(case)
      session:run_case(case)
    end,
  }
  declare.collect(session.collector)
  if is_terminal then
    print(("opsh %s. help() lists everything, Tab completes, Ctrl-D leaves."):format((require "opsh.version")))
  end
  repeat
  until not session:step()
  return is_terminal and 0 or session.status
end

return repl
