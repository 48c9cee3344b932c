-- The command that runs one case again.

local shell = require "opsh.shell"

local replay = {}

---@param case opsh.CaseOutline
---@return boolean whether --filter would choose this case alone
local function is_unambiguous(case)
  local all = case.spec.cases
  if #all > 1000 then
    return false
  end
  for _, other in ipairs(all) do
    if other ~= case and other.id:find(case.id, 1, true) then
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
  if utf8.len(word) and not (word:find "%c" or word:find "\xc2[\x80-\x9f]" or word:find "##%a*%[") then
    return shell.quote(word)
  end
  return ("$'%s'"):format(word:gsub("[%c'#\\\x80-\xff]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end))
end

---A report is no place for these. They stay in the environment of whoever replays the case.
local SECRETS = { "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS?", "KEY", "AUTH" }

---@param name string
---@return boolean
local function is_secret(name)
  for _, word in ipairs(SECRETS) do
    if name:upper():find(word .. "%f[%A]") then
      return true
    end
  end
  return false
end

---@param environment table<string, string>
---@return string[] words that set it for a command
local function assignments(environment)
  local words, needs_env = {}, false
  for _, name in ipairs(require("opsh.fields").sorted_keys(environment)) do
    if not is_secret(name) then
      needs_env = needs_env or not name:find "^[%a_][%w_]*$"
      table.insert(words, quote(name) .. "=" .. quote(environment[name]))
    end
  end
  return needs_env and { "env", "--", table.unpack(words) } or words
end

---@param case opsh.CaseOutline
---@param kernel? string
---@param environment table<string, string> what the spec read
---@param settings opsh.Settings
---@return string
function replay.command(case, kernel, environment, settings)
  local words = assignments(environment)
  table.insert(words, quote(settings.program))
  local function add_path(path)
    words[#words + 1] = quote((path:gsub("^%-", "./-")))
  end
  local function add(flag, value)
    if value then
      words[#words + 1] = value == true and flag or flag .. (tostring(value):find "^%-" and "=" or " ") .. quote(value)
    end
  end
  for _, code in ipairs(settings.execute or {}) do
    add("-e", (code:gsub("^%-", " -")))
  end
  for _, file in ipairs(case.spec.order.files) do
    add_path(file.path)
  end
  add(is_unambiguous(case) and "--filter" or "--case", case.id)
  add("--kernel", kernel)
  add("--seed", settings.seed ~= 0 and settings.seed)
  for _, option in ipairs { "isa", "threads", "timeout", "db" } do
    add("--" .. option, settings.given[option])
  end
  add("--timing", case.kind == "timing")
  add("--thorough", case.kind == "sweep" and settings.thorough)
  return table.concat(words, " ")
end

return replay
