-- A strict reader of JSON headers, which keeps only what its caller asks for. General decoders let the last of two
-- equal keys win, and would build whatever a hostile header describes.
--
-- The reader's position is always at a token, past any white space.

local refusal = require "opsh.formats.refusal"

local DEEPEST = 16
local LONGEST_LIST = 64
local SPACE = "[ \t\r\n]*()"
local PLAIN = '([^"\\\0-\31]*)'
local PLAIN_TEXT = '^"' .. PLAIN .. '"' .. SPACE
local ESCAPES = { ['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }
local WORDS = { ["true"] = true, ["false"] = true, null = true }

---@type table<string, string> a pattern for each mark of punctuation
local MARKS = {}
for mark in ("{}[]:,"):gmatch "." do
  MARKS[mark] = "^%" .. mark .. SPACE
end

---@class opsh.JsonReader
---@field json string
---@field position integer
local Reader = {}
Reader.__index = Reader

---@private
---@param expected string
function Reader:refuse(expected)
  local found = refusal.quote(self.json:sub(self.position, self.position + 39))
  refusal.raise("invalid JSON header: expected %s at byte %d, got %s", expected, self.position - 1, found)
end

---@private
---@param mark string
---@return boolean
function Reader:accept(mark)
  local after = self.json:match(MARKS[mark], self.position)
  self.position = after or self.position
  return after ~= nil
end

---@private
---@param mark string
---@param expected? string
function Reader:expect(mark, expected)
  if not self:accept(mark) then
    self:refuse(expected or mark)
  end
end

---Whether a list or an object, of which `count` items have been read, has another.
---@private
---@param closing string
---@param count integer
---@return boolean
function Reader:has_more(closing, count)
  if count == 0 then
    return not self:accept(closing)
  elseif self:accept "," then
    return true
  end
  self:expect(closing, "a comma or " .. closing)
  return false
end

---@param json string
---@param position integer
---@return string? character nil if no valid escape starts there
---@return integer after
local function read_escape(json, position)
  local letter, digits = json:match("^\\(.)", position), json:match("^\\u(%x%x%x%x)", position)
  if not digits then
    return ESCAPES[letter], position + 2
  end
  local code = tonumber(digits, 16)
  if code < 0xd800 or code > 0xdfff then
    return utf8.char(code), position + 6
  end
  local low = code < 0xdc00 and json:match("^\\u([dD][c-fC-F]%x%x)", position + 6)
  if not low then
    return nil, position
  end
  return utf8.char(0x10000 + (code - 0xd800 << 10) + tonumber(low, 16) - 0xdc00), position + 12
end

---@return string
function Reader:text()
  local json = self.json
  local text, after = json:match(PLAIN_TEXT, self.position)
  if text then
    self.position = after
    return text
  elseif not json:find('^"', self.position) then
    self:refuse "a string"
  end
  local pieces, position = {}, self.position + 1
  while true do
    pieces[#pieces + 1], position = json:match("^" .. PLAIN .. "()", position)
    after = json:match('^"' .. SPACE, position)
    if after then
      self.position = after
      return table.concat(pieces)
    end
    text, position = read_escape(json, position)
    pieces[#pieces + 1] = text or self:refuse "a string"
  end
end

---Iterates over an object's keys. The loop's body must read or skip each value.
---@return fun(): string?
function Reader:keys()
  self:expect("{", "an object")
  local seen, count = {}, 0
  return function()
    if not self:has_more("}", count) then
      return nil
    end
    local key = self:text()
    if seen[key] then
      refusal.raise("duplicate key %s in the header", refusal.quote(key))
    end
    seen[key], count = true, count + 1
    self:expect ":"
    return key
  end
end

---Integers from 0 on. One that is too large for Lua comes as a float.
---@return integer[]
function Reader:sizes()
  local sizes, expected = {}, "a short list of non-negative integers"
  self:expect("[", expected)
  while self:has_more("]", #sizes) do
    local digits, after = self.json:match("^(%d+)" .. SPACE, self.position)
    if not digits or digits:find "^0." or #sizes == LONGEST_LIST then
      self:refuse(expected)
    end
    sizes[#sizes + 1], self.position = tonumber(digits), after
  end
  return sizes
end

---@param word string
---@return boolean
local function is_number(word)
  local after = word:match "^%-?0()" or word:match "^%-?[1-9]%d*()"
  if not after then
    return false
  end
  after = word:match("^%.%d+()", after) or after
  return (word:match("^[eE][+-]?%d+()", after) or after) > #word
end

---@param depth? integer of the lists and objects around the value that are being skipped
function Reader:skip(depth)
  depth = depth or 0
  local word, after = self.json:match("^([%w.+-]+)" .. SPACE, self.position)
  if word and (WORDS[word] or is_number(word)) then
    self.position = after
  elseif self.json:find('^"', self.position) then
    self:text()
  elseif depth < DEEPEST and self:accept "[" then
    self:skip_items("]", depth + 1)
  elseif depth < DEEPEST and self:accept "{" then
    self:skip_items("}", depth + 1)
  else
    self:refuse("a value nested at most " .. DEEPEST .. " deep")
  end
end

---@private
---@param closing string
---@param depth integer
function Reader:skip_items(closing, depth)
  local count = 0
  while self:has_more(closing, count) do
    if closing == "}" then
      self:text()
      self:expect ":"
    end
    self:skip(depth)
    count = count + 1
  end
end

function Reader:finish()
  if self.position <= #self.json then
    self:refuse "the end"
  end
end

local json = {}

---@param header string
---@return opsh.JsonReader
function json.reader(header)
  local valid, position = utf8.len(header)
  if not valid then
    refusal.raise("invalid JSON header: byte %d is not UTF-8", position - 1)
  end
  return setmetatable({ json = header, position = header:match("^" .. SPACE) }, Reader)
end

local function escaped(character)
  return ("\\u%04x"):format(character:byte())
end

---@param value string
---@return string
function json.quote(value)
  return '"' .. value:gsub('[\0-\31"\\]', escaped) .. '"'
end

return json
