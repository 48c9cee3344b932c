-- How a format says what is wrong with a file: one plain string, which each level prefixes with its place.

local refusal = {}

local LONGEST_QUOTE = 200

---@param format string
---@param ... any
function refusal.raise(format, ...)
  error(format:format(...), 0)
end

---Text from a file, made safe for a terminal.
---@param text string
---@return string
function refusal.quote(text)
  local shown = #text > LONGEST_QUOTE and text:sub(1, LONGEST_QUOTE) .. "..." or text
  local unsafe = utf8.len(shown) and "[\0-\31\127]" or "[^ -~]"
  return '"' .. shown:gsub(unsafe, function(byte)
    return ("\\x%02x"):format(byte:byte())
  end) .. '"'
end

---"float32 [2, 3]"
---@param shape integer[]
---@param dtype string
---@return string
function refusal.describe(shape, dtype)
  return ("%s [%s]"):format(dtype, table.concat(shape, ", "))
end

---Raises a caught error again, with its place in front. One that is no string, such as an interrupt, is not ours.
---@param place string
---@param cause any
function refusal.pass_on(place, cause)
  error(type(cause) == "string" and place .. ": " .. cause or cause, 0)
end

---Calls `action`, and names the place in any refusal.
---@param place string
---@param action function
---@param ... any
---@return any
function refusal.within(place, action, ...)
  local ok, result = pcall(action, ...)
  if not ok then
    refusal.pass_on(place, result)
  end
  return result
end

---Calls `action`, and names the member in any refusal.
---@param name string
---@param action function
---@param ... any
---@return any
function refusal.for_member(name, action, ...)
  local ok, result = pcall(action, ...)
  if not ok then
    refusal.pass_on("member " .. refusal.quote(name), result)
  end
  return result
end

return refusal
