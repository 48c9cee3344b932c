-- Where reports go. One that cannot be written raises a problem.

local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local problem = require "opsh.problem"

local output = {}

---How each kind of report begins.
local OPENINGS = {
  '^<%?xml [^>]*>%s*<testsuites name="opsh"',
  '^{"version":%d+,"passed":',
  "^<!DOCTYPE html>\n.*<title>opsh: ",
}
local OPENING_BYTES = 512

---@param path string
---@return string? identity nil unless it is a plain file
local function identity(path)
  local about = lfs.attributes(path)
  return about and about.mode == "file" and about.dev .. ":" .. about.ino or nil
end

---@param path string
---@return boolean whether a report there replaces what was there, unlike on a pipe or the standard output
local function is_replaced(path)
  local own = identity(path)
  return own ~= nil and own ~= identity "/dev/stdout" and own ~= identity "/dev/stderr"
end

---A forgotten argument, as in `opsh --html rms.*`, must not cost a file.
---@param path string
---@return string? what
local function valuable_content(path)
  if not is_replaced(path) then
    return nil
  elseif path:find "%.lua$" then
    return "a Lua file"
  end
  local handle <close> = io.open(path, "rb")
  if not handle then
    return "a file that cannot be read"
  end
  local opening = handle:read(OPENING_BYTES)
  if not opening then
    return nil
  end
  for _, pattern in ipairs(OPENINGS) do
    if opening:find(pattern) then
      return nil
    end
  end
  return opening:find "^SQLite format 3\0" and "a database" or "a file that is not one of opsh's reports"
end

---@param path string
---@param content string
function output.write(path, content)
  local valuable = valuable_content(path)
  if valuable then
    problem.raise("cannot write the report %s: it would replace %s", path, valuable)
  end
  local written, cause = file.write(path, content)
  if not written then
    problem.raise("cannot write the report %s", cause)
  end
end

---Empties the reports' files. That proves that they can be written, and a run that stops early then leaves no older
---verdict behind. A pipe's reader would take it for the end of the report.
---@param paths string[]
function output.clear(paths)
  local refusal, is_taken = nil, {}
  for _, path in ipairs(paths) do
    if lfs.attributes(path, "mode") ~= "named pipe" then
      refusal = select(2, pcall(output.write, path, "")) or refusal
    end
  end
  if refusal then
    error(refusal, 0)
  end
  for _, path in ipairs(paths) do
    if is_replaced(path) and is_taken[identity(path)] then
      problem.raise("cannot write two reports to %s", path)
    end
    is_taken[identity(path) or path] = true
  end
end

---Writes lines to the standard output.
---@param lines string[]
function output.print(lines)
  local written, cause = io.stdout:write(table.concat(lines, "\n"), #lines > 0 and "\n" or "")
  if written then
    written, cause = io.stdout:flush()
  end
  if not written then
    problem.raise("cannot write to the standard output: %s", cause)
  end
end

---A reporter that writes one file when the run ends.
---@param path string
---@param render fun(run: opsh.Run, summary: opsh.Summary): string
---@return opsh.Reporter
function output.file_reporter(path, render)
  local started
  return {
    start = function(run)
      started = run
    end,
    finish = function(summary)
      output.write(path, render(started, summary))
    end,
  }
end

return output
