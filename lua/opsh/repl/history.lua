-- What was typed, kept from one session to the next. Each statement is appended at once, so a crash loses none
-- and two open prompts do not overwrite each other's.

local file = require "opsh.file"

local history = {}

history.MOST_ENTRIES = 2000

---@return string? nil without a home
local function location()
  local base, home = os.getenv "XDG_STATE_HOME" or "", os.getenv "HOME" or ""
  base = base:find "^/" and base or home:find "^/" and home .. "/.local/state" or ""
  return base ~= "" and file.make_folders(base .. "/opsh") and base .. "/opsh/history" or nil
end

---One line of the file for each statement: the lines within it are separated by carriage returns.
---@return string[] oldest first
function history.load()
  local path, lines, statements = location(), {}, {}
  for line in (path and file.read(path) or ""):gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  local first = math.max(1, #lines - history.MOST_ENTRIES + 1)
  if path and first > history.MOST_ENTRIES then
    file.write(path, table.concat(lines, "\n", first) .. "\n")
  end
  for i = first, #lines do
    statements[#statements + 1] = lines[i]:gsub("\r", "\n")
  end
  return statements
end

---A history that cannot be written is no reason to stop.
---@param statement string
function history.append(statement)
  local path = location()
  local output <close> = path and io.open(path, "a")
  if output then
    output:write((statement:gsub("\n", "\r")) .. "\n")
  end
end

return history
