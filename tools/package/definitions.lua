-- Prints the definitions for lua-language-server: the classes of types.lua.in, and what the help, the descriptors
-- and the kinds of case say.

local describe = require "opsh.help.describe"
local fields = require "opsh.fields"

local function emit(format, ...)
  print(format:format(...))
end

local function emit_comment(text)
  emit("\n---%s", table.concat(describe.wrap(text, 110), "\n---"))
end

-- The help leaves the prefix off the names of its classes.
local function qualify(types)
  types = types:gsub("%f[%w]%u%w+", "opsh.%0")
  return (types:gsub("(case: [%w|]-)(%w+)%)", "%1opsh.case.%2)"))
end

local function emit_alias(name, words)
  emit('\n---@alias opsh.%s "%s"', name, table.concat(words, '"|"'))
end

local function emit_case(name, schema)
  emit("\n---@class opsh.case.%s", name)
  for _, field in ipairs(fields.sorted_keys(schema)) do
    local types, required = schema[field]:match "^([^!]*)(!?)$"
    local exact = ({ kind = "opsh.ErrorKind", tolerance = "opsh.Tolerance", dtypes = "opsh.DType[]" })[field]
    local key = math.type(field) and ("[%d]"):format(field) or field .. (required == "" and "?" or "")
    emit("---@field %s %s", key, exact or types)
  end
end

local function emit_function(entry)
  emit_comment(entry.text)
  emit("---```lua\n---%s\n---```", entry.example:gsub("\n", "\n---"))
  local names = {}
  for i, parameter in ipairs(entry.parameters) do
    emit("---@param %s %s", parameter.name, qualify(parameter.type))
    names[i] = parameter.name:gsub("%?", "")
  end
  if entry.returns ~= "" then
    emit("---@return %s", qualify(entry.returns))
  end
  emit("function %s%s(%s) end", entry.is_method and "Tensor:" or "", entry.name, table.concat(names, ", "))
end

local function emit_operators()
  print "\n---@class opsh.Operators\n---@field [string] opsh.Operator"
  for _, name in ipairs(fields.sorted_keys(ops)) do
    emit("---@field %s opsh.Operator %s `%s`", name, ops[name].summary, describe.call(ops[name]))
  end
  print "ops = {}"
end

io.write(assert(require("opsh.file").read(arg[0]:match "^(.*/)" .. "types.lua.in")))
emit_alias("DType", require("opsh.core.tensor").dtypes)
emit_alias("ErrorKind", require("opsh.op.errors").KINDS)
require "opsh.spec.declare" -- which adds the fields that every kind has
local kinds = require "opsh.spec.kinds"
for _, name in ipairs(fields.sorted_keys(kinds)) do
  emit_case(name, kinds[name].schema)
end
emit_operators()
for _, entry in ipairs(require "opsh.help.entries") do
  -- types.lua.in declares `tensor`, which is a table as well as a function.
  if entry.name ~= "tensor" then
    emit_function(entry)
  end
end
print "\nreturn {"
for _, name in ipairs(fields.sorted_keys(require "opsh")) do
  emit("  %s = %s,", name, name)
end
print "}"
