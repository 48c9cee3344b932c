-- `help`

local describe = require "opsh.help.describe"
local entries = require "opsh.help.entries"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"

local help = {}

local WIDTH = 80
local SAMPLE_ATTRS = { int = "0", ints = "{ 0 }", bool = "true", float = "1.0", string = '""' }
local METHODS = debug.getmetatable(tensors.zeros {}).__index

---@param label string stands before the first line, and the others are indented as far
---@param text string
local function paragraph(label, text)
  local lines = table.concat(describe.wrap(text, WIDTH - #label), "\n" .. (" "):rep(#label))
  print(require("opsh.report.text").visible((label .. lines):match "^(.-) *$"))
end

---@param title string
---@param rows opsh.Described[]
local function section(title, rows)
  local widest = 0
  for _, row in ipairs(rows) do
    widest = math.max(widest, #row.name)
  end
  io.stdout:write(rows[1] and title .. ":\n" or "")
  for _, row in ipairs(rows) do
    paragraph("  " .. row.name .. (" "):rep(widest - #row.name + 2), row.text)
  end
end

---@param example string
local function print_example(example)
  print("Example:\n  " .. example:gsub("\n", "\n  "))
end

---@param op opsh.Operator
---@return string
local function example_of(op)
  local arguments, attrs = {}, {}
  for i, slot in ipairs(op.inputs) do
    arguments[i] = ('ones({ 2, 2 }, "%s")'):format(slot.dtype or op.dtypes[1])
  end
  for _, attr in ipairs(op.attrs) do
    attrs[#attrs + 1] = attr.default == nil and ("%s = %s"):format(attr.name, SAMPLE_ATTRS[attr.type]) or nil
  end
  arguments[#arguments + 1] = attrs[1] and ("{ %s }"):format(table.concat(attrs, ", "))
  return ("print(ops.%s(%s)) -- with shapes that suit it"):format(op.name, table.concat(arguments, ", "))
end

---@param op opsh.Operator
local function print_operator(op)
  print(describe.call(op))
  paragraph("  ", ("%s %s"):format(op.summary or "An operator of your own.", op.details or ""))
  section("Inputs", describe.slots(op.inputs))
  section("Outputs", describe.slots(op.outputs))
  section("Attributes", describe.attrs(op.attrs))
  paragraph("Dtypes: ", describe.dtypes(op))
  local kernels = {}
  for i, kernel in ipairs(registry.kernels(op)) do
    kernels[i] = { name = kernel.name, text = describe.kernel(op, kernel) }
  end
  section("Kernels", kernels)
  if registry.gradient(op) then
    print("Gradient: ops." .. registry.gradient(op).name)
  end
  section("Errors", describe.errors(op))
  print_example(op.example or example_of(op))
end

---@param entry opsh.HelpEntry
---@return string
local function usage(entry)
  local parameters = table.concat(fields.names(entry.parameters), ", ")
  if entry.returns:find "^fun" then
    return ('%s "%s" %s'):format(entry.name, parameters, entry.name == "test" and "(function() ... end)" or "{ ... }")
  end
  return ("%s%s(%s)"):format(entry.is_method and "t:" or "", entry.name, parameters)
end

---@param entry opsh.HelpEntry
local function print_entry(entry)
  print(usage(entry))
  paragraph("  ", entry.text)
  require "opsh.spec.declare" -- which adds the fields that every kind has
  local kind = entry.name ~= "test" and require("opsh.spec.kinds")[entry.name]
  if kind then
    paragraph("Fields: ", table.concat(fields.sorted_keys(kind.schema), ", "))
  end
  print_example(entry.example)
end

local function list_operators()
  local rows = {}
  for i, name in ipairs(fields.sorted_keys(registry.ops)) do
    rows[i] = { name = name, text = registry.ops[name].summary or "An operator of your own." }
  end
  section("Operators, called as ops.NAME(inputs..., attrs)", rows)
end

---@param methods_only? boolean
local function list_entries(methods_only)
  local names = {}
  for i, entry in ipairs(entries) do
    names[#names + 1] = (entry.is_method or not methods_only) and entry.name or nil
    if names[1] and entry.group ~= (entries[i + 1] or {}).group then
      print(entry.group .. ":")
      paragraph("  ", table.concat(names, ", "))
      names = {}
    end
  end
  print "Arithmetic: + - * / ^ broadcast as in NumPy. Axes and indices count from 0."
end

---@param subject any
---@return opsh.HelpEntry?
local function entry_of(subject)
  local public = require "opsh"
  for _, entry in ipairs(entries) do
    local owner, name = entry.name:match "^(.-)%.?([%w_]+)$"
    local value = (entry.is_method and METHODS or public[owner] or public)[name]
    if rawequal(subject, value) or rawequal(subject, entry.name) then
      return entry
    end
  end
end

---A function of the user's own.
---@param subject function
local function print_function(subject)
  local info, parameters = debug.getinfo(subject, "Su"), {}
  for i = 1, info.nparams do
    parameters[i] = debug.getlocal(subject, i)
  end
  parameters[#parameters + 1] = info.isvararg and "..." or nil
  local is_users = info.what ~= "C" and not info.source:find "^=%["
  local place = is_users and ("defined at %s:%d"):format(info.short_src, info.linedefined) or "with no help of its own"
  print(("function(%s), %s"):format(table.concat(parameters, ", "), place))
end

---Prints each kernel of that name.
---@param name string
---@param known string[] gains the name of every operator and kernel
---@return boolean found
local function print_kernels(name, known)
  local rows = {}
  for _, op_name in ipairs(fields.sorted_keys(registry.ops)) do
    local op = registry.ops[op_name]
    known[#known + 1] = op_name
    for _, kernel in ipairs(registry.kernels(op)) do
      known[#known + 1] = kernel.name
      rows[#rows + 1] = kernel.name == name and { name = op_name, text = describe.kernel(op, kernel) } or nil
    end
  end
  section(("Operators with a kernel named '%s'"):format(name), rows)
  return #rows > 0
end

---@param name string
---@return any subject what the name stands for, if that is more than an entry
local function look_up(name)
  name = name:gsub("^ops%.", ""):gsub("^%w*:", "")
  local aliases = { ops = registry.ops, native = "native.load", fn = "native.load", formats = "format" }
  return rawget(registry.ops, name) or aliases[name] or name
end

---@param subject any
---@return any
local function normalise(subject)
  local metatable = debug.getmetatable(subject) or {}
  if rawequal(subject, require("opsh").native) or rawget(metatable, "__name") == "native library" then
    return "native.load"
  elseif rawequal(subject, require("opsh").formats) then
    return "format"
  end
  return tensors.is_array(subject) and "array" or type(subject) == "string" and look_up(subject) or subject
end

---@param subject any
local function print_subject(subject)
  local entry, known = entry_of(subject), fields.names(entries)
  if rawget(debug.getmetatable(subject) or {}, "__name") == "operator" then
    print_operator(subject)
  elseif entry then
    print_entry(entry)
  elseif rawequal(subject, registry.ops) then
    list_operators()
  elseif tensors.is_tensor(subject) then
    print("A tensor, " .. require("opsh.values").describe(subject))
    list_entries(true)
  elseif type(subject) == "function" then
    print_function(subject)
  elseif type(subject) ~= "string" then
    print(("There is no help on a %s value; help() lists the topics."):format(type(subject)))
  elseif not print_kernels(subject, known) then
    require("opsh.source").raise(nil, "%s", fields.unknown(subject, known, "help topic"))
  end
end

---@param ... any the subject, if any
function help.help(...)
  if select("#", ...) == 0 then
    list_operators()
    list_entries()
    print 'For more: help(ops.inverse), help(randn), help "reshape", help "sweep".'
  elseif ... == nil then
    require("opsh.source").raise(nil, "help got nil: is the name misspelt? help() lists the topics")
  else
    print_subject(normalise((...)))
  end
end

return help
