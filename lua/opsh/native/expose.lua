-- `expose`: reaching what a source does not export. A few lines are compiled after the source, each of which exports
-- a pointer to one function or variable. The loader and the reader of types know these by their prefix.

local fields = require "opsh.fields"

local expose = {}

expose.PREFIX = "opsh_typeof_"

local OPENING = '#line 1 "<expose>"\n#ifdef __cplusplus\nextern "C" {\n#endif\n'
local CLOSING = "#ifdef __cplusplus\n}\n#endif\n"
local DEFINITION = '__attribute__((used, visibility("default"))) __typeof__(%s) *%s%s = &%s;\n'

---@param text string a name, perhaps qualified and with template arguments, or a prototype with such a name
---@return string? target
---@return string? type of a prototype
local function split(text)
  local head, parameters = text:match "^(.-)%s*(%b())[%s;]*$"
  local rest, arguments = (head or text):match "^(.-)(%b<>)$"
  local result, name = (rest or head or text):match "^(.-)([%w_:]*[%w_])$"
  if not name or (result:find "%S" ~= nil) ~= (parameters ~= nil) then
    return nil
  end
  return name .. (arguments or ""), parameters and result:gsub("^%s*static%s", "") .. parameters
end

---@param exposed table<integer|string, any> texts in a list, or by the names that they get
---@return string code
function expose.code(exposed)
  local lines = {}
  for key, text in pairs(exposed) do
    local target, own_type = split(type(text) == "string" and text or "")
    if not target then
      error(("`expose` takes names and prototypes, got '%s'"):format(tostring(text)), 0)
    end
    local name = math.type(key) == "integer" and target:gsub("%b<>", ""):match "[%w_]+$" or tostring(key)
    if not name:find "^[%a_][%w_]*$" then
      error(("`expose` cannot give the name '%s', which is no identifier"):format(name), 0)
    elseif lines[name] then
      error(("`expose` has two things named %s; give one another name, as its key"):format(name), 0)
    end
    lines[name] = DEFINITION:format(own_type or ("*&" .. target), expose.PREFIX, name, target)
  end
  local code = OPENING
  for _, name in ipairs(fields.sorted_keys(lines)) do
    code = code .. lines[name]
  end
  return code .. CLOSING
end

return expose
