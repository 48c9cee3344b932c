-- The command that runs one case again.

local shell = require "opsh.shell"

local replay = {}

---@param case opsh.Case
---@param all opsh.Case[]
---@return boolean whether --filter would choose this case alone
local function is_unambiguous(case, all)
  if #all > 1000 then
    return false
  end
  for _, other in ipairs(all) do
    if other ~= case and other.spec == case.spec and other.id:find(case.id, 1, true) then
      return false
    end
  end
  return true
end

---@param case opsh.Case
---@param kernel? string
---@param settings opsh.Settings
---@return string
function replay.command(case, kernel, settings)
  local words = { settings.program, table.unpack(settings.libraries) }
  local function add(flag, value)
    if value then
      table.move({ flag, value ~= true and value or nil }, 1, 2, #words + 1, words)
    end
  end
  words[#words + 1] = case.spec:gsub("^%-", "./-")
  add(is_unambiguous(case, settings.declared) and "--filter" or "--case", case.id)
  add("--kernel", kernel)
  add("--seed", settings.seed ~= 0 and settings.seed)
  for _, option in ipairs { "isa", "threads", "timeout", "db" } do
    add("--" .. option, settings.given[option])
  end
  add("--timing", case.kind == "timing")
  return shell.join(words)
end

return replay
