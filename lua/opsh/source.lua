-- Places in users' code. opsh's own modules have chunk names in brackets and never show in a message.

local problem = require "opsh.problem"

local source = {}

---@class opsh.Place
---@field file string
---@field line integer

---The user's frames on the stack, innermost first.
---@param most integer
---@return opsh.Place[]
function source.stack(most)
  local places = {}
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame or #places == most then
      break
    elseif frame.currentline > 0 and not frame.source:find "^=%[" then
      places[#places + 1] = { file = frame.source:match "^@(.*)" or frame.short_src, line = frame.currentline }
    end
  end
  return places
end

---@return opsh.Place
function source.here()
  return source.stack(1)[1] or { file = "?", line = 0 }
end

---The user's frames from here out to the top level of a file.
---@return opsh.Place[]
function source.route()
  local places, most = {}, 200
  for level = 2, most do
    local frame = debug.getinfo(level, "Sl")
    if frame and frame.currentline > 0 and not frame.source:find "^=%[" then
      places[#places + 1] = { file = frame.source:match "^@(.*)" or frame.short_src, line = frame.currentline }
    end
    if not frame or frame.what == "main" then
      break
    end
  end
  return places
end

---Raises an error at a place in the user's code, by default the innermost.
---@param place? opsh.Place
---@param format string
---@param ... any
function source.raise(place, format, ...)
  place = place or source.here()
  error(("%s:%d: %s"):format(place.file, place.line, format:format(...)), 0)
end

---An error's text, without a position inside opsh.
---@param raised any
---@return string
function source.text(raised)
  local ok, text = pcall(tostring, raised)
  return ok and (text:gsub("^%[opsh[%w._]*%]:%d+: ", "")) or "an error that cannot be shown"
end

---A message handler for xpcall: the error's text with the user's place before it, and their callers below.
---@param raised any
---@return any
function source.locate(raised)
  if problem.is(raised) then
    return raised
  end
  local text, places = source.text(raised), source.stack(6)
  local first = table.remove(places, 1)
  if first and not text:find "^[^\n]-:%d+: " then
    text = ("%s:%d: %s"):format(first.file, first.line, text)
  end
  for _, place in ipairs(places) do
    local position = ("%s:%d"):format(place.file, place.line)
    if not text:find(position, 1, true) then
      text = text .. "\n  called from " .. position
    end
  end
  return text
end

return source
