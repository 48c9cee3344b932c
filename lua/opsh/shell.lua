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

---@param text string
---@param position integer in a word
---@return string piece a quotation, an escaped character or a run of plain ones
---@return integer after
local function read_piece(text, position)
  for _, pattern in ipairs { "^'([^']*)'()", "^\\(.)()", "^([^%s'\"\\]+)()", "^(\\)()" } do
    local piece, after = text:match(pattern, position)
    if piece then
      return piece, after
    end
  end
  local quoted = text:sub(position):gsub('\\["\\]', "__"):match '^"([^"]*)"'
  if not quoted then
    error(("a quote is not closed in: %s"):format(text), 0)
  end
  return text:sub(position + 1, position + #quoted):gsub('\\(["\\])', "%1"), position + #quoted + 2
end

---Splits text into words as a shell would, with quotes and backslashes, but expands and runs nothing.
---@param text string
---@return string[]
function shell.split(text)
  local words, position = {}, text:find "%S"
  while position do
    local word = ""
    while text:find("^%S", position) do
      local piece, after = read_piece(text, position)
      word, position = word .. piece, after
    end
    table.insert(words, word)
    position = text:find("%S", position)
  end
  return words
end

---@param command string
---@return fun(): boolean, string finish waits for it, and gives what `run` does
function shell.start(command)
  local pipe = assert(io.popen(("{ %s\n} 2>&1 </dev/null"):format(command)))
  return function()
    local output = pipe:read "a"
    return pipe:close() == true, output
  end
end

---@param command string
---@return boolean succeeded
---@return string output with the errors
function shell.run(command)
  return shell.start(command)()
end

return shell
