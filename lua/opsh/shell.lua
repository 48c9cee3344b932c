-- Commands for the shell, in which users' text stays text.

local shell = {}

---@param word any
---@return string
function shell.quote(word)
  word = tostring(word)
  return word:find "^[%w_%-%./=:,+@]+$" and word or "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param words any[]
---@return string
function shell.join(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = shell.quote(word)
  end
  return table.concat(quoted, " ")
end

---Splits text into words as a shell would, with quotes and backslashes, but expands and runs nothing.
---@param text string
---@return string[]
function shell.split(text)
  local lpeg = require "lpeg"
  local P, space = lpeg.P, lpeg.S " \t\r\n"
  local single = P "'" / "" * (1 - P "'") ^ 0 * (P "'" / "")
  local double = P '"' / "" * (P "\\" / "" * lpeg.S '"\\' + (1 - P '"')) ^ 0 * (P '"' / "")
  local word = lpeg.Cs((single + double + P "\\" / "" * 1 + (1 - space - lpeg.S "'\"")) ^ 1)
  return (lpeg.Ct((space + word) ^ 0) * -1):match(text) or error(("a quote is not closed in: %s"):format(text), 0)
end

---@param command string
---@return boolean succeeded
---@return string output with the errors
function shell.run(command)
  local pipe = assert(io.popen(("{ %s\n} 2>&1 </dev/null"):format(command)))
  local output = pipe:read "a"
  return pipe:close() == true, output
end

return shell
