-- `operator "name" { ... }`: a user's operator, and its gradient if it declares one.

local adapters = require "opsh.op.adapters"
local core = require "opsh.core.op"
local declared = require "opsh.op.declared"
local domain = require "opsh.op.domain"
local fields = require "opsh.fields"
local gradients = require "opsh.op.gradient"
local operator = require "opsh.op.operator"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local values = require "opsh.values"

local define = {}

local ATTR_TYPES = { "int", "ints", "bool", "float", "string" }
local DTYPES = fields.sorted_keys(values.DTYPES)

---@param list table
---@param class string
---@return opsh.Slot[]
local function read_slots(list, class)
  local slots = {}
  for i, entry in ipairs(list) do
    entry = type(entry) == "string" and { entry } or entry
    fields.check(entry, class, "a slot")
    if entry.dtype then
      fields.check_word(entry.dtype, DTYPES, "dtype")
    end
    slots[i] = fields.merge(entry, { name = entry[1] })
  end
  return slots
end

---@param by_name table<string, table>
---@return opsh.Attr[]
local function read_attrs(by_name)
  local attrs = {}
  for i, name in ipairs(fields.sorted_keys(by_name)) do
    fields.check(by_name[name], "Attribute", "attribute " .. tostring(name))
    fields.check_word(by_name[name].type, ATTR_TYPES, "attribute type")
    attrs[i] = fields.merge(by_name[name], { name = name })
    attrs[i].choices = attrs[i].choices or attrs[i].type == "bool" and { false, true } or nil
  end
  return attrs
end

---@param descriptor opsh.Descriptor
local function check_names(descriptor)
  local taken = { kernel = true, outputs = true }
  for _, list in ipairs { descriptor.inputs, descriptor.outputs, descriptor.attrs } do
    for _, name in ipairs(fields.names(list)) do
      if taken[name] then
        source.raise(nil, "operator %s: the name '%s' is taken", descriptor.name, name)
      end
      taken[name] = true
    end
  end
  if descriptor.inputs[1] and descriptor.inputs[1].optional then
    source.raise(nil, "operator %s: the first input cannot be optional", descriptor.name)
  end
end

---@param descriptor opsh.Descriptor
---@param rules opsh.Rules
---@return opsh.Operator
local function add(descriptor, rules)
  local existing = rawget(registry.ops, descriptor.name)
  if existing and (existing.folder or registry.scope().own[existing] and registry.scope().is_spec) then
    source.raise(nil, "there is already an operator named '%s'", descriptor.name)
  end
  check_names(descriptor)
  descriptor.handle = core.define(descriptor)
  local op = operator.new(descriptor)
  op.rules = rules
  registry.add_operator(op)
  return op
end

---@param op opsh.Operator
local function check_attrs(op)
  domain.check_attrs(op, {}, ("operator %s: the default of"):format(op.name))
  for _, attr in ipairs(op.attrs) do
    if attr.choices and #attr.choices == 0 then
      source.raise(nil, "operator %s: the `choices` of %s must list at least one value", op.name, attr.name)
    end
    for _, choice in ipairs(attr.choices or {}) do
      domain.check_attrs(op, { [attr.name] = choice }, ("operator %s: each choice of"):format(op.name))
    end
  end
end

---@param definition table
---@return opsh.Rules
local function read_rules(definition)
  return {
    infer = definition.infer,
    reference = definition.reference,
    accepts = definition.accepts,
    generate = definition.generate,
    models = definition.models,
    shapes = definition.shapes or {},
    sizes = fields.merge(definition.sizes),
    values = definition.values or {},
  }
end

---@param name string
---@return fun(definition: table): opsh.Operator
function define.operator(name)
  if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
    source.raise(nil, 'an operator needs a name of letters, digits and underscores: operator "name" { ... }')
  end
  return function(definition)
    fields.check(definition, "Definition", "operator " .. name)
    for _, dtype in ipairs(definition.dtypes) do
      fields.check_word(dtype, DTYPES, "dtype")
    end
    local op = add({
      name = name,
      summary = definition.help,
      inputs = read_slots(definition.inputs, "Input"),
      outputs = read_slots(definition.outputs, "Output"),
      attrs = read_attrs(definition.attrs or {}),
      dtypes = definition.dtypes,
    }, read_rules(definition))
    fields.check_keys(definition.accepts or {}, fields.names(op.outputs), "output")
    check_attrs(op)
    declared.complete(op)
    if adapters[definition.reference] then
      adapters[definition.reference].for_operator(op)
    end
    for _, slot in ipairs(op.outputs) do
      gradients.pick(op.inputs, { slot.lod })
    end
    if definition.grad then
      gradients.declare(op, definition.grad, add)
    end
    return op
  end
end

return define
