-- `opsh run SCRIPT` and `opsh -e CODE`: plain Lua, with opsh's globals.

local problem = require "opsh.problem"
local source = require "opsh.source"

local script = {}

---@param chunk? function
---@param message? string why there is no chunk
---@param ... string
---@return integer status
local function run(chunk, message, ...)
  if not chunk then
    problem.raise("%s", message)
  end
  local ok, raised = xpcall(chunk --[[@as function]], source.locate, ...)
  if problem.is(raised) then
    error(raised)
  elseif not ok then
    io.stdout:flush()
    io.stderr:write("opsh: ", source.text(raised), "\n")
  end
  return ok and 0 or 1
end

---@param code string
---@return integer status
function script.execute(code)
  return run(load(code, "=(command line)", "t"))
end

---@param words string[] the script, then its arguments
---@return integer status
function script.main(words)
  if not words[1] then
    problem.raise "run needs a script: opsh run SCRIPT [ARG ...]"
  end
  _G.arg = table.move(words, 1, #words, 0, {})
  local chunk, message
  if words[1] == "-" then
    chunk, message = loadfile(nil, "t")
  else
    chunk, message = require("opsh.text_file").load_lua(words[1])
  end
  return run(chunk, message, table.unpack(words, 2))
end

return script
