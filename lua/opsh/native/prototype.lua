-- Reads a C prototype, as people paste it from a header.

local lpeg = require "lpeg"

local prototype = {}

local P, R, S, C = lpeg.P, lpeg.R, lpeg.S, lpeg.C

local MOST_BYTES = 1 << 14

---Unlike a recursive pattern, this has no limit on nesting.
---@param pair string an opening and a closing bracket
---@return any pattern
local function balanced(pair)
  return P(pair:sub(1, 1))
    * P(function(text, position)
      return text:match("^%b" .. pair .. "()", position - 1)
    end)
end

local word = (R("az", "AZ") + "_") * (R("az", "AZ", "09") + "_") ^ 0
local comment = "/*" * (1 - P "*/") ^ 0 * "*/" + "//" * (1 - P "\n") ^ 0
local blank = S " \t\r\n\f\v" + "\\" + "\u{a0}" + "\u{feff}" + comment
local parenthesised, bracketed = balanced "()", balanced "[]"
local attribute_word = P "__attribute__" + "__declspec" + "__nonnull" + "__asm__"
local attribute = attribute_word * blank ^ 0 * parenthesised
local ignored = blank + attribute + #P "[[" * bracketed + '"C"'
-- An array parameter is a pointer, whatever its brackets hold.
local token = C(word - attribute_word * blank ^ 0 * "(") + bracketed * lpeg.Cc "[]" + C "..." + C(S "*(),;&")
local tokens_of = lpeg.Ct((ignored + token) ^ 0) * lpeg.Cp()

---@param words string
---@return table<string, boolean>
local function set_of(words)
  local set = {}
  for item in words:gmatch "%S+" do
    set[item] = true
  end
  return set
end

local QUALIFIERS = set_of [[const volatile restrict __restrict __restrict__ __const register extern static inline
  __inline __inline__ _Nonnull _Nullable _Noreturn __extension__]]
local KEYWORDS = set_of "void char short int long float double signed unsigned _Complex __complex__ complex __int128"
local TAGS = set_of "struct union enum"

-- stylua: ignore
local DTYPES = {
  ["void"] = "void", ["float"] = "float32", ["double"] = "float64", ["bool"] = "bool", ["_Bool"] = "bool",
  ["char"] = "char", ["char signed"] = "int8", ["char unsigned"] = "uint8",
  ["short"] = "int16", ["short unsigned"] = "uint16", ["int"] = "int32", ["unsigned"] = "uint32",
  ["long"] = "int64", ["long unsigned"] = "uint64", ["long long"] = "int64", ["long long unsigned"] = "uint64",
  ["size_t"] = "uint64", ["ssize_t"] = "int64", ["ptrdiff_t"] = "int64", ["intptr_t"] = "int64",
  ["uintptr_t"] = "uint64", ["intmax_t"] = "int64", ["uintmax_t"] = "uint64",
  ["float32_t"] = "float32", ["float64_t"] = "float64", ["_Float32"] = "float32", ["_Float64"] = "float64",
  ["_Float16"] = "float16", ["__fp16"] = "float16", ["float16_t"] = "float16", ["half"] = "float16",
  ["__bf16"] = "bfloat16", ["bfloat16_t"] = "bfloat16", ["bfloat16"] = "bfloat16",
}
for _, name in ipairs { "int8", "int16", "int32", "int64" } do
  DTYPES[name .. "_t"], DTYPES["u" .. name .. "_t"] = name, "u" .. name
end

---C has no portable half-width float, and bools often travel as bytes.
local POINTEES = {
  void = {},
  char = { "int8", "uint8", "bool", "float8_e4m3fn", "float8_e5m2" },
  uint8 = { "uint8", "bool", "float8_e4m3fn", "float8_e5m2" },
  uint16 = { "uint16", "float16", "bfloat16" },
}

---@param keywords string[] such as "unsigned", "long", "int"
---@return string the spelling that DTYPES knows
local function canonical(keywords)
  table.sort(keywords)
  local spelling = " " .. table.concat(keywords, " ") .. " "
  if not spelling:find " char " then
    spelling = spelling:gsub(" signed ", #keywords == 1 and " int " or " ")
  end
  if spelling:find " short " or spelling:find " long " or spelling:find " unsigned " then
    spelling = spelling:gsub(" int ", " ")
  end
  return spelling:sub(2, -2)
end

---@class opsh.Declaration
---@field base? string a key of DTYPES, or another type's name
---@field spelling? string of a type made of keywords
---@field name? string
---@field stars integer
---@field const? boolean

---Words that are neither a known type nor the name are taken for macros, such as an export marker.
---@param tokens string[]
---@return opsh.Declaration
local function read_declaration(tokens)
  local found, keywords, others = { stars = 0 }, {}, {}
  for i, item in ipairs(tokens) do
    if TAGS[item] and not (tokens[i + 1] or ""):find "^[%a_]" then
      error(("a name is missing after '%s'"):format(item), 0)
    elseif item == "*" or item == "&" or (item == "[]" and tokens[i - 1] ~= "[]" and tokens[i - 1] ~= ")") then
      found.stars = found.stars + 1
    elseif QUALIFIERS[item] then
      found.const = found.const or found.stars == 0 and item:find "const" ~= nil
    elseif KEYWORDS[item] then
      keywords[#keywords + 1] = item
    elseif TAGS[tokens[i - 1]] then
      found.base = tokens[i - 1] == "enum" and "int" or tokens[i - 1] .. " " .. item
    elseif DTYPES[item] and not found.base and #keywords == 0 and found.stars == 0 then
      found.base = item
    elseif item:find "^[%a_]" and not TAGS[item] then
      others[#others + 1] = item
    end
  end
  found.spelling = keywords[1] and table.concat(keywords, " ")
  found.base = keywords[1] and canonical(keywords) or found.base
  found.name = (found.base or #others > 1) and table.remove(others) or nil
  found.base = found.base or others[#others]
  return found
end

---@param found opsh.Declaration
---@param is_result boolean
---@return opsh.CParameter
local function classify(found, is_result)
  local base, dtype = found.spelling or found.base or "", DTYPES[found.base]
  local spelling = (found.const and "const " or "") .. base .. (found.stars > 0 and " " or "") .. ("*"):rep(found.stars)
  local parameter = { name = found.name, type = spelling, const = found.const, passing = "pointer" }
  if found.stars > 1 then
    parameter.dtypes = { "uint64" }
  elseif found.stars == 1 and (dtype or base:find "^struct " or base:find "^union ") then
    parameter.dtypes = POINTEES[dtype or "void"] or { dtype }
    parameter.passing = dtype == "char" and (found.const or is_result) and "string" or "pointer"
  elseif not found.base then
    error("a type is missing", 0)
  elseif not dtype and not base:find " " then
    error(
      ("unknown type '%s'; say what it stands for, as in lib:fn(prototype, { %s = \"int\" })"):format(base, base),
      0
    )
  elseif not dtype or dtype == "float16" or dtype == "bfloat16" or (dtype == "void" and not is_result) then
    error(("a %s cannot be passed %s"):format(base, found.stars == 0 and "by value" or "at all"), 0)
  else
    parameter.passing = dtype == "void" and "nothing" or "value"
    parameter.dtypes = { dtype ~= "void" and (dtype == "char" and "int8" or dtype) or nil }
  end
  return parameter
end

---@param text string
---@param typedefs table<string, string>
---@return string[]
local function tokenize(text, typedefs)
  local tokens, stop = tokens_of:match(text)
  if stop <= #text then
    error(("cannot read it from '%s'"):format(text:sub(stop, stop + 19):match "[^\n]*"), 0)
  end
  local expanded = {}
  for _, item in ipairs(tokens) do
    local replacement = typedefs[item] and tokenize(typedefs[item], {}) or { item }
    table.move(replacement, 1, #replacement, #expanded + 1, expanded)
  end
  return expanded
end

---@param tokens string[]
---@return string[][] the tokens before the parameters, then those of each parameter
local function split(tokens)
  local parts, depth = { {} }, 0
  for i, item in ipairs(tokens) do
    depth = depth + (item == "(" and 1 or item == ")" and -1 or 0)
    if item == "..." then
      error("a function with a variable number of arguments cannot be called", 0)
    elseif depth < 0 then
      error("a parenthesis is closed that was never opened", 0)
    elseif item == "(" and tokens[i - 1] == ")" then
      error("a function pointer cannot be passed; declare it as void * to pass nil", 0)
    elseif depth == 1 and (item == "(" or item == ",") then
      parts[#parts + 1] = {}
    elseif depth == 0 and item == ")" then
      -- Only markers such as __THROW, and a semicolon, may follow.
      local rest = table.concat(tokens, " ", i + 1)
      return rest:find "^[%w_ ]*;?$" and parts or error("give one prototype at a time", 0)
    else
      table.insert(parts[#parts], item)
    end
  end
  error(#parts == 1 and "it has no parameter list" or "a parenthesis is not closed", 0)
end

---Raises a message that says what is wrong.
---@param text string
---@param typedefs? table<string, string> what the header's own type names stand for
---@return string name
---@return opsh.CParameter result
---@return opsh.CParameter[] parameters
function prototype.parse(text, typedefs)
  if #text > MOST_BYTES then
    error(("it is longer than %d bytes"):format(MOST_BYTES), 0)
  end
  local parts, parameters = split(tokenize(text, typedefs or {})), {}
  local head = read_declaration(parts[1])
  if not head.name then
    error("it needs a return type and a name", 0)
  end
  local is_empty = #parts == 2 and (#parts[2] == 0 or table.concat(parts[2]) == "void")
  for i = 2, is_empty and 0 or #parts do
    parameters[i - 1] = classify(read_declaration(parts[i]), false)
  end
  return head.name, classify(head, true), parameters
end

return prototype
