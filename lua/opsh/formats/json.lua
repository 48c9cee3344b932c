-- A strict reader of JSON headers, which keeps only what its caller asks for. General decoders let the last of two
-- equal keys win, and would build whatever a hostile header describes.

local lpeg = require "lpeg"
local refusal = require "opsh.formats.refusal"

local P, R, S, V, C, Cc, Cp, Cs, Ct = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.Cs, lpeg.Ct

local DEEPEST = 16
local LONGEST_LIST = 64

local space = S " \t\r\n" ^ 0
local function token(pattern)
  return P(pattern) * space
end

local function separated(item)
  return (item * (token "," * item) ^ 0) ^ -1
end

local function code_point(digits, low_digits)
  local code = tonumber(digits, 16)
  return utf8.char(low_digits and 0x10000 + (code - 0xd800 << 10) + tonumber(low_digits, 16) - 0xdc00 or code)
end

local hex = R("09", "af", "AF")
local high, low = S "dD" * S "89abAB" * hex * hex, S "dD" * R("cf", "CF") * hex * hex
local ESCAPES = { ['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }
local escape = "\\" * C(S '"\\/bfnrt') / ESCAPES
  + ("\\u" * C(high) * "\\u" * C(low) + "\\u" * C(hex * hex * hex * hex - high - low)) / code_point
local plain = 1 - S '"\\' - R "\0\31"
local text = token('"' * Cs((plain ^ 1 + escape) ^ 0) * '"')
local natural = "0" + R "19" * R "09" ^ 0

---Any value, with one rule for each level of nesting and no captures.
local function skipping_grammar()
  local number = P "-" ^ -1 * natural * ("." * R "09" ^ 1) ^ -1 * (S "eE" * S "+-" ^ -1 * R "09" ^ 1) ^ -1
  local rules = { "level 1", text = token('"' * (plain + "\\" * P(1)) ^ 0 * '"') }
  rules["level " .. DEEPEST + 1] = V "text" + token(number + "true" + "false" + "null")
  for level = 1, DEEPEST do
    local inner = V("level " .. level + 1)
    local list = token "[" * separated(inner) * token "]"
    local object = token "{" * separated(V "text" * token ":" * inner) * token "}"
    rules["level " .. level] = list + object + V("level " .. DEEPEST + 1)
  end
  return P(rules)
end

local size = token(natural / tonumber)
local sizes = token "[" * Ct((size * (token "," * size) ^ -(LONGEST_LIST - 1)) ^ -1) * token "]"

-- Captures the value, then the position after it.
local function step(pattern)
  return pattern * Cp()
end
local TEXT, SIZES = step(text), step(sizes)
local OPEN = step(space * token "{" * (token "}" * Cc(false) + text * token ":"))
local NEXT = step(token "}" * Cc(false) + token "," * text * token ":")
local anything

---@class opsh.JsonReader
---@field json string
---@field position integer
local Reader = {}
Reader.__index = Reader

---@private
function Reader:take(pattern, expected)
  local value, position = pattern:match(self.json, self.position)
  if not position then
    local found = refusal.quote(self.json:sub(self.position, self.position + 39))
    refusal.raise("invalid JSON header: expected %s at byte %d, got %s", expected, self.position - 1, found)
  end
  self.position = position
  return value
end

---Iterates over an object's keys. The loop's body must read or skip each value.
---@return fun(): string?
function Reader:keys()
  local seen, pattern, expected = {}, OPEN, "an object"
  return function()
    local key = self:take(pattern, expected)
    if not key then
      return nil
    elseif seen[key] then
      refusal.raise("duplicate key %s in the header", refusal.quote(key))
    end
    seen[key], pattern, expected = true, NEXT, "another key or }"
    return key
  end
end

---@return string
function Reader:text()
  return self:take(TEXT, "a string")
end

---Integers from 0 on. One that is too large for Lua comes as a float.
---@return integer[]
function Reader:sizes()
  return self:take(SIZES, "a short list of non-negative integers")
end

function Reader:skip()
  anything = anything or step(skipping_grammar() * Cc(true))
  self:take(anything, "a value nested at most " .. DEEPEST .. " deep")
end

function Reader:finish()
  if self.position <= #self.json then
    self:take(P(false), "the end")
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
  return setmetatable({ json = header, position = 1 }, Reader)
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
