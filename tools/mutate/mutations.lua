-- Every small change to a C file that the rules below allow, in the order of its tokens.
--
-- In a function, an operator is swapped or dropped, a comparison's bound moves, a constant changes, or a statement is
-- dropped. Outside functions only constants change. No change moves a line. The rules see tokens and no types, so some
-- of their mutants do not compile.

local tokens = require "tokens"

local mutations = {}

---@class mutate.Mutation
---@field kind "operator"|"bound"|"constant"|"statement"
---@field from integer the first byte that it replaces
---@field to integer the last
---@field text string what takes their place
---@field line integer
---@field statement_line? integer where its statement starts, if it is in a function

---@param words string
---@return table<string, true>
local function set(words)
  local members = {}
  for word in words:gmatch "%S+" do
    members[word] = true
  end
  return members
end

local BOUNDS = { ["<"] = "<=", ["<="] = "<", [">"] = ">=", [">="] = ">" }
local BINARY = {
  ["+"] = { "-" },
  ["-"] = { "+" },
  ["*"] = { "+" },
  ["/"] = { "*" },
  ["%"] = { "/" },
  ["<"] = { ">=" },
  ["<="] = { ">" },
  [">"] = { "<=" },
  [">="] = { "<" },
  ["=="] = { "!=" },
  ["!="] = { "==" },
  ["&&"] = { "||" },
  ["||"] = { "&&" },
  ["&"] = { "|" },
  ["|"] = { "&" },
  ["^"] = { "|" },
  ["<<"] = { ">>" },
  [">>"] = { "<<" },
  ["+="] = { "-=", "=" },
  ["-="] = { "+=", "=" },
  ["*="] = { "/=", "=" },
  ["/="] = { "*=", "=" },
  ["|="] = { "&=", "=" },
  ["&="] = { "|=", "=" },
  ["++"] = { "--" },
  ["--"] = { "++" },
}
local UNARY = { ["-"] = { "" }, ["!"] = { "" }, ["~"] = { "" }, ["++"] = { "--" }, ["--"] = { "++" } }
---A gross error, and one such as a mistyped digit.
local FLOAT_FACTORS = { 2, 1.001 }

local LOGICAL = set "&& || !"
local HEADS = set "if for while switch"
local KEYWORDS = set [[if else for while do switch case default return goto typedef struct union enum static const
  volatile register void char short int long float double signed unsigned]]

---@param text string a number as C writes it
---@return string[]
local function other_numbers(text)
  local digits, suffix = text:match "^(0[xX]%x+)([uUlL]*)$"
  if not digits then
    digits, suffix = text:match "^(%d+)([uUlL]*)$"
  end
  if digits then
    local value = digits:find "^0%d" and tonumber(digits, 8) or tonumber(digits)
    local form = math.type(value) == "integer" and not digits:find "[xX]" and "%d" or "0x%x"
    value = math.tointeger(value) or -1
    return { form:format(value + 1) .. suffix, value == 0 and "(-1)" or form:format(value - 1) .. suffix }
  end
  digits, suffix = text:match "^(.-)([fFlL]?)$"
  local value, others = tonumber(digits), {}
  if value == 0 then
    return { "1.0" .. suffix }
  end
  for i, factor in ipairs(value and FLOAT_FACTORS or {}) do
    local written = ("%.10g"):format(value * factor)
    others[i] = written .. (written:find "[.e]" and "" or ".0") .. suffix
  end
  return others
end

---@class mutate.Code
---@field list mutate.Token[]
---@field partners table<integer, integer>
---@field macros table<string, true>
local Code = {}
Code.__index = Code

---@param place integer
---@return string
function Code:text(place)
  return self.list[place] and self.list[place].text or ""
end

---@param place integer
---@return boolean whether it closes the brackets after `if`, `for` or the like
function Code:ends_head(place)
  return self:text(place) == ")" and HEADS[self:text((self.partners[place] or 0) - 1)] == true
end

---@param place integer
---@return boolean
function Code:ends_operand(place)
  local token = self.list[place]
  if token.kind == "symbol" then
    return (token.text == ")" or token.text == "]") and not self:ends_head(place)
  end
  return not KEYWORDS[token.text]
end

---A corpus may choose its variant in C, as with `IS(FAULTY) && n > 8`. A change there only chooses another.
---@param place integer
---@return boolean
function Code:is_logic_on_macro(place)
  local left = self:text(place - 1) == ")" and (self.partners[place - 1] or 0) - 1 or place - 1
  local right = self:text(place + 1) == "!" and place + 2 or place + 1
  return LOGICAL[self:text(place)] and (self.macros[self:text(left)] or self.macros[self:text(right)]) or false
end

---@param place integer
---@return integer? semicolon of the statement that starts here, unless it declares, branches or returns a value
function Code:find_simple_statement(place)
  local first, before = self.list[place], self:text(place - 1)
  if not (before:find "^[;{}]$" or before == "else" or self:ends_head(place - 1)) then
    return nil
  elseif first.text == "return" and self:text(place + 1) == ";" then
    return place + 1
  elseif KEYWORDS[first.text] or not (first.kind == "name" or first.text:find "^[*(+-]") then
    return nil
  elseif first.kind == "name" and (self.list[place + 1].kind == "name" or self:text(place + 1) == "*") then
    return nil
  end
  while self:text(place) ~= ";" do
    if self:text(place):find "^[)}]?$" then
      return nil
    end
    place = (self.partners[place] or place) + 1
  end
  return place
end

---@param place integer in a function's body
---@param add fun(kind: string, text: string, last?: integer)
---@param is_in_head boolean
function Code:mutate_logic(place, add, is_in_head)
  local text = self:text(place)
  local semicolon = not is_in_head and self:find_simple_statement(place)
  if semicolon then
    add("statement", ";", semicolon)
  end
  if BOUNDS[text] then
    add("bound", BOUNDS[text])
  end
  if not self:is_logic_on_macro(place) then
    for _, other in ipairs((self:ends_operand(place - 1) and BINARY or UNARY)[text] or {}) do
      add("operator", other)
    end
  end
end

---@param source string
---@param macros table<string, true> the names that the corpus defines
---@return mutate.Mutation[]
function mutations.list(source, macros)
  local list = tokens.split(source)
  local code = setmetatable({ list = list, partners = tokens.pair_brackets(list), macros = macros }, Code)
  local found, body_end, head_end, statement_line = {}, 0, 0, 0
  for place, token in ipairs(list) do
    local is_in_body = place < body_end
    local function add(kind, text, last)
      local mutation = { kind = kind, from = token.from, to = list[last or place].to, text = text, line = token.line }
      mutation.statement_line = is_in_body and statement_line or nil
      table.insert(found, mutation)
    end
    if code:text(place - 1):find "^[;{}]$" then
      statement_line = token.line
    end
    if is_in_body then
      code:mutate_logic(place, add, place <= head_end)
    elseif token.text == "{" and code:text(place - 1) == ")" then
      body_end = code.partners[place] or #list
    end
    if HEADS[token.text] then
      head_end = code.partners[place + 1] or place
    end
    for _, other in ipairs(token.kind == "number" and other_numbers(token.text) or {}) do
      add("constant", other)
    end
  end
  return found
end

---@param source string
---@param mutation mutate.Mutation
---@return string
function mutations.apply(source, mutation)
  local before, after = source:sub(1, mutation.from - 1), source:sub(mutation.to + 1)
  local line_ends = source:sub(mutation.from, mutation.to):gsub("[^\n]", "")
  -- The spaces keep `a+-b` from becoming `a--b`.
  return ("%s %s %s%s"):format(before, mutation.text, line_ends, after)
end

---@param source string
---@param mutation mutate.Mutation
---@return string diff its line, with the change marked as {{old => new}}
function mutations.show(source, mutation)
  local before = source:sub(1, mutation.from - 1):reverse():match("^[^\n]*"):reverse()
  local old, after = source:sub(mutation.from, mutation.to), source:match("^[^\n]*", mutation.to + 1)
  local diff = ("%s{{%s => %s}}%s"):format(before, old, mutation.text, after)
  return (diff:gsub("%s+", " "):match "^ ?(.-) ?$")
end

return mutations
