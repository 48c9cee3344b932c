-- `help`

local registry = require "opsh.op.registry"
local fields = require "opsh.fields"

local help = {}

---@param subject? any
function help.help(subject)
  local op = type(subject) == "table" and subject.handle and subject or registry.ops[subject]
  if not op then
    print("Operators: " .. table.concat(fields.sorted_keys(registry.ops), ", "))
    return
  end
  print(("%s: %s"):format(op.name, op.summary or ""))
  for _, part in ipairs { "inputs", "outputs", "attrs" } do
    print(("  %s: %s"):format(part, table.concat(fields.names(op[part]), ", ")))
  end
end

return help
