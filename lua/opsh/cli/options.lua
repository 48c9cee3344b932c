-- The command line's options.

local argparse = require "argparse"
local problem = require "opsh.problem"
local system = require "opsh.core.system"

local options = {}

---@class opsh.Options
---@field program string how opsh was called
---@field arguments string[] all of them, the program's name at 0
---@field words string[] the positional arguments
---@field given table<string, any> the options as given, without defaults
---@field db string
---@field seed integer
---@field jobs integer
---@field timeout number
---@field filter? string
---@field case? string
---@field kernel? string
---@field shard? { index: integer, count: integer }
---@field isa? string
---@field threads? integer
---@field execute? string[]
---@field list? boolean
---@field verbose? boolean
---@field update? boolean
---@field timing? boolean
---@field thorough? boolean
---@field record? boolean
---@field junit? string
---@field json? string
---@field html? string
---@field tap? boolean
---@field interactive? boolean
---@field watch? boolean
---@field dry_run? boolean
---@field limit? integer

local USAGE = [[
Usage: opsh [OPTION ...] SPEC|DIR ...     run spec files; a folder means the specs in and below it
       opsh                               start the REPL
       opsh run SCRIPT [ARG ...]          run a plain Lua script
       opsh -e CODE                       run one chunk
       opsh new NAME                      write a C kernel and a spec to start from
       opsh ops | opsh help [TOPIC]       list the operators; describe one, or a function or a field
       opsh golden list|show|dump|diff|merge|prune
       opsh history [FILTER] | opsh history merge DB ...
       opsh report --html FILE            write the history as a page]]

local EPILOG = [[
Exit status: 0, all passed; 1, a case failed; 2, wrong usage, a spec that does not load, an unusable
database, or no case ran; 3, nothing failed but a verdict was inconclusive or a kernel never ran.]]

---@param flag string
---@param lowest integer
---@param highest integer
---@return function
local function whole_number(flag, lowest, highest)
  return function(text)
    local number = text:find "^%-?%d+$" and math.tointeger(tonumber(text))
    if number and number >= lowest and number <= highest then
      return number
    end
    local range = lowest == 1 and (" from 1 to %d"):format(highest) or ""
    return nil, ("%s takes a whole number%s, got '%s'"):format(flag, range, text)
  end
end

---@param text string
---@return number?, string?
local function seconds(text)
  local number = tonumber(text)
  return number and number > 0 and number or nil,
    ("--timeout takes a positive number of seconds, got '%s'"):format(text)
end

---@param text string
---@return table?, string?
local function shard(text)
  local index, count = text:match "^(%d+)/(%d+)$"
  index, count = math.tointeger(tonumber(index or "")), math.tointeger(tonumber(count or ""))
  local is_valid = index and count and index >= 1 and index <= count
  return is_valid and { index = index, count = count } or nil,
    ("--shard takes I/N, with I from 1 to N, got '%s'"):format(text)
end

---Flags, the name of their value if they take one, help, and a converter. Completions are made from this too.
options.LIST = {
  { "--filter", "TEXT", "Only cases whose id holds this plain text." },
  { "--case", "ID", "Only the case with exactly this id." },
  { "--kernel", "NAME", "Only this kernel." },
  { "--list", nil, "List the cases and run none." },
  {
    "--seed",
    "N",
    "Other random inputs; golden and timing inputs never change.",
    whole_number("--seed", math.mininteger, math.maxinteger),
  },
  { "--thorough", nil, "Sweep for minutes: more cases, every float32 value, tensors past 2^31 elements." },
  { "--jobs", "N", "Workers on this machine (default: its cores).", whole_number("--jobs", 1, 1024) },
  { "--shard", "I/N", "Part I, from 1, of N, for a CI matrix.", shard },
  { "--timeout", "SECONDS", "Limit on one call of a kernel, and on loading (default: 10).", seconds },
  {
    "--isa",
    "LEVEL",
    "Cap the instruction set: baseline, avx2 or avx512.",
  },
  { "--threads", "N", "Cap the threads of built-in kernels.", whole_number("--threads", 1, 256) },
  { "--db", "PATH", "The golden database (default: golden/golden.db)." },
  { "--update", nil, "Accept this run's golden results; with --timing, its timings too." },
  { "--timing", nil, "Also run timing cases; implies --record." },
  { "--record", nil, "Append the run to history.db, beside the golden database." },
  { "--junit", "FILE", "Write a JUnit XML report." },
  { "--json", "FILE", "Write a JSON report." },
  { "--html", "FILE", "Write a self-contained HTML report." },
  { "--tap", nil, "Print TAP in place of the usual report." },
  { "-v --verbose", nil, "Show every case, not only those that did not pass." },
  { "-i --interactive", nil, "Open the REPL after the run, with the first failure at hand." },
  { "--watch", nil, "Run again whenever a spec or a kernel's source changes." },
  { "--dry-run", nil, "For golden prune: list, and remove nothing." },
  { "--limit", "N", "For history and report: how many runs to show.", whole_number("--limit", 1, 1000000000) },
  { "--version", nil, "Show the version." },
}

---@return table
local function new_parser()
  local parser = argparse("opsh"):usage(USAGE):epilog(EPILOG):help_description_margin(26)
  parser:argument("words"):args("*"):hidden(true)
  parser:option("-e", "Run this Lua code."):argname("CODE"):target("execute"):count "*"
  for _, entry in ipairs(options.LIST) do
    local flags, value, help, convert = table.unpack(entry, 1, 4)
    if value then
      parser:option(flags, help):argname(value):convert(convert or tostring):overwrite(false)
    else
      parser:flag(flags, help)
    end
  end
  return parser
end

---Everything after `run SCRIPT` belongs to the script, so it is put behind a "--".
---@param arguments string[]
---@return string[]
local function shield_script_arguments(arguments)
  local takes_value, words, positionals, i = { ["-e"] = true }, table.move(arguments, 1, #arguments, 1, {}), {}, 1
  for _, entry in ipairs(options.LIST) do
    takes_value[entry[1]] = entry[2] ~= nil
  end
  while words[i] and words[i] ~= "--" and #positionals < 2 do
    positionals[#positionals + 1] = not words[i]:find "^%-." and words[i] or nil
    i = i + (takes_value[words[i]] and 2 or 1)
  end
  if positionals[1] == "run" and #positionals == 2 then
    table.insert(words, i, "--")
  end
  return words
end

---The reports that a command line asks for, even one that is wrong in some other way.
---@param arguments string[]
---@return string[] paths
function options.find_reports(arguments)
  local paths, words, is_report = {}, shield_script_arguments(arguments), { junit = true, json = true, html = true }
  for i = 1, (require("opsh.fields").index_of(words, "--") or #words + 1) - 1 do
    local name, equals, path = words[i]:match "^%-%-(%a+)(=?)(.*)"
    if is_report[name] then
      paths[#paths + 1] = equals == "=" and path or words[i + 1]
    end
  end
  return paths
end

---@param arguments string[] the program's name at 0
---@return opsh.Options
function options.parse(arguments)
  local ok, given = new_parser():pparse(shield_script_arguments(arguments))
  if not ok then
    problem.raise("%s (see opsh --help)", given:gsub("\n", " "))
  elseif given.isa and not ({ baseline = true, avx2 = true, avx512 = true })[given.isa] then
    problem.raise("--isa takes baseline, avx2 or avx512, got '%s'", given.isa)
  end
  local parsed = { program = arguments[0], given = given, db = "golden/golden.db", seed = 0, timeout = 10 }
  parsed.arguments, parsed.jobs = arguments, system.cores()
  for name, value in pairs(given) do
    parsed[name] = value
  end
  parsed.execute = given.execute[1] and given.execute
  return parsed
end

return options
