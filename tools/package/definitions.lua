-- Prints the definitions for lua-language-server: the classes of types.lua.in, and what the schema and the
-- descriptors say.

local folder = arg[0]:match "^(.*/)"
package.path = folder .. "../schema/?.lua;" .. package.path

local annotations = require "annotations"
local describe = require "opsh.help.describe"
local fields = require "opsh.fields"
local schema = require "opsh.schema"

local RECEIVERS = { t = "Tensor:", g = "Generator:" }

local function emit(format, ...)
  print(format:format(...))
end

local function emit_alias(name, words)
  emit('\n---@alias opsh.%s "%s"', name, table.concat(words, '"|"'))
end

local function emit_class(name)
  emit("\n---@class opsh.%s", name)
  for _, field in ipairs(schema.classes[name]) do
    emit("%s\n%s", annotations.comment(field.text), annotations.field(field, "opsh."))
  end
end

local function emit_function(entry)
  emit("\n%s", annotations.comment(entry.text))
  if entry.example ~= "" then
    emit("---```lua\n---%s\n---```", entry.example:gsub("\n", "\n---"))
  end
  local names, parameters, results = {}, schema.signature(entry)
  for i, parameter in ipairs(parameters) do
    emit("---@param %s %s", parameter.name, annotations.qualify(parameter.type, "opsh."))
    names[i] = parameter.name:gsub("%?", "")
  end
  if results ~= "" then
    emit("---@return %s", annotations.qualify(results, "opsh."))
  end
  emit("function %s%s(%s) end", RECEIVERS[entry.receiver] or "", entry.name, table.concat(names, ", "))
end

local function emit_operators()
  print "\n---@class opsh.Operators\n---@field [string] opsh.Operator"
  for _, name in ipairs(require("opsh.op.registry").names()) do
    emit("---@field %s opsh.Operator %s `%s`", name, ops[name].summary, describe.call(ops[name]))
  end
  print "ops = {}"
end

io.write(assert(require("opsh.file").read(folder .. "types.lua.in")))
emit_alias("DType", require("opsh.core.tensor").dtypes)
emit_alias("ErrorKind", require("opsh.op.errors").KINDS)
for _, name in ipairs(fields.sorted_keys(schema.classes)) do
  emit_class(name)
end
emit_operators()
for _, entry in ipairs(schema.functions) do
  -- types.lua.in declares `tensor`, which is a table as well as a function.
  if entry.receiver or entry.name ~= "tensor" then
    emit_function(entry)
  end
end
print "\nreturn {"
for _, name in ipairs(fields.sorted_keys(require "opsh")) do
  emit("  %s = %s,", name, name)
end
print "}"
