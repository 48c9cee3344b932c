-- C source as tokens, without its comments and preprocessor directives.

local tokens = {}

---@class mutate.Token
---@field kind "name"|"number"|"literal"|"symbol"
---@field text string
---@field from integer its first byte
---@field to integer its last byte
---@field line integer

local LONG_SYMBOLS = {}
for symbol in ("<<= >>= ... -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^="):gmatch "%S+" do
  LONG_SYMBOLS[symbol] = true
end

---@param source string
---@param from integer
---@param closer string
---@return integer to the next `closer` that no backslash escapes
local function find_unescaped(source, from, closer)
  local at = from + 1
  while at < #source and source:sub(at, at) ~= closer do
    at = at + (source:sub(at, at) == "\\" and 2 or 1)
  end
  return at
end

---@param source string
---@param from integer
---@return integer to
local function find_number_end(source, from)
  local signed_exponent = source:find("^0[xX]", from) and "^[pP][+-]" or "^[eE][+-]"
  local after = source:match("^[%w.]+()", from)
  if source:find(signed_exponent, after - 1) then
    after = source:match("^%w*()", after + 1)
  end
  return after - 1
end

---@param source string
---@param from integer
---@return string? kind nil for what is no token
---@return integer to
local function scan(source, from)
  local first, pair = source:sub(from, from), source:sub(from, from + 1)
  if first:find "%s" then
    return nil, source:match("^%s+()", from) - 1
  elseif first == "#" or pair == "//" then
    return nil, find_unescaped(source, from, "\n")
  elseif pair == "/*" then
    return nil, select(2, source:find("*/", from + 2, true)) or #source
  elseif first == '"' or first == "'" then
    return "literal", find_unescaped(source, from, first)
  elseif source:find("^%.?%d", from) then
    return "number", find_number_end(source, from)
  elseif first:find "[%a_]" then
    return "name", source:match("^[%w_]+()", from) - 1
  elseif LONG_SYMBOLS[source:sub(from, from + 2)] then
    return "symbol", from + 2
  end
  return "symbol", LONG_SYMBOLS[pair] and from + 1 or from
end

---@param source string
---@return mutate.Token[]
function tokens.split(source)
  local list, from, line = {}, 1, 1
  while from <= #source do
    local kind, to = scan(source, from)
    local text = source:sub(from, to)
    if kind then
      table.insert(list, { kind = kind, text = text, from = from, to = to, line = line })
    end
    from, line = to + 1, line + select(2, text:gsub("\n", ""))
  end
  return list
end

---@param list mutate.Token[]
---@return table<integer, integer> partners by the place of each bracket, that of the other in its pair
function tokens.pair_brackets(list)
  local partners, open = {}, {}
  for place, token in ipairs(list) do
    if token.text:find "^[({[]$" then
      table.insert(open, place)
    elseif token.text:find "^[)}%]]$" and open[1] then
      local opener = table.remove(open)
      partners[opener], partners[place] = place, opener
    end
  end
  return partners
end

return tokens
