-- `help`

local describe = require "opsh.help.describe"
local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local schema = require "opsh.schema"
local stock = require "opsh.stock"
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
  section("Inputs", describe.slots(op, op.inputs))
  section("Outputs", describe.slots(op, op.outputs))
  section("Attributes", describe.attrs(op.attrs))
  paragraph("Dtypes: ", describe.dtypes(op))
  if op.rules and op.rules.generate and not op.folder then
    section("Sweeps draw", require("opsh.help.drawn").describe(op))
  end
  local kernels = {}
  for i, kernel in ipairs(registry.kernels(op)) do
    kernels[i] = { name = kernel.name, text = describe.kernel(op, kernel) }
  end
  section("Kernels", kernels)
  if registry.gradient(op) then
    print("Gradient: ops." .. registry.gradient(op).name)
  end
  section("Errors", describe.errors(op))
  if op.is_stock then
    print("To bind a kernel: opsh new " .. op.name:gsub("_grad", ""))
  else
    print_example(op.example or example_of(op))
  end
end

---@param entry opsh.SchemaEntry
---@return string
local function usage(entry)
  return schema.usage(entry, entry.receiver and entry.receiver .. ":" .. entry.name or entry.name)
end

---The classes of the schema that a type names.
---@param entry opsh.SchemaEntry
---@return string[]
local function classes_in(entry)
  local classes = {}
  for name in entry.type:gmatch "[%w.]+" do
    if schema.classes[name] then
      table.insert(classes, name)
    end
  end
  return classes
end

---@param class string
local function print_class(class)
  local list, rows = schema.classes[class], {}
  for i, field in ipairs(list) do
    local more = classes_in(field)[1] and field.name ~= "[string]" and (' (help "%s")'):format(field.name) or ""
    table.insert(rows, { name = usage(field), text = schema.plain(schema.meaning(field)) .. more })
    if not list[i + 1] or list[i + 1].section.title ~= field.section.title then
      section(field.section.title, rows)
      rows = {}
    end
  end
end

---@param entry opsh.SchemaEntry
---@param heading string
local function print_entry(entry, heading)
  print(heading)
  paragraph("  ", schema.plain(schema.meaning(entry)))
  for _, class in ipairs(classes_in(entry)) do
    print_class(class)
  end
  if entry.example ~= "" then
    print_example(entry.example)
  end
end

---Prints each field of that name.
---@param name string
---@param known string[] gains the name of every field
---@return boolean found
local function print_fields(name, known)
  local is_printed = {}
  for _, class in ipairs(fields.sorted_keys(schema.classes)) do
    for _, field in ipairs(schema.classes[class]) do
      table.insert(known, field.name)
      if field.name == name and not is_printed[field] then
        is_printed[field] = true
        print_entry(field, ("%s, a field of %s"):format(usage(field), table.concat(field.section.classes, ", ")))
      end
    end
  end
  return next(is_printed) ~= nil
end

---@param title string
---@param names string[]
local function summarise(title, names)
  local rows = {}
  for i, name in ipairs(names) do
    rows[i] = { name = name, text = registry.ops[name].summary or "An operator of your own." }
  end
  section(title, rows)
end

---@param is_brief? boolean stock operators are only named
function help.list_operators(is_brief)
  local families = {}
  summarise("Operators, called as ops.NAME(inputs..., attrs)", fields.sorted_keys(registry.ops))
  for _, family in ipairs(stock.families) do
    local names = {}
    for name in family.operators:gmatch "%S+" do
      if not rawget(registry.ops, name) then
        table.insert(names, name)
      end
    end
    if is_brief then
      table.insert(families, { name = family.name, text = table.concat(names, ", ") })
    else
      summarise("Stock operators, " .. family.name, names)
    end
  end
  section("Stock operators", families)
end

---@param methods_only? boolean
local function list_entries(methods_only)
  local names = {}
  for i, entry in ipairs(schema.functions) do
    if entry.receiver == "t" or not methods_only then
      table.insert(names, (entry.receiver and entry.receiver .. ":" or "") .. entry.name)
    end
    if names[1] and entry.section ~= (schema.functions[i + 1] or {}).section then
      print(entry.section.title .. ":")
      paragraph("  ", table.concat(names, ", "))
      names = {}
    end
  end
  print "+ - * / ^ // % & | ~ << >> broadcast as in NumPy. Axes and indices count from 0."
end

---@param subject any
---@return opsh.SchemaEntry?
local function entry_of(subject)
  local public = require "opsh"
  for _, entry in ipairs(schema.functions) do
    local owner, name = entry.name:match "^(.-)%.?([%w_]+)$"
    local value = entry.receiver ~= "g" and (entry.receiver and METHODS or public[owner] or public)[name] or entry
    local is_named = subject == entry.name or entry.receiver and subject == entry.receiver .. ":" .. entry.name
    if is_named or rawequal(subject, value) then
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
  for _, op_name in ipairs(registry.names()) do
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
  name = name:gsub("^ops%.", ""):gsub("^lib:", "")
  local aliases = { ops = registry.ops, formats = "format", python = "python.load" }
  for _, word in ipairs { "native", "fn", "sizeof", "deref" } do
    aliases[word] = "native.load"
  end
  return registry.ops[name] or aliases[name] or name
end

---@param subject any
---@return any
local function normalise(subject)
  local metatable = debug.getmetatable(subject) or {}
  if rawequal(subject, require("opsh").native) or rawget(metatable, "__name") == "native library" then
    return "native.load"
  elseif rawequal(subject, require("opsh").python) then
    return "python.load"
  elseif rawequal(subject, require("opsh").formats) then
    return "format"
  end
  return tensors.is_array(subject) and "array" or type(subject) == "string" and look_up(subject) or subject
end

---@param subject any
local function print_subject(subject)
  local entry, known = entry_of(subject), fields.names(schema.functions)
  if rawget(debug.getmetatable(subject) or {}, "__name") == "operator" then
    print_operator(subject)
  elseif entry then
    print_entry(entry, usage(entry))
  elseif rawequal(subject, registry.ops) then
    help.list_operators()
  elseif tensors.is_tensor(subject) then
    print("A tensor, " .. require("opsh.values").describe(subject))
    list_entries(true)
  elseif type(subject) == "function" then
    print_function(subject)
  elseif type(subject) ~= "string" then
    print(("There is no help on a %s value; help() lists the topics."):format(type(subject)))
  elseif not (print_kernels(subject, known) or print_fields(subject, known)) then
    require("opsh.source").raise(nil, "%s", fields.unknown(subject, known, "help topic"))
  end
end

---@param ... any the subject, if any
function help.help(...)
  if select("#", ...) == 0 then
    help.list_operators(true)
    list_entries()
    print 'For more: help(ops.inverse), help(randn), help "reshape", help "sweep".'
  elseif ... == nil then
    require("opsh.source").raise(nil, "help got nil: is the name misspelt? help() lists the topics")
  else
    local subject = normalise((...))
    -- A name such as "sum" is both a method of tensors and a stock operator.
    local namesake = type(...) == "string" and subject == registry.ops[...] and entry_of((...))
    print_subject(subject)
    if namesake then
      print()
      print_entry(namesake, usage(namesake))
    end
  end
end

return help
