-- Users' source files, as editors on any system save them.

local file = require "opsh.file"

local text_file = {}

local NOT_ASCII = "near a character that is not ASCII, such as a no-break space or a curly quote"

---Lua and the compiler would only stumble over its first bytes.
---@param path string
---@param text string
---@return string? message
function text_file.refuse_utf16(path, text)
  local is_wide = text:find "^\xff\xfe" or text:find "^\xfe\xff" or text:sub(1, 2):find "\0"
  return is_wide and path .. " is encoded as UTF-16; save it as UTF-8" or nil
end

---Like `loadfile`, which would take a whole file for its "#!" line if lines end in CR alone.
---@param path string
---@param environment? table
---@return function? chunk
---@return string? message
---@return string? text as it was loaded
function text_file.load_lua(path, environment)
  local text, message = file.read(path)
  message = text and text_file.refuse_utf16(path, text) or message
  if not text or message then
    return nil, message
  elseif text:find "^\27" then
    return nil, path .. " starts with an escape byte, so it is compiled Lua or a terminal's output, not source"
  end
  text = text:gsub("^\u{feff}", ""):gsub("^#[^\r\n]*", "")
  local chunk, why = load(text, "@" .. path, "t", environment or _G)
  return chunk, why and why:gsub("near '<\\[12]%d%d>'$", NOT_ASCII), text
end

return text_file
