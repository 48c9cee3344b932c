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

---@param path string
---@param text string the file's
---@param environment? table
---@return function? chunk
---@return string? message
function text_file.compile_lua(path, text, environment)
  local refusal = text_file.refuse_utf16(path, text)
  if refusal then
    return nil, refusal
  elseif text:find "^\27" then
    return nil, path .. " starts with an escape byte, so it is compiled Lua or a terminal's output, not source"
  end
  text = text:gsub("^\u{feff}", ""):gsub("^#[^\r\n]*", "")
  local chunk, why = load(text, "@" .. path, "t", environment or _G)
  return chunk, why and (why:gsub("near '<\\[12]%d%d>'$", NOT_ASCII))
end

---Like `loadfile`, which would take a whole file for its "#!" line if lines end in CR alone.
---@param path string
---@return function? chunk
---@return string? message
function text_file.load_lua(path)
  local text, message = file.read(path)
  if not text then
    return nil, message
  end
  return text_file.compile_lua(path, text)
end

return text_file
