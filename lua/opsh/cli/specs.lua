-- `opsh SPEC|DIR ...`

local fields = require "opsh.fields"
local output = require "opsh.report.output"
local problem = require "opsh.problem"
local run = require "opsh.run"
local selection = require "opsh.run.select"
local text = require "opsh.report.text"

local specs = {}

local FORMATS = { "junit", "json", "html" }

---The count comes last, so that a report which cannot be written is never followed by a green line.
---@param options opsh.Options
---@return opsh.Reporter[]
local function make_reporters(options)
  local reporters, is_recorded = {}, options.record or options.timing
  local history = (is_recorded or options.html) and require("opsh.store.history").beside(options.db) or nil
  if history and is_recorded then
    reporters[1] = require("opsh.store.history").recorder(history)
  end
  for _, format in ipairs(FORMATS) do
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
local function clear_reports(options)
  local paths = {}
  for _, format in ipairs(FORMATS) do
    paths[#paths + 1] = options[format]
  end
  output.clear(paths)
end

---@param options opsh.Options
---@param declared integer
local function refuse_empty(options, declared)
  local why = declared == 0 and ("there is none in %s"):format(table.concat(options.words, ", "))
    or ("no id matches '%s' (--list shows the ids)"):format(options.case or options.filter)
  problem.raise("no case ran: %s", why)
end

---Where the standard output is for another program to read, what a spec prints goes to the standard error.
---@param options opsh.Options
---@return fun(printed: string)
function specs.printer(options)
  return function(printed)
    local stream = (options.list or options.tap) and io.stderr or io.stdout
    stream:write(text.inert(text.visible(printed)), printed:find "[^\n]$" and "\n" or "")
    stream:flush()
  end
end

---A shard may be left with nothing to run, as long as the shards together have something.
---@param summary opsh.Summary
---@param settings opsh.Settings
---@return integer
local function exit_status(summary, settings)
  local status = run.exit_status(summary)
  if status ~= 2 then
    return status
  elseif settings.shard and selection.has_work(settings) then
    return 0
  end
  io.stderr:write "opsh: no case ran: all were skipped (--verbose shows why)\n"
  return status
end

---@param options opsh.Options
---@return integer status
---@return opsh.Summary? summary
---@return opsh.CaseOutline[]? cases in the order of the summary's results
function specs.main(options)
  if not options.list then
    clear_reports(options)
  end
  local survey <close> = require("opsh.run.survey").new(options.words, options)
  survey:load_all(specs.printer(options))
  local settings = fields.merge(options, { paths = options.words, specs = survey.specs, declared = survey.cases })
  settings.selected = selection.cases(survey.cases, settings)
  if #settings.selected == 0 then
    refuse_empty(options, #survey.cases)
  end
  local cases = selection.shard(settings.selected, options.shard)
  if options.list then
    for _, case in ipairs(cases) do
      io.stdout:write(text.inert(case.id), "\n")
    end
    return 0
  end
  local summary = run.cases(cases, settings, make_reporters(options))
  return exit_status(summary, settings), summary, cases
end

return specs
