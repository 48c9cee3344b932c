-- `opsh SPEC|DIR ...`

local problem = require "opsh.problem"
local process = require "opsh.core.process"
local run = require "opsh.run"

local specs = {}

---The count comes last, so that a report which cannot be written is never followed by a green line.
---@param options opsh.Options
---@return opsh.Reporter[]
local function make_reporters(options)
  local reporters, is_recorded = {}, options.record or options.timing
  local history = (is_recorded or options.html) and require("opsh.store.history").beside(options.db) or nil
  if history and is_recorded then
    reporters[1] = require("opsh.store.history").recorder(history)
  end
  for _, format in ipairs { "junit", "json", "html" } do
    reporters[#reporters + 1] = options[format] and require("opsh.report." .. format).new(options[format], history)
  end
  if os.getenv "GITHUB_ACTIONS" == "true" and not options.tap then
    reporters[#reporters + 1] = require("opsh.report.github").new()
  end
  reporters[#reporters + 1] = options.tap and require("opsh.report.tap").new()
    or require("opsh.report.console").new(options.verbose)
  return reporters
end

---@param options opsh.Options
---@param declared integer
local function refuse_empty(options, declared)
  local why = declared == 0 and ("there is none in %s"):format(table.concat(options.words, ", "))
    or options.shard and ("none is in shard %d/%d"):format(options.shard.index, options.shard.count)
    or ("no id matches '%s' (--list shows the ids)"):format(options.case or options.filter)
  problem.raise("no case ran: %s", why)
end

---Loads the specs, and chooses among their cases.
---@param options opsh.Options
---@return opsh.Case[]
---@return opsh.Settings
function specs.load(options)
  require("opsh.native.sanitizer").allow_restart(options.arguments)
  local declared, libraries = require("opsh.spec.load").files(options.words, options.seed)
  local settings =
    require("opsh.fields").merge(options, { paths = options.words, libraries = libraries, declared = declared })
  local cases = require("opsh.run.select").cases(declared, settings)
  if #cases == 0 then
    refuse_empty(options, #declared)
  end
  return cases, settings
end

---@param options opsh.Options
---@return integer status
---@return opsh.Summary? summary
---@return opsh.Case[]? cases in the order of the summary's results
function specs.main(options)
  local cases, settings = specs.load(options)
  if options.list then
    for _, case in ipairs(cases) do
      io.stdout:write(case.id, "\n")
    end
    return 0
  end
  -- A spec's finalizers run in this process too.
  process.forbid_exit("the run did not finish", 2)
  local summary = run.cases(cases, settings, make_reporters(options))
  process.forbid_exit(nil, 2)
  if run.exit_status(summary) == 2 then
    io.stderr:write "opsh: no case ran: all were skipped (--verbose shows why)\n"
  end
  return run.exit_status(summary), summary, cases
end

return specs
