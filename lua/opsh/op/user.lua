-- What a built-in operator does in C, for a user's: the shape rule, the outputs and the reference.

local core = require "opsh.core.tensor"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local values = require "opsh.values"

local user = {}

---@param shape any
---@return integer[]?
local function checked_shape(shape)
  if type(shape) ~= "table" then
    return nil
  end
  local sizes = {}
  for axis, size in ipairs(shape) do
    sizes[axis] = math.type(size) and math.tointeger(size)
    if not sizes[axis] or size < -1 then
      return nil
    end
  end
  return next(shape, #sizes > 0 and #sizes or nil) == nil and sizes or nil
end

---@param op opsh.Operator
---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return opsh.Shapes
function user.infer(op, shapes, attrs)
  local found, by_name = table.pack(errors.within(op.name, op.rules.infer, shapes, attrs)), {}
  for i, slot in ipairs(op.outputs) do
    by_name[slot.name] = checked_shape(found[i])
    if not by_name[slot.name] and (found[i] ~= nil or not slot.optional) then
      error(("%s: `infer` must return a list of sizes for %s, its output %d"):format(op.name, slot.name, i), 0)
    end
  end
  return by_name
end

---@param inputs opsh.Values
---@return opsh.Shapes
local function shapes_of(inputs)
  local shapes = {}
  for name, input in pairs(inputs) do
    shapes[name] = input:shape()
  end
  return shapes
end

---A call takes its dtype from its first input if none of those that could choose one is given. Its outputs must not
---change their dtype with that.
---@param call opsh.Call
---@param name string an output that states none
---@return string
local function output_dtype(call, name)
  local op = call.op
  for _, slot in ipairs(not fields.index_of(op.dtypes, call.dtype) and op.inputs or {}) do
    if not slot.dtype then
      if op.dtypes[2] then
        op:refuse("without %s, no input decides the dtype of %s; give that output a `dtype`", slot.name, name)
      end
      return op.dtypes[1]
    end
  end
  return call.dtype
end

---@param call opsh.Call
---@param shapes? opsh.Shapes
---@return opsh.Values
function user.allocate(call, shapes)
  local op, outputs = call.op, {}
  shapes = shapes or user.infer(op, shapes_of(call.inputs), op:with_defaults(call.attrs))
  for _, slot in ipairs(op.outputs) do
    local output = shapes[slot.name] and core.empty(shapes[slot.name], slot.dtype or output_dtype(call, slot.name))
    outputs[slot.name] = slot.lod and values.with_lod_of(output, call.inputs[slot.lod]) or output
  end
  return outputs
end

---@param call opsh.Call
---@param name string
---@param result any
---@return opsh.Tensor
local function conform(call, name, result)
  local planned = call.outputs[name]
  local dtype = values.is_float(planned) and "float64" or planned:dtype()
  if (type(result) == "number" or type(result) == "boolean") and planned:numel() == 1 then
    return core.full(planned:shape(), result, dtype)
  elseif not core.is_tensor(result) or not require("opsh.core.check").same_layout(result, planned) then
    local shape, got = values.shape_text(planned:shape()), result == nil and "nothing" or values.describe(result)
    error(("%s: `infer` gives %s shape %s, but `reference` returned %s"):format(call.op.name, name, shape, got), 0)
  end
  return result:dtype() == dtype and result or result:to(dtype)
end

---How many references are running, one inside another.
user.depth = 0

local LEAVE = setmetatable({}, {
  __close = function()
    user.depth = user.depth - 1
  end,
})

---The table that a reference gets. An output is made when it is first read.
---@param op opsh.Operator
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param planned? opsh.Values
---@return opsh.Values
local function slots_for(op, inputs, attrs, planned)
  local function make_output(slots, name)
    local slot = op.outputs[fields.index_of(fields.names(op.outputs), name)]
    local shape = slot
      and (planned and planned[name] and planned[name]:shape() or user.infer(op, shapes_of(inputs), attrs)[name])
    if shape then
      local dtype = slot.dtype or inputs[op.inputs[1].name]:dtype()
      local is_float = values.DTYPES[planned and planned[name] and planned[name]:dtype() or dtype].kind == "float"
      slots[name] = core.full(shape, is_float and 0 / 0 or 0, is_float and "float64" or dtype)
      return slots[name]
    end
  end
  return setmetatable(fields.merge(inputs), { __index = make_output })
end

---A kernel may save an intermediate output without its last axis: see shapes.as_listed.
---@param result opsh.Tensor
---@param planned opsh.Tensor
---@return opsh.Tensor
local function as_kernel_saves(result, planned)
  local shape = result:shape()
  local is_squeezed = table.remove(shape) == 1 and values.same_shape(shape, planned:shape())
  return is_squeezed and result:reshape(shape) or result
end

---Calls the reference. Like a kernel, it may return its outputs or fill them in place.
---@param op opsh.Operator
---@param inputs opsh.Values its own to change, with the floating ones in float64
---@param attrs opsh.Attrs
---@param planned? opsh.Values outputs whose shapes are known
---@return table<string, any> results by name, unchecked
function user.run(op, inputs, attrs, planned)
  user.depth = user.depth + 1
  local _ <close> = LEAVE
  local slots, named = slots_for(op, inputs, attrs, planned), {}
  local results = { errors.within(op.name, op.rules.reference, slots, attrs) }
  for i, slot in ipairs(op.outputs) do
    local name, result = slot.name, results[i]
    -- A loop over no elements never touches its output.
    local is_empty = result == nil and planned and planned[name] and planned[name]:numel() == 0
    local filled = rawget(slots, name) or is_empty and slots[name]
    named[name] = filled and not core.is_tensor(result) and filled or result
    if slot.intermediate and planned and planned[name] and core.is_tensor(result) then
      named[name] = as_kernel_saves(result, planned[name])
    end
  end
  return named
end

---@param call opsh.Call
---@param inputs? opsh.Values in place of its own
---@return opsh.Values for a gradient, with the inputs of its forward call
function user.all_inputs(call, inputs)
  return call.origin and fields.merge(user.all_inputs(call.origin), inputs or call.inputs) or inputs or call.inputs
end

---Runs the reference in float64.
---@param call opsh.Call
---@param inputs opsh.Values the call's, or others of the same shapes
---@return opsh.Values
function user.evaluate(call, inputs)
  local op, outputs = call.op, {}
  inputs = values.map_all(user.all_inputs(call, inputs), values.widen)
  local results = user.run(op, inputs, op:with_defaults(call.attrs), call.outputs)
  for _, slot in ipairs(op.outputs) do
    outputs[slot.name] = call.outputs[slot.name] and conform(call, slot.name, results[slot.name])
  end
  return outputs
end

---@param op opsh.Operator
---@param arguments table packed: inputs by position and then a table, or one table of all
---@return opsh.Values inputs
---@return table settings the attributes, and `outputs`
local function read_arguments(op, arguments)
  local last, inputs = arguments[arguments.n], {}
  local settings = type(last) == "table" and fields.merge(last) or {}
  for i, slot in ipairs(op.inputs) do
    local input = settings[slot.name] or type(arguments[i]) == "userdata" and arguments[i]
    if not (input or slot.optional) then
      op:refuse("%s is missing", slot.name)
    end
    inputs[slot.name], settings[slot.name] = input and values.widen(input) or nil, nil
  end
  fields.check_keys(settings, { "outputs", table.unpack(fields.names(op.attrs)) }, "attribute")
  return inputs, settings
end

---A call through `ops` from another reference. It stays in float64, and in that reference's trace.
---@param op opsh.Operator
---@param ... any
---@return any ...
function user.call_within(op, ...)
  local inputs, settings = read_arguments(op, table.pack(...))
  local attrs, names = op:with_defaults(settings), settings.outputs or fields.names(op.outputs)
  user.infer(op, shapes_of(inputs), attrs)
  local named, results = user.run(op, inputs, attrs), {}
  for i, name in ipairs(names) do
    results[i] = named[name]
  end
  return table.unpack(results, 1, #names)
end

---The reference's result as a kernel would give it: rounded to the planned dtypes, with the planned LoD.
---@param call opsh.Call
---@param outputs opsh.Values
---@return opsh.Values
function user.narrow(call, outputs)
  local narrowed = {}
  for name, planned in pairs(call.outputs) do
    local output = values.is_float(planned) and core.rounded(outputs[name], planned:dtype()) or outputs[name]
    narrowed[name] = user.as_planned(output, planned)
  end
  return narrowed
end

---Arithmetic passes a LoD on by itself, so for a user's operator only the declared one counts.
---@param output opsh.Tensor
---@param planned opsh.Tensor
---@return opsh.Tensor
function user.as_planned(output, planned)
  local same_shape, same_lod = require("opsh.core.check").same_layout(output, planned)
  if same_lod or not same_shape then
    return output
  end
  return values.with_lod_of(core.empty(output:shape(), output:dtype()):assign(output), planned)
end

return user
