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

---A report shows control bytes and stray ones as escapes, so the command spells them in a way that survives that.
---@param word any
---@return string
local function quote(word)
  word = tostring(word)
  if utf8.len(word) and not (word:find "%c" or word:find "\xc2[\x80-\x9f]") then
    return shell.quote(word)
  end
  return ("$'%s'"):format(word:gsub("[%c'\\\x80-\xff]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end))
end

---@param case opsh.Case
---@param kernel? string
---@param settings opsh.Settings
---@return string
function replay.command(case, kernel, settings)
  local words = { quote(settings.program) }
  local function add_path(path)
    words[#words + 1] = quote((path:gsub("^%-", "./-")))
  end
  local function add(flag, value)
    if value then
      words[#words + 1] = value == true and flag or flag .. (tostring(value):find "^%-" and "=" or " ") .. quote(value)
    end
  end
  for _, library in ipairs(settings.libraries) do
    add_path(library)
  end
  add_path(case.spec)
  add(is_unambiguous(case, settings.declared) and "--filter" or "--case", case.id)
  add("--kernel", kernel)
  add("--seed", settings.seed ~= 0 and settings.seed)
  for _, option in ipairs { "isa", "threads", "timeout", "db" } do
    add("--" .. option, settings.given[option])
  end
  add("--timing", case.kind == "timing")
  return table.concat(words, " ")
end

return replay
