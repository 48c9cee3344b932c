-- Tab completion. It follows fields and indices by raw access, so pressing Tab never runs the user's code.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local show = require "opsh.repl.show"

local complete = {}

local WIDTH, MOST_LISTED, MOST_ANCESTORS = 78, 200, 20
local KEYWORDS = "and break else elseif false function local not repeat return then true until while"
local TAKES_OPERATOR = { spec = true, kernel = true, help = true, gradcheck = true }

---A value's fields, inherited ones too.
---@param value any
---@return table
local function members(value)
  local found = rawequal(value, registry.ops) and fields.merge(registry.stock_source.names) or {}
  for _ = 1, MOST_ANCESTORS do
    for key, member in next, type(value) == "table" and value or {} do
      if found[key] == nil then
        found[key] = member
      end
    end
    value = rawget(debug.getmetatable(value) or {}, "__index")
  end
  return found
end

---@param path string such as `results[1].Out`
---@return any
local function resolve(path)
  local value = _G
  for opening, key in path:gmatch "(%[?)[\"']?([%w_]+)" do
    local owner = rawequal(value, registry.ops) and value or members(value)
    value = owner[opening == "[" and math.tointeger(tonumber(key)) or key]
  end
  return value
end

---@param before string the line up to the word being completed
---@return table candidates by name
local function in_string(before)
  local word = before:match "([%w_]+)[%s(]*[\"']$"
  if TAKES_OPERATOR[word] then
    return members(registry.ops)
  end
  return before:find "[\"']$" and require("opsh.values").DTYPES or {}
end

---@param before string the line up to the word being completed
---@return table candidates by name
local function candidates(before)
  if before:gsub('"[^"]*"', ""):gsub("'[^']*'", ""):find "[\"']" then
    return in_string(before)
  elseif before:find "[.:]$" and not before:find "%.%.$" then
    local path = before:gsub(".*%.%.", ""):match "([%a_][%w_.%[%]\"']*).$"
    local found = path and members(resolve(path)) or {}
    for name, member in pairs(before:find ":$" and found or {}) do
      found[name] = type(member) == "function" or nil
    end
    return found
  end
  local found, op = members(_G), registry.ops[before:match ".*ops%.([%w_]+)[^}]*{[^}]*$"]
  for keyword in KEYWORDS:gmatch "%S+" do
    found[keyword] = true
  end
  for _, list in ipairs(op and { op.inputs, op.attrs } or {}) do
    for _, name in ipairs(fields.names(list)) do
      found[name] = true
    end
  end
  return found
end

---@param names string[] sorted
---@return string
local function common_prefix(names)
  local first, last, length = names[1], names[#names], 0
  while length < #first and first:byte(length + 1) == last:byte(length + 1) do
    length = length + 1
  end
  return first:sub(1, length)
end

---@param names string[]
---@return string
local function listing(names)
  local shown, widest = table.move(names, 1, math.min(#names, MOST_LISTED), 1, {}), 0
  for _, name in ipairs(shown) do
    widest = math.max(widest, #name)
  end
  for i, name in ipairs(shown) do
    shown[i] = name .. (" "):rep(widest - #name)
  end
  shown[#shown + 1] = #names > #shown and ("and %d more"):format(#names - #shown) or nil
  return table.concat(show.fill(shown, WIDTH, "  "), "\n")
end

---@param line string up to the cursor
---@return string? insertion
---@return string? choices when nothing can be inserted
function complete.line(line)
  if not line:find "%S" then
    return "  "
  end
  local before, word = line:match "^(.-)([%w_]*)$"
  local names = {}
  for name in pairs(candidates(before)) do
    local is_match = type(name) == "string" and name:find "^[%a_][%w_]*$" and name:sub(1, #word) == word
    names[#names + 1] = is_match and (word ~= "" or not name:find "^__") and name or nil
  end
  table.sort(names)
  local insertion = names[1] and common_prefix(names):sub(#word + 1) or ""
  return insertion ~= "" and insertion or nil, insertion == "" and names[2] and listing(names) or nil
end

return complete
