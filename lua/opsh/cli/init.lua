-- The command line: reads the options, and hands over to a subcommand.

local options = require "opsh.cli.options"
local problem = require "opsh.problem"
local system = require "opsh.core.system"

local cli = {}

---Each module's `main` takes the words after the subcommand's name, and the options.
local SUBCOMMANDS = {
  run = "opsh.cli.script",
  golden = "opsh.cli.golden",
  history = "opsh.cli.history",
  report = "opsh.cli.report",
  new = "opsh.cli.new",
  ops = "opsh.cli.ops",
  help = "opsh.cli.help",
}

---Many projects have a folder named ops. To list operators in place of running its specs would pass without a check.
---@param word? string
---@return string? module
local function subcommand(word)
  local is_path = (word == "ops" or word == "help") and require("opsh.core.lfs").attributes(word)
  return not is_path and SUBCOMMANDS[word] or nil
end

---@param parsed opsh.Options
local function configure(parsed)
  system.isa(parsed.isa)
  system.threads(parsed.threads)
  if parsed.given.timeout then
    require("opsh.sandbox.worker").time_limit = parsed.timeout
  end
  for name, value in pairs(require "opsh") do
    _G[name] = value
  end
end

---Opens the prompt after a run, whose status stands unless it passed.
---@param status integer
---@param parsed opsh.Options
---@param subject? string
---@return integer status
local function then_prompt(status, parsed, subject)
  local prompt_status = require("opsh.repl").main(parsed, subject)
  return status ~= 0 and status or prompt_status
end

---The supervisor's work is done, so its process may now load the spec that the prompt is about.
---@param order opsh.Order
---@param parsed opsh.Options
---@return integer status
local function prompt_after_specs(order, parsed)
  return then_prompt(order.prompt.status, parsed, require("opsh.repl.failure").expose(order, parsed))
end

---@param parsed opsh.Options
---@return integer status
local function run_specs(parsed)
  local status, summary, cases = require("opsh.cli.specs").main(parsed)
  if not (parsed.interactive and summary and cases) then
    return status
  elseif #cases == 0 then
    return then_prompt(status, parsed)
  end
  local order = require("opsh.repl.failure").order(summary, cases, status)
  if order.is_sanitized then
    require("opsh.sandbox.restart").become(order)
  end
  return prompt_after_specs(order, parsed)
end

---Goes on in a process that opsh has started anew.
---@param message string
---@param parsed opsh.Options
---@return integer status
local function resume(message, parsed)
  local order = require("opsh.sandbox.restart").resume(message)
  if order.role ~= "prompt" then
    require("opsh.run.host").obey(order, parsed)
  end
  return prompt_after_specs(order, parsed)
end

---A run that cannot even start must not leave the last one's verdict behind.
---@param arguments string[]
local function empty_old_reports(arguments)
  for _, path in ipairs(options.find_reports(arguments)) do
    if require("opsh.core.lfs").attributes(path, "mode") == "file" then
      pcall(require("opsh.report.output").write, path, "")
    end
  end
end

---In a CI script whose list of specs came out empty, a REPL would read no input and pass.
---@param parsed opsh.Options
local function refuse_run_options(parsed)
  for name in ("filter case kernel list shard update timing record junit json html tap watch"):gmatch "%S+" do
    if parsed[name] then
      empty_old_reports(parsed.arguments)
      problem.raise("--%s needs a spec or a folder of specs to run", name)
    end
  end
end

---@param parsed opsh.Options
---@return integer status
local function dispatch(parsed)
  local words, command = parsed.words, subcommand(parsed.words[1])
  if parsed.watch and words[1] then
    if parsed.interactive or command and not (words[1] == "run" and words[2]) then
      problem.raise("--watch needs specs or `run SCRIPT`, and cannot be combined with -i")
    end
    require("opsh.cli.watch").take_over(parsed)
  end
  local message = require("opsh.core.process").resume()
  if message then
    return resume(message, parsed)
  elseif words[1] and not command then
    return run_specs(parsed)
  end
  for _, code in ipairs(parsed.execute or {}) do
    local status = require("opsh.cli.script").execute(code)
    if status ~= 0 then
      return status
    end
  end
  if command then
    local status = require(command).main(table.move(words, 2, #words, 1, {}), parsed)
    return parsed.interactive and words[1] == "run" and then_prompt(status, parsed) or status
  elseif parsed.execute and not parsed.interactive then
    return 0
  end
  refuse_run_options(parsed)
  return require("opsh.repl").main(parsed)
end

---@param arguments string[] the program's name at 0
---@return integer status
local function run(arguments)
  local is_valid, parsed = pcall(options.parse, arguments)
  if not is_valid then
    empty_old_reports(arguments)
    error(parsed, 0)
  elseif parsed.given.version then
    print("opsh " .. require "opsh.version")
    return 0
  end
  configure(parsed)
  local status = dispatch(parsed)
  local written, message = io.stdout:flush()
  if not written then
    problem.raise("cannot write to the standard output: %s", message)
  end
  return status
end

---@param arguments string[] the program's name at 0
---@return integer status
function cli.main(arguments)
  local ok, result = pcall(run, arguments)
  if not ok then
    io.stdout:flush()
    local message = problem.is(result) and tostring(result) or require("opsh.source").text(result)
    io.stderr:write("opsh: ", require("opsh.report.text").inert(message), "\n")
  end
  return ok and result or 2
end

return cli
