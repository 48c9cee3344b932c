-- Checks the tables that users write. A misspelt field must never be ignored: it could switch a check off.

local source = require "opsh.source"

local fields = {}

---@param a string
---@param b string
---@return integer
local function spelling_distance(a, b)
  local above, two_above = {}, {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], two_above[j - 2] + 1)
      end
    end
    above, two_above = row, above
  end
  return above[#b]
end

---@param word any
---@param valid string[]
---@return string?
function fields.nearest(word, valid)
  local best, best_distance = nil, math.huge
  for _, candidate in ipairs(valid) do
    local distance = spelling_distance(tostring(word):sub(1, 60):lower(), candidate:lower())
    if distance < best_distance then
      best, best_distance = candidate, distance
    end
  end
  return best
end

---@param word any
---@param valid string[]
---@param what string
---@return string
function fields.unknown(word, valid, what)
  local nearest = fields.nearest(word, valid)
  local advice = nearest and ("did you mean '%s'?"):format(nearest) or "there are none"
  if #valid > 1 and #valid <= 15 then
    advice = ("%s (valid: %s)"):format(advice, table.concat(valid, ", "))
  end
  return ("unknown %s '%s'; %s"):format(what, tostring(word), advice)
end

---@param list any[]
---@param value any
---@return integer?
function fields.index_of(list, value)
  for i, item in ipairs(list) do
    if item == value then
      return i
    end
  end
end

---@param word any
---@param valid string[]
---@param what string
---@param place? opsh.Place
function fields.check_word(word, valid, what, place)
  if not fields.index_of(valid, word) then
    source.raise(place, "%s", fields.unknown(word, valid, what))
  end
end

---@param a any
---@param b any
---@return boolean
local function in_text_order(a, b)
  return tostring(a) < tostring(b)
end

---@param map table
---@return any[]
function fields.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, in_text_order)
  return keys
end

---@param items { name: string }[]
---@return string[]
function fields.names(items)
  local names = {}
  for i, item in ipairs(items) do
    names[i] = item.name
  end
  return names
end

---@param map table
---@param valid string[]
---@param what string
---@param place? opsh.Place
function fields.check_keys(map, valid, what, place)
  for key in pairs(map) do
    fields.check_word(key, valid, what, place)
  end
end

---Checks a table against a class of the schema.
---@param given any
---@param class string|table<string, string> its name, or each field's Lua types ("string|table"), with "!" if required
---@param what string what the table describes
---@param place? opsh.Place
function fields.check(given, class, what, place)
  local schema = type(class) == "table" and class or require("opsh.accepted")[class]
  if type(given) ~= "table" then
    source.raise(place, "%s takes a table, got %s", what, type(given))
  end
  for key, value in pairs(given) do
    if not schema[key] then
      local named = fields.merge(schema)
      named[1], named[2] = nil, nil
      source.raise(place, "%s: %s", what, fields.unknown(key, fields.sorted_keys(named), "field"))
    elseif not schema[key]:find(type(value), 1, true) then
      local wanted = schema[key]:gsub("!", ""):gsub("|", " or a ")
      source.raise(place, "%s: `%s` must be a %s, got %s", what, key, wanted, type(value))
    end
  end
  for key, types in pairs(schema) do
    if given[key] == nil and types:byte(-1) == ("!"):byte() then
      source.raise(place, "%s needs %s", what, key == 1 and "a " .. types:sub(1, -2) or "`" .. key .. "`")
    end
  end
end

---@param words string
---@return table<string, boolean>
function fields.set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

fields.merge = require("opsh.core.tables").merge

return fields
