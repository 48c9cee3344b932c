-- The schema as annotations for lua-language-server.

local fields = require "opsh.fields"
local schema = require "opsh.schema"

local annotations = {}

-- The schema leaves the prefix off the names of classes. Those that it declares itself get `own_prefix`.
function annotations.qualify(types, own_prefix)
  return (
    types:gsub("%a[%w.]*%w", function(name)
      return (schema.classes[name] or name == "Slots") and own_prefix .. name
        or name:find "^%u" and "opsh." .. name
        or name
    end)
  )
end

function annotations.comment(text)
  return "---" .. table.concat(require("opsh.help.describe").wrap(schema.plain(text), 110), "\n---")
end

function annotations.field(field, own_prefix)
  local form = field.name:find "^%[" and "---@field %s %s?" or "---@field %s? %s"
  return (field.is_required and "---@field %s %s" or form):format(
    field.name,
    annotations.qualify(field.type, own_prefix)
  )
end

-- A function as a field of its owner's class.
local function function_field(entry)
  local signature = entry.type
  if entry.receiver then
    signature = signature:gsub("^%(", "(self: Tensor, "):gsub(", %)", ")")
  end
  return ("---@field %s fun%s"):format(entry.name, annotations.qualify(signature, "opsh.given."))
end

local function add_class(lines, name)
  table.insert(lines, "\n---@class opsh.given." .. name)
  for _, field in ipairs(schema.classes[name]) do
    if not field.name:find "^%[" then
      table.insert(lines, annotations.field(field, "opsh.given."))
    end
  end
end

-- The classes on which opsh's own code builds.
local INTERNAL = { "Kernel", "Buffer", "SizeRule", "KernelValues", "OperatorValues", "Tolerance", "FormatDefinition" }

-- The stubs for opsh's own code: tensors, and tables as users give them.
function annotations.internal()
  local lines = { "\n---@alias opsh.given.Slots opsh.Values", "\n---@class opsh.Tensor" }
  for _, entry in ipairs(schema.functions) do
    if entry.receiver == "t" then
      table.insert(lines, function_field(entry))
    end
  end
  table.insert(lines, "\n---@class opsh.TensorFunctions")
  for _, entry in ipairs(schema.functions) do
    if not entry.receiver and require("opsh.core.tensor")[entry.name] then
      table.insert(lines, function_field(entry))
    end
  end
  for _, name in ipairs(INTERNAL) do
    add_class(lines, name)
  end
  return table.concat(lines, "\n") .. "\n"
end

local LUA_TYPES = { integer = "number", fun = "function", DType = "string", ErrorKind = "string" }
for type in ("boolean function number string table"):gmatch "%S+" do
  LUA_TYPES[type] = type
end

-- What Lua's `type` may say of a field, as `fields.check` wants it.
local function lua_types(field)
  local union, found = field.type:gsub("%b<>", ""):gsub("fun%(.*", "fun"):gsub("%b()", ""), {}
  for member in union:gmatch "[^|]+" do
    local is_table = member:find "%[%]$" or member:find "^%u"
    local type = LUA_TYPES[member] or member:find '^"' and "string" or is_table and "table"
    assert(type, ("the field %s has a type that cannot be checked: %s"):format(field.name, member))
    if not fields.index_of(found, type) then
      table.insert(found, type)
    end
  end
  return table.concat(found, "|") .. (field.is_required and "!" or "")
end

local function accepted_class(class)
  local items = { (class:find "%." and "[%q] = {" or "%s = {"):format(class) }
  for _, field in ipairs(schema.classes[class]) do
    if field.name ~= "[string]" then
      table.insert(items, ("%s = %q,"):format(field.name, lua_types(field)))
    end
  end
  items[#items] = items[#items]:gsub(",$", " },")
  return "  " .. table.concat(require("opsh.repl.show").fill(items, 116, " "), "\n    ")
end

-- The source of opsh.accepted.
function annotations.accepted()
  local lines = { "\n-- stylua: ignore\nreturn {" }
  for _, class in ipairs(fields.sorted_keys(schema.classes)) do
    if not schema.RESULTS[class] then
      table.insert(lines, accepted_class(class))
    end
  end
  return table.concat(lines, "\n") .. "\n}\n"
end

return annotations
