-- `operator "name" { ... }`: a user's operator, and its gradient if it declares one.

local core = require "opsh.core.op"
local fields = require "opsh.fields"
local operator = require "opsh.op.operator"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local values = require "opsh.values"

local define = {}

local OPERATOR_FIELDS = {
  inputs = "table!",
  outputs = "table!",
  attrs = "table",
  dtypes = "table!",
  infer = "function!",
  reference = "function!",
  grad = "table",
  generate = "function",
  help = "string",
}
local SLOT_FIELDS = { "string!", dtype = "string", optional = "boolean", help = "string" }
local OUTPUT_FIELDS = { "string!", dtype = "string", lod = "string", intermediate = "boolean", help = "string" }
local ATTR_FIELDS = { type = "string!", default = "number|boolean|string|table", help = "string" }
local GRAD_FIELDS = { needs = "table", wrt = "table", infer = "function" }
local ATTR_TYPES = { "int", "ints", "bool", "float", "string" }
local DTYPES = fields.sorted_keys(values.DTYPES)

---@param list table
---@param schema table
---@return opsh.Slot[]
local function read_slots(list, schema)
  local slots = {}
  for i, entry in ipairs(list) do
    entry = type(entry) == "string" and { entry } or entry
    fields.check(entry, schema, "a slot")
    if entry.dtype then
      fields.check_word(entry.dtype, DTYPES, "dtype")
    end
    slots[i] = fields.merge(entry, { name = entry[1] })
  end
  return slots
end

---@param declared table<string, table>
---@return opsh.Attr[]
local function read_attrs(declared)
  local attrs = {}
  for i, name in ipairs(fields.sorted_keys(declared)) do
    fields.check(declared[name], ATTR_FIELDS, "attribute " .. tostring(name))
    fields.check_word(declared[name].type, ATTR_TYPES, "attribute type")
    attrs[i] = fields.merge(declared[name], { name = name })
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
  local existing = registry.ops[descriptor.name]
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

---@param slots opsh.Slot[]
---@return opsh.Slot[]
local function differentiable(slots)
  local floating = {}
  for _, slot in ipairs(slots) do
    if not slot.intermediate and (not slot.dtype or values.DTYPES[slot.dtype].kind == "float") then
      floating[#floating + 1] = slot
    end
  end
  return floating
end

---@param slots opsh.Slot[]
---@param names string[]
---@return opsh.Slot[]
local function pick(slots, names)
  local picked = {}
  for i, name in ipairs(names) do
    fields.check_word(name, fields.names(slots), "slot")
    picked[i] = slots[fields.index_of(fields.names(slots), name)]
  end
  return picked
end

---@param slots opsh.Slot[]
---@param into opsh.Slot[]
---@return opsh.Slot[]
local function add_gradient_slots(slots, into)
  for _, slot in ipairs(slots) do
    into[#into + 1] = { name = "d" .. slot.name, dtype = slot.dtype, optional = slot.optional }
  end
  return into
end

---An input's gradient has that input's shape. If the gradient is not given the input, the only guess is the
---first output's shape, which the forward rule must then confirm.
---@param op opsh.Operator
---@param wrt opsh.Slot[]
---@param output string the first output that has a gradient
---@return function
local function gradient_shape_rule(op, wrt, output)
  return function(shapes, attrs)
    local guess, inputs, results = shapes["d" .. output], {}, {}
    for _, slot in ipairs(op.inputs) do
      inputs[slot.name] = shapes[slot.name] or not slot.optional and guess or nil
    end
    local ok, inferred = pcall(op.infer, op, inputs, attrs)
    local is_confirmed = ok and table.concat(inferred[output], ",") == table.concat(guess, ",")
    if not is_confirmed or (shapes[output] and table.concat(shapes[output], ",") ~= table.concat(guess, ",")) then
      local message = "the shapes of the gradients do not follow from d%s of shape %s; check the inputs' shapes, "
        .. "or give the operator's `grad` an `infer`"
      require("opsh.op.errors").fail("InvalidArgument", message:format(output, values.shape_text(guess)))
    end
    for i, slot in ipairs(wrt) do
      results[i] = inputs[slot.name]
    end
    return table.unpack(results, 1, #wrt)
  end
end

---@param op opsh.Operator
---@param grad table
local function add_gradient(op, grad)
  fields.check(grad, GRAD_FIELDS, "`grad`")
  local all = table.move(op.outputs, 1, #op.outputs, #op.inputs + 1, fields.merge(op.inputs))
  local wrt = grad.wrt and pick(differentiable(op.inputs), grad.wrt) or differentiable(op.inputs)
  local outputs = differentiable(op.outputs)
  if #wrt == 0 or #outputs == 0 then
    source.raise(nil, "operator %s: a gradient needs a floating input and a floating output", op.name)
  end
  local gradient = add({
    name = op.name .. "_grad",
    summary = ("The gradient of %s."):format(op.name),
    inputs = add_gradient_slots(outputs, pick(all, grad.needs or {})),
    outputs = add_gradient_slots(wrt, {}),
    attrs = op.attrs,
    dtypes = op.dtypes,
  }, { infer = grad.infer or gradient_shape_rule(op, wrt, outputs[1].name) })
  gradient.forward = op
end

---@param op opsh.Operator
local function check_defaults(op)
  local shapes, attrs = {}, op:with_defaults {}
  local samples = { int = 0, ints = 0, bool = false, float = 0, string = "" }
  for _, slot in ipairs(op.inputs) do
    shapes[slot.name] = {}
  end
  for _, attr in ipairs(op.attrs) do
    if attr.default == nil then
      attrs[attr.name] = samples[attr.type]
    end
  end
  local ok, raised = pcall(core.infer, op.handle, shapes, attrs)
  if require("opsh.op.errors").is(raised) then
    source.raise(nil, "operator %s: the default of %s", op.name, raised.message)
  elseif not ok then
    error(raised, 0)
  end
end

---@param name string
---@return fun(definition: table): opsh.Operator
function define.operator(name)
  if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" then
    source.raise(nil, 'an operator needs a name of letters, digits and underscores: operator "name" { ... }')
  end
  return function(definition)
    fields.check(definition, OPERATOR_FIELDS, "operator " .. name)
    for _, dtype in ipairs(definition.dtypes) do
      fields.check_word(dtype, DTYPES, "dtype")
    end
    local op = add({
      name = name,
      summary = definition.help,
      inputs = read_slots(definition.inputs, SLOT_FIELDS),
      outputs = read_slots(definition.outputs, OUTPUT_FIELDS),
      attrs = read_attrs(definition.attrs or {}),
      dtypes = definition.dtypes,
    }, { infer = definition.infer, reference = definition.reference, generate = definition.generate })
    check_defaults(op)
    for _, slot in ipairs(op.outputs) do
      pick(op.inputs, { slot.lod })
    end
    if definition.grad then
      add_gradient(op, definition.grad)
    end
    return op
  end
end

return define
