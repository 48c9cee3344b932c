-- What a built-in operator does in C, for a user's: the shape rule, the outputs and the reference.

local core = require "opsh.core.tensor"
local errors = require "opsh.op.errors"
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

---@param call opsh.Call
---@param shapes? opsh.Shapes
---@return opsh.Values
function user.allocate(call, shapes)
  local op, outputs = call.op, {}
  if not shapes then
    local input_shapes = {}
    for name, input in pairs(call.inputs) do
      input_shapes[name] = input:shape()
    end
    shapes = user.infer(op, input_shapes, op:with_defaults(call.attrs))
  end
  for _, slot in ipairs(op.outputs) do
    local output = shapes[slot.name] and core.empty(shapes[slot.name], slot.dtype or call.dtype)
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

---Runs the reference in float64. Like a kernel, it may return its outputs or fill them in place.
---@param call opsh.Call
---@param inputs opsh.Values the call's, or others of the same shapes
---@return opsh.Values
function user.evaluate(call, inputs)
  local op = call.op
  local slots = setmetatable(values.map_all(inputs, values.widen), {
    __index = function(slots, name)
      local planned = call.outputs[name]
      if planned then
        local is_float = values.is_float(planned)
        slots[name] = core.full(planned:shape(), is_float and 0 / 0 or 0, is_float and "float64" or planned:dtype())
        return slots[name]
      end
    end,
  })
  local results, outputs = { errors.within(op.name, op.rules.reference, slots, op:with_defaults(call.attrs)) }, {}
  for i, slot in ipairs(op.outputs) do
    local result, filled = results[i], rawget(slots, slot.name)
    -- A loop over no elements never touches its output.
    local planned = call.outputs[slot.name]
    filled = filled or result == nil and planned and planned:numel() == 0 and slots[slot.name]
    if filled and not core.is_tensor(result) then
      result = filled
    end
    outputs[slot.name] = planned and conform(call, slot.name, result)
  end
  return outputs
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
