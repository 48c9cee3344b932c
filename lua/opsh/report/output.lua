-- Where reports go. One that cannot be written raises a problem.

local file = require "opsh.file"
local lfs = require "lfs"
local problem = require "opsh.problem"

local output = {}

---A forgotten argument, as in `opsh --junit a.lua b.lua`, must not cost a spec or a database.
---@param path string
---@return string? what
local function valuable_content(path)
  local handle <close> = lfs.attributes(path, "mode") == "file" and io.open(path, "rb") or nil
  if handle and path:find "%.lua$" then
    return "a Lua file"
  end
  return handle and handle:read(16) == "SQLite format 3\0" and "a database" or nil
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
    -- Emptying the file proves that it can be written, and a run that dies then leaves no older verdict behind.
    -- A pipe's reader would take it for the end of the report.
    start = function(run)
      started = run
      if lfs.attributes(path, "mode") ~= "named pipe" then
        output.write(path, "")
      end
    end,
    finish = function(summary)
      output.write(path, render(started, summary))
    end,
  }
end

return output
