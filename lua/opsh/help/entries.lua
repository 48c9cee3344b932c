-- The help on functions, words and methods, as one list.

---@class opsh.HelpEntry
---@field name string
---@field group string
---@field is_method boolean
---@field parameters { name: string, type: string }[] an optional one's name ends in "?"
---@field returns string LuaLS types; empty if there are none
---@field text string
---@field example string

---@type opsh.HelpEntry[]
local entries = {}

---@param name string
---@param written string[] names, signature, text and example
---@return table
local function read_entry(name, written)
  local list, returns = written[2]:match "^(%b()):? ?(.*)$"
  local entry = { name = name, parameters = {}, returns = returns }
  for parameter, types in list:gmatch "([%w_.?]+): (%S+)[,)]" do
    table.insert(entry.parameters, { name = parameter, type = types })
  end
  entry.text = written[3]:gsub("@", name)
  entry.example = written[4]:gsub("@", name)
  return entry
end

for _, source in ipairs { "functions", "words", "methods" } do
  for _, group in ipairs(require("opsh.help." .. source)) do
    for _, written in ipairs(group) do
      for name in written[1]:gmatch "%S+" do
        local entry = read_entry(name, written)
        entry.group, entry.is_method = group.title, source == "methods"
        entries[#entries + 1] = entry
      end
    end
  end
end

return entries
