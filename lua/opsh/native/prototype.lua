-- Makes a pasted prototype fit to compile away from its header. The grammar and the types are the compiler's business.
--
-- Between any two of ( , ) at most one word is a type and one a name. The name is taken out, and the other words are
-- taken for macros of that header, such as an export marker, and dropped.

local fields = require "opsh.fields"

local prototype = {}

local MOST_BYTES = 1 << 14

local DROPPED =
  fields.set_of [[volatile restrict __restrict __restrict__ register extern static inline __inline __inline__
  _Nonnull _Nullable _Noreturn __extension__]]
local KEYWORDS = fields.set_of "void char short int long float double signed unsigned _Complex __int128"
local TAGS = fields.set_of "struct union enum"
local SYNONYMS = { complex = "_Complex", __complex__ = "_Complex", __const = "const" }
local ATTRIBUTES = fields.set_of "__attribute__ __declspec __nonnull __asm__"
local HALVES = fields.set_of "_Float16 __fp16 float16_t half __bf16 bfloat16_t bfloat16"

-- stylua: ignore
local STANDARD = {
  size_t = "__SIZE_TYPE__", ssize_t = "long", ptrdiff_t = "long", intptr_t = "long", uintptr_t = "unsigned long",
  intmax_t = "long", uintmax_t = "unsigned long", bool = "OPSH_BOOL", _Bool = "OPSH_BOOL",
  float32_t = "float", float64_t = "double", _Float32 = "float", _Float64 = "double",
}
for _, bits in ipairs { 8, 16, 32, 64 } do
  STANDARD[("int%d_t"):format(bits)] = ("__INT%d_TYPE__"):format(bits)
  STANDARD[("uint%d_t"):format(bits)] = ("__UINT%d_TYPE__"):format(bits)
end
for word in pairs(HALVES) do
  STANDARD[word] = "unsigned short"
end

local BLANKS = { "^[%s\\]+()", "^/%*.-%*/()", "^//[^\n]*()", "^\u{a0}()", "^\u{feff}()", '^"C"()' }

---@param text string
---@param position integer
---@return string? token none for a blank, a comment or an attribute
---@return integer? after none if nothing can be read there
local function read_token(text, position)
  for _, pattern in ipairs(BLANKS) do
    local after = text:match(pattern, position)
    if after then
      return nil, after
    end
  end
  local word, after = text:match("^([%a_][%w_]*)()", position)
  if ATTRIBUTES[word] and text:find("^%s*%(", after) then
    return nil, text:match("^%s*%b()()", after)
  elseif word then
    return not DROPPED[word] and (SYNONYMS[word] or word) or nil, after
  elseif text:find("^%[", position) then
    -- An array parameter is a pointer, whatever its brackets hold. Two brackets open an attribute.
    return not text:find("^%[%[", position) and "[1]" or nil, text:match("^%b[]()", position)
  elseif text:find("^%.%.%.", position) then
    return "...", position + 3
  end
  local mark = text:match("^[*(),;&]", position)
  return mark == "&" and "*" or mark, mark and position + 1
end

---@param text string
---@param typedefs table<string, string>
---@return string[]
local function tokenize(text, typedefs)
  local tokens, position = {}, 1
  while position <= #text do
    local token, after = read_token(text, position)
    if not after then
      error(("cannot read it from '%s'"):format(text:sub(position, position + 19):match "[^\n]*"), 0)
    end
    local expansion = typedefs[token] and tokenize(tostring(typedefs[token]), {}) or { token }
    table.move(expansion, 1, #expansion, #tokens + 1, tokens)
    position = after
  end
  return tokens
end

---@class opsh.Prototype
---@field name string
---@field parameter_names string[]
---@field code string declares the variable opsh_typeof_pasted, a pointer to such a function
---@field borrowed string[] the library's own type names, without which the code does not compile

---@class opsh.PrototypeReader
---@field is_known fun(word: string): boolean whether the library has a type of that name
---@field prelude string[]
---@field declared table<string, boolean>
---@field borrowed string[]

---@param reader opsh.PrototypeReader
---@param word string
---@param tag? string
---@return string how to write the type
local function declare_type(reader, word, tag)
  local spelling, declaration = tag and tag .. " " .. word or word, nil
  if not tag and STANDARD[word] and not (HALVES[word] and reader.is_known(word)) then
    spelling = "opsh_" .. word
    -- The prefix keeps it apart from the compiler's or a header's own.
    declaration = ("typedef %s %s;"):format(STANDARD[word], spelling)
  elseif reader.is_known(word) then
    table.insert(reader.borrowed, word)
  else
    declaration = tag == "enum" and ("enum %s { opsh_in_%s = -1 };"):format(word, word) or spelling .. ";"
  end
  if declaration and not reader.declared[spelling] then
    reader.declared[spelling] = true
    table.insert(reader.prelude, declaration)
  end
  return spelling
end

---@param reader opsh.PrototypeReader
---@param run string[] tokens
---@return string[] words of the type, with "" for the others
---@return integer[] others the places of the words that are no part of it
---@return boolean has_type
local function find_type(reader, run)
  local words, others, has_type, has_star = {}, {}, false, false
  for i, token in ipairs(run) do
    local is_word = token:find "^[%a_]" and token ~= "const"
    words[i] = ""
    if TAGS[token] and not (run[i + 1] or ""):find "^[%a_]" then
      error(("a name is missing after '%s'"):format(token), 0)
    elseif TAGS[run[i - 1]] then
      words[i], has_type = declare_type(reader, token, run[i - 1]), true
    elseif not is_word or KEYWORDS[token] then
      words[i], has_type, has_star = token, has_type or KEYWORDS[token] == true, has_star or token == "*"
    elseif not has_type and not has_star and (STANDARD[token] or reader.is_known(token)) then
      words[i], has_type = declare_type(reader, token), true
    elseif not TAGS[token] then
      table.insert(others, i)
    end
  end
  return words, others, has_type
end

---@param reader opsh.PrototypeReader
---@param run string[] tokens
---@param opener? string the token before them
---@return string code
---@return string? name
local function read_run(reader, run, opener)
  local words, others, has_type = find_type(reader, run)
  local is_declarator = opener == "(" and run[1] == "*" or opener == ")"
  if not opener and #others < (has_type and 1 or 2) then
    error("it needs a return type and a name", 0)
  elseif not has_type and not is_declarator and others[1] then
    local word = run[others[math.max(#others - 1, 1)]]
    error(
      ("unknown type '%s'; say what it stands for, as in lib:fn(prototype, { %s = \"int\" })"):format(word, word),
      0
    )
  elseif not has_type and not is_declarator and run[1] ~= "..." and (run[1] or opener == ",") then
    error("a type is missing", 0)
  end
  return table.concat(words, " "), run[others[#others]]
end

---@param reader opsh.PrototypeReader
---@param tokens string[]
---@return string[] code
---@return string[] names of the function, and then of each parameter
local function read_runs(reader, tokens)
  local code, names, run, depth, place = {}, {}, {}, 0, 1
  for i, token in ipairs(tokens) do
    if token == ";" or (token == ")" and depth == 0) then
      error(token == ";" and "give one prototype at a time" or "a parenthesis is closed that was never opened", 0)
    elseif token:find "^[(,)]$" then
      local written, name = read_run(reader, run, tokens[i - #run - 1])
      table.insert(code, written .. (place == 1 and " (*opsh_typeof_pasted)" or "") .. token)
      names[place] = (names[place] or "") ~= "" and names[place] or depth <= 2 and name or ""
      depth, run = depth + (token == "(" and 1 or token == ")" and -1 or 0), {}
      place = place + (depth == 1 and token ~= ")" and 1 or 0)
      if depth == 0 then
        -- Only markers such as __THROW, and a semicolon, may follow.
        if not table.concat(tokens, " ", i + 1):find "^[%w_ ]*;?$" then
          error("give one prototype at a time", 0)
        end
        return code, names
      end
    else
      table.insert(run, token)
    end
  end
  error(place == 1 and "it has no parameter list" or "a parenthesis is not closed", 0)
end

---Raises a message that says what is wrong.
---@param text string
---@param typedefs table<string, string> what the header's own type names stand for
---@param is_known fun(word: string): boolean
---@return opsh.Prototype
function prototype.read(text, typedefs, is_known)
  if #text > MOST_BYTES then
    error(("it is longer than %d bytes"):format(MOST_BYTES), 0)
  end
  local reader = { is_known = is_known, prelude = {}, declared = {}, borrowed = {} }
  local code, names = read_runs(reader, tokenize(text, typedefs))
  local declaration = table.concat(code):gsub("%s+", " "):gsub("pasted%)%( ?%)", "pasted)(void)")
  local start = "#ifdef __cplusplus\n#define OPSH_BOOL bool\n#else\n#define OPSH_BOOL _Bool\n#endif\n"
  return {
    name = table.remove(names, 1),
    parameter_names = names,
    code = ("%s%s\n__attribute__((used)) %s;\n"):format(start, table.concat(reader.prelude, "\n"), declaration),
    borrowed = reader.borrowed,
  }
end

---The compiler keeps no names for the parameters of a function that it only saw declared.
---@param unit opsh.Unit
---@param name string
---@param is_known fun(word: string): boolean
---@return string[]
function prototype.find_parameter_names(unit, name, is_known)
  local _, stop = unit.text:find(name, 1, true)
  while stop do
    local list = not unit.text:find("^[%w_]", stop - #name) and unit.text:match("^%s*(%b())", stop + 1)
    local is_read, read = pcall(prototype.read, "void f" .. (list or ""):gsub("\n#[^\n]*", ""), {}, is_known)
    if is_read then
      return read.parameter_names
    end
    _, stop = unit.text:find(name, stop + 1, true)
  end
  return {}
end

return prototype
