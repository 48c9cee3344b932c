-- `opsh --watch`: runs the same command in a fresh process whenever a file that it read has changed.

local changes = require "opsh.core.changes"
local fields = require "opsh.fields"
local file = require "opsh.file"
local shell = require "opsh.shell"
local text = require "opsh.report.text"
local watch_log = require "opsh.cli.watch_log"

local watch = {}

---Names the log, and so tells a round from the process that watches.
local LOG_VARIABLE = "OPSH_WATCH_LOG"
local POLL_MILLISECONDS, SETTLE_MILLISECONDS = 50, 30
local SIGINT = 2

---@alias opsh.Times table<string, integer> when each file last changed

---The specs as they are now: a folder may gain or lose some.
---@param paths string[]
---@return opsh.Times
local function spec_times(paths)
  local found, times = {}, {}
  for _, path in ipairs(paths) do
    pcall(require("opsh.spec.load").find, path, found, {})
  end
  for _, path in ipairs(found) do
    times[path] = changes.time(path)
  end
  return times
end

---@param options opsh.Options
---@return opsh.Times read
local function run_round(options)
  local log = os.tmpname()
  local started, command = changes.time(log), shell.join { table.unpack(options.arguments, 0) }
  io.stdout:flush()
  local _, how, code = os.execute(("%s=%s exec %s"):format(LOG_VARIABLE, shell.quote(log), command))
  local read = watch_log.read(log)
  os.remove(log)
  if how == "signal" and code == SIGINT then
    os.exit(128 + SIGINT)
  end
  -- What the round wrote before it read it must not set off another round.
  for path, time in pairs(read) do
    read[path] = time >= started and changes.time(path) or time
  end
  return read
end

---@param known opsh.Times
---@param paths string[]
---@return string? path
local function find_change(known, paths)
  for _, times in ipairs { spec_times(paths), known } do
    for path in pairs(times) do
      if changes.time(path) ~= known[path] then
        return path
      end
    end
  end
end

---@param known opsh.Times
---@param paths string[]
---@return string path
local function await_change(known, paths)
  local path = find_change(known, paths)
  while not path do
    changes.sleep(POLL_MILLISECONDS)
    path = find_change(known, paths)
  end
  -- An editor may save in several steps.
  repeat
    local time = changes.time(path)
    changes.sleep(SETTLE_MILLISECONDS)
  until time == changes.time(path)
  return path
end

---Returns only within a round, which then goes on as a usual run. Ctrl-C ends the watch.
---@param options opsh.Options
function watch.take_over(options)
  local log, words = os.getenv(LOG_VARIABLE), options.words
  if log then
    return watch_log.start(log)
  end
  local paths = words[1] == "run" and { words[2] } or words
  for _, path in ipairs(paths) do
    -- A path that is wrong from the start is wrong usage.
    require("opsh.spec.load").find(path, {}, {})
  end
  while true do
    local specs = spec_times(paths)
    local known = fields.merge(run_round(options), specs)
    print "Watching for changes; Ctrl-C stops."
    io.stdout:flush()
    local path, here = await_change(known, paths), file.current_folder() .. "/"
    print(
      ("\n%s changed; running again."):format(text.line(path:sub(1, #here) == here and path:sub(#here + 1) or path))
    )
  end
end

return watch
