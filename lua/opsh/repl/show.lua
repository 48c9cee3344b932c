-- Values as the prompt prints them. Tables read like their constructors.

local show = {}

local WIDTH, MOST_ITEMS, MOST_DEPTH, MOST_TABLES = 80, 100, 6, 1000

---@class opsh.Showing
---@field open table<table, boolean> the tables being shown, to stop at a cycle
---@field tables integer how many have been shown

---Numbers in order, then everything else by its text.
---@param a any
---@param b any
---@return boolean
local function comes_before(a, b)
  if type(a) ~= type(b) then
    return type(a) < type(b)
  end
  return type(a) == "number" and a < b or type(a) ~= "number" and tostring(a) < tostring(b)
end

---@param source table
---@return any[] keys the list's first
---@return integer listed how many belong to the list
local function ordered_keys(source)
  local keys, others = {}, {}
  while rawget(source, #keys + 1) ~= nil do
    keys[#keys + 1] = #keys + 1
  end
  local listed = #keys
  for key in next, source do
    if not keys[key] then
      others[#others + 1] = key
    end
  end
  table.sort(others, comes_before)
  return table.move(others, 1, #others, listed + 1, keys), listed
end

---Items that are short share lines.
---@param items string[]
---@param width integer
---@param separator string between items on a line
---@return string[] lines
function show.fill(items, width, separator)
  local lines = {}
  for _, item in ipairs(items) do
    local joined = lines[1] and lines[#lines] .. separator .. item
    local fits = joined and #joined <= width and not joined:find "\n"
    lines[#lines + (fits and 0 or 1)] = fits and joined or item
  end
  return lines
end

---@param items string[]
---@param width integer
---@param is_list boolean
---@return string
local function enclose(items, width, is_list)
  local line = table.concat(items, ", ")
  if #line + 4 <= width and not line:find "\n" then
    return #items == 0 and "{}" or "{ " .. line .. " }"
  end
  local lines = is_list and show.fill(items, width - 3, ", ") or items
  return "{\n  " .. table.concat(lines, ",\n"):gsub("\n", "\n  ") .. ",\n}"
end

local nested

---@param source table
---@param depth integer
---@param showing opsh.Showing
---@return string
local function table_text(source, depth, showing)
  local keys, listed = ordered_keys(source)
  local items = {}
  showing.open[source], showing.tables = true, showing.tables + 1
  for i = 1, math.min(#keys, MOST_ITEMS) do
    local key = keys[i]
    local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$"
    local label = i <= listed and "" or is_name and key .. " = " or ("[%s] = "):format(nested(key, MOST_DEPTH, showing))
    local text = nested(rawget(source, key), depth + 1, showing)
    -- A tensor's rows stay aligned behind its label.
    items[i] = label .. (text:find "^{" and text or text:gsub("\n", "\n" .. (" "):rep(#label)))
  end
  showing.open[source] = nil
  items[#items + 1] = #keys > MOST_ITEMS and ("... %d more"):format(#keys - MOST_ITEMS) or nil
  return enclose(items, WIDTH - 2 * depth, listed == #keys)
end

---@param value any
---@param depth integer
---@param showing opsh.Showing
---@return string
function nested(value, depth, showing)
  local metatable = debug.getmetatable(value)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  elseif type(value) ~= "table" or metatable and rawget(metatable, "__tostring") then
    return tostring(value)
  elseif showing.open[value] then
    return "<cycle>"
  end
  return (depth >= MOST_DEPTH or showing.tables >= MOST_TABLES) and "{...}" or table_text(value, depth, showing)
end

---@param value any
---@return string
function show.literal(value)
  return nested(value, 0, { open = {}, tables = 0 })
end

---A string by itself is shown bare, since it is often a report.
---@param results { n: integer, [integer]: any }
---@return string
function show.results(results)
  local texts = {}
  for i = 1, results.n do
    texts[i] = type(results[i]) == "string" and results[i] or show.literal(results[i])
  end
  local line = table.concat(texts, "\t")
  return line:find "\n" and table.concat(texts, "\n") or line
end

return show
