-- `allclose` and `gradcheck` return their verdict, where their namesakes in other libraries raise it. A failure that
-- is returned to code which does not take it is raised here.
--
-- A call's results replace the function on the caller's stack, but only if the caller asked for any. So a hook at
-- the caller's next instruction looks whether the function is still there. A tail call changes nothing of that. If
-- the caller takes the failure only to return it, its own caller is watched in turn.

local source = require "opsh.source"

local dropped = {}

---A hook slows all code, so a failure is followed past only so many returns.
local MOST_RETURNS = 100000

---The first failure that was dropped, for when its error was caught.
---@type string?
local first

---@param level integer as the caller of this function counts
---@return integer depth of that frame from the bottom of the stack
local function depth_of(level)
  local depth = 0
  while debug.getinfo(level + 1 + depth, "") do
    depth = depth + 1
  end
  return depth
end

---The Lua function that a frame returns to, perhaps through C functions such as `pcall`.
---@param level integer as the caller of this function counts
---@return integer? depth of its frame
---@return integer? slot of the function that it called
local function find_receiver(level)
  repeat
    level = level + 1
    local frame = debug.getinfo(level + 1, "S")
    if not frame or frame.source:find "^=%[opsh" then
      return nil
    end
  until frame.what ~= "C"
  local slot = 1
  while debug.getlocal(level + 1, slot) do
    slot = slot + 1
  end
  return depth_of(level + 1), slot
end

---@param message string
local function raise(message)
  local place = source.here()
  message = ("%s:%d: %s"):format(place.file, place.line, message)
  first = first or message
  debug.sethook()
  error(message, 0)
end

---@type fun(depth: integer?, slot: integer?, message: string)
local watch_receiver

---Follows a failure that a function has taken, in case that returns it along with its report.
---@param depth integer
---@param message string
local function watch_return(depth, message)
  local returns = 0
  debug.sethook(function()
    returns = returns + 1
    if returns > MOST_RETURNS then
      return debug.sethook()
    elseif debug.getinfo(depth + 2, "") or debug.getinfo(2, "S").what == "C" then
      return
    end
    local frame = debug.getinfo(2, "ru")
    local is_passed_on = depth_of(2) == depth and frame.ntransfer > 0
    debug.sethook()
    -- A function with `...` lies above its arguments, so its slot is not known.
    if is_passed_on and select(2, debug.getlocal(2, frame.ftransfer)) == false and not frame.isvararg then
      local outer, slot = find_receiver(2)
      watch_receiver(outer, slot, message)
    end
  end, "r")
end

function watch_receiver(depth, slot, message)
  if not (depth and slot) then
    return
  end
  debug.sethook(function()
    local reached = depth_of(2)
    if reached > depth then
      return
    elseif reached < depth then
      return debug.sethook() -- an error has unwound the receiver, so the slot is another function's
    elseif type(select(2, debug.getlocal(2, slot))) == "function" then
      raise(message)
    end
    watch_return(depth, message)
  end, "", 1)
end

---Returns a failure. Call it as `return dropped.fail(...)`, from the function that the user called.
---@param name string of that function
---@param report string
---@return false
---@return string report
function dropped.fail(name, report)
  local depth, slot = find_receiver(1)
  local message = "%s failed, and its result is dropped: write assert(%s(...))\n%s"
  watch_receiver(depth, slot, message:format(name, name, report))
  return false, report
end

function dropped.forget()
  first = nil
end

function dropped.raise_if_any()
  if first then
    error(first, 0)
  end
end

return dropped
