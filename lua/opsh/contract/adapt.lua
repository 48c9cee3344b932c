-- Plans a call for one kernel: all that its contract changes in the call's values, before the oracle sees them.
--
-- Afterwards `inputs` holds exactly the values that the kernel will read, however it stores them, and `outputs`
-- holds exactly the results on which it will be judged, each in the dtype in which it writes them.

local as_listed = require("opsh.op.shapes").as_listed
local buffers = require "opsh.op.buffers"
local domain = require "opsh.op.domain"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local kernels = require "opsh.op.kernel"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local adapt = {}

---@class opsh.Call
---@field packed? opsh.Values the bytes of the inputs that have a format
---@field initial? opsh.Values what accumulating outputs start as; by default zeros
---@field opaque? opsh.Values outputs that the kernel writes for its gradient alone, as planned
---@field origin? opsh.Call for a gradient, the forward call
---@field coarsest? table<string, string> by floating input, the coarsest dtype in which a kernel has stored it
---@field variation? string how it differs from the call of which it is a variant
---@field replaced? string why some input does not hold the values that were given

---@return table loaded only for a kernel that needs it
local function storage()
  return (require "opsh.contract.storage")
end

---How a given input is stored, if some kernel of the operator takes it so. One case can then serve them all.
---@param op opsh.Operator
---@param kernel opsh.Kernel asked first
---@param name string
---@param given any
---@return opsh.Buffer?
local function stored_as(op, kernel, name, given)
  local dtype = tensors.is_tensor(given) and given:dtype()
  for _, candidate in ipairs(dtype and { kernel, table.unpack(registry.kernels(op)) } or {}) do
    local buffer = buffers.of(candidate, name)
    if buffer.dtype == dtype or (buffer.format and dtype == "uint8") then
      return buffer
    end
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param given opsh.Values
---@param stored table<string, opsh.Buffer>
---@return string
local function call_dtype(op, kernel, given, stored)
  local dtypes, chosen = buffers.call_dtypes(op, kernel), nil
  for _, slot in ipairs(op.inputs) do
    local dtype = not slot.dtype and tensors.is_tensor(given[slot.name]) and given[slot.name]:dtype()
    if dtype and not stored[slot.name] then
      return dtype
    end
    chosen = chosen or dtypes[fields.index_of(dtypes, dtype) or 0]
  end
  return chosen or dtypes[1]
end

---@param op opsh.Operator
---@param name string
---@param packed opsh.Tensor
---@param format string
---@return opsh.Tensor
local function decode(op, name, packed, format)
  local misfit = storage().misfit(packed, format)
  if misfit then
    op:refuse("%s is packed, so %s", name, misfit)
  end
  return storage().format(format).decode(packed)
end

---@param call opsh.Call
---@param name string
---@param stored opsh.Tensor
local function note_dtype(call, name, stored)
  local known = call.coarsest and call.coarsest[name] or call.inputs[name]:dtype()
  if values.is_float(stored) and values.DTYPES[stored:dtype()].unit > (values.DTYPES[known].unit or 1) then
    call.coarsest = fields.merge(call.coarsest, { [name] = stored:dtype() })
  end
end

---Plans the call on stand-ins for the inputs that are not in the operator's dtypes.
---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param given opsh.Values
---@param attrs? opsh.Attrs
---@param shapes? opsh.Shapes
---@param origin? opsh.Call
---@return opsh.Call
---@return table<string, { buffer: opsh.Buffer, given: opsh.Tensor, values: opsh.Tensor }> those inputs
local function plan_dense(kernel, op, given, attrs, shapes, origin)
  local stored, originals, inputs = {}, {}, fields.merge(given)
  for _, slot in ipairs(op.inputs) do
    local input = given[slot.name]
    -- A forward call's inputs and outputs are in the dtypes of the forward kernel's contract.
    local is_foreign = origin and tensors.is_tensor(input) and input:dtype() ~= (slot.dtype or origin.dtype)
    stored[slot.name] = stored_as(op, kernel, slot.name, input) or is_foreign and {} or nil
  end
  local dtype = next(stored) and (origin and origin.dtype or call_dtype(op, kernel, given, stored))
  for _, slot in ipairs(op.inputs) do
    local name, buffer = slot.name, stored[slot.name]
    if buffer then
      local held = buffer.format and decode(op, name, given[name], buffer.format) or given[name]
      inputs[name] = storage().convert(held, slot.dtype or dtype)
      originals[name] = { buffer = buffer, given = given[name], values = held }
    end
  end
  local call = op:plan(inputs, attrs, shapes)
  call.origin = origin
  for name, original in pairs(originals) do
    note_dtype(call, name, original.given)
  end
  return call, originals
end

---Puts an input's values in the call, in its planned dtype if that holds them.
---@param call opsh.Call
---@param name string
---@param held opsh.Tensor
---@return string? why the kernel cannot take the call
local function hold(call, name, held)
  local dtype = call.inputs[name]:dtype()
  local exact = storage().exactly(held, dtype)
  if not exact and call.op.folder then
    return ("the reference of %s computes on %s, which does not hold the values of %s"):format(
      call.op.name,
      dtype,
      name
    )
  end
  call.inputs[name] = exact or held
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param name string
---@param input opsh.Tensor
---@return string? why
local function round_input(kernel, call, name, input)
  local dtype, limits = kernel.buffers[name].dtype, domain.of(call.op, kernel).values[name]
  local rounded, is_clipped = storage().convert(input, dtype)
  if is_clipped then
    call.replaced = ("%s holds values that do not fit %s, its dtype in this kernel"):format(name, dtype)
  end
  if limits and rounded ~= input and values.is_float(rounded) then
    rounded = storage().keep_within(rounded, limits)
  end
  note_dtype(call, name, rounded)
  return hold(call, name, rounded)
end

---@param call opsh.Call
---@param name string
---@param format string
---@param original? { buffer: opsh.Buffer, given: opsh.Tensor, values: opsh.Tensor }
---@return string? why
local function pack_input(call, name, format, original)
  local input, block = call.inputs[name], storage().format(format).block
  if input:rank() == 0 or input:size(-1) % block ~= 0 then
    return ("the last axis of %s is not a multiple of %d, a block of %s"):format(name, block, format)
  end
  local is_given = original and original.buffer.format == format
  local packed = original and is_given and original.given or storage().draw(input, format)
  if not is_given and call.origin and call.origin.inputs[name] then
    return ("%s is packed as %s, and its forward kernel's is not"):format(name, format)
  elseif not is_given then
    call.replaced = ("%s must be given packed, as uint8 blocks of %s"):format(name, format)
  end
  call.packed = fields.merge(call.packed, { [name] = packed })
  return hold(call, name, original and is_given and original.values or storage().format(format).decode(packed))
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param originals table<string, { buffer: opsh.Buffer, given: opsh.Tensor, values: opsh.Tensor }>
---@return string? why
local function store_inputs(kernel, call, originals)
  for _, slot in ipairs(call.op.inputs) do
    local name, buffer, why = slot.name, buffers.of(kernel, slot.name), nil
    if call.inputs[name] and buffer.format then
      why = pack_input(call, name, buffer.format, originals[name])
    elseif call.inputs[name] and buffer.dtype then
      why = round_input(kernel, call, name, originals[name] and originals[name].values or call.inputs[name])
    end
    if why then
      return why
    end
  end
end

---A built-in operator's optional outputs, and a gradient's, are there unless the kernel says otherwise.
---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param slot opsh.Slot
---@return boolean
local function is_left_out(kernel, op, slot)
  local listed = kernel.shapes and kernel.shapes[slot.name]
  if listed == false or (kernel.wrt and not fields.index_of(kernel.wrt, slot.name:sub(2))) then
    return true
  end
  local is_mentioned = listed or kernel.buffers and kernel.buffers[slot.name]
  return slot.optional and kernel.run and not (is_mentioned or op.folder or op.forward) or false
end

---@param kernel opsh.Kernel
---@param call opsh.Call
local function plan_outputs(kernel, call)
  for _, slot in ipairs(call.op.outputs) do
    local planned, dtype = call.outputs[slot.name], buffers.of(kernel, slot.name).dtype
    if is_left_out(kernel, call.op, slot) then
      call.outputs[slot.name] = nil
    elseif planned and (dtype or slot.intermediate and kernel.shapes) then
      local shape = as_listed(slot, kernel.shapes or {}, planned:shape(), kernels.sizes(kernel, call))
      call.outputs[slot.name] = values.with_lod_of(tensors.empty(shape, dtype or planned:dtype()), planned)
    end
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
local function set_opaque_aside(kernel, call)
  for _, name in ipairs(buffers.opaque_slots(kernel)) do
    local buffer, planned = kernel.buffers[name], call.outputs[name]
    if type(buffer.opaque) == "function" then
      local shape = buffer.opaque(fields.merge(call.inputs), kernels.arguments(kernel, call))
      planned = tensors.empty(shape, buffer.dtype or planned and planned:dtype() or "uint8")
    end
    call.opaque, call.outputs[name] = fields.merge(call.opaque, { [name] = planned }), nil
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@return string? why an output cannot be the input that it updates
local function find_misfit(kernel, call)
  for _, slot in ipairs(call.op.outputs) do
    local name, output = buffers.of(kernel, slot.name).updates, call.outputs[slot.name]
    local input = name and call.inputs[name]
    if input and output then
      local dtype = buffers.of(kernel, assert(name)).dtype or input:dtype()
      if input:numel() ~= output:numel() or dtype ~= output:dtype() then
        return ("%s, %s, cannot update %s, %s"):format(slot.name, values.describe(output), name, values.describe(input))
      end
    end
  end
end

---A gradient kernel gets the same bytes as its forward kernel. Its operator may require a slot that the forward
---kernel keeps opaque: zeros stand for that in the plan.
---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param inputs opsh.Values
---@param origin opsh.Call
---@return opsh.Values
local function with_origin(kernel, op, inputs, origin)
  local filled, _, forward = fields.merge(inputs), buffers.forward_of(op, kernel)
  for _, slot in ipairs(forward and forward.buffers and op.inputs or {}) do
    local name, format = slot.name, buffers.of(kernel, slot.name).format
    if origin.opaque and origin.opaque[name] and not filled[name] then
      filled[name] = tensors.zeros(origin.op:infer(origin.inputs, origin.attrs)[name], slot.dtype or origin.dtype)
    elseif format and filled[name] and format == buffers.of(assert(forward), name).format then
      filled[name] = origin.packed[name]
    end
  end
  return filled
end

---As `plan`, but accumulating outputs start from zero, so that they end as the result.
---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@param shapes? opsh.Shapes
---@param origin? opsh.Call
---@return opsh.Call? call
---@return string? why
function adapt.plan_from_zero(kernel, op, inputs, attrs, shapes, origin)
  inputs = origin and with_origin(kernel, op, inputs, origin) or inputs
  local call, originals = plan_dense(kernel, op, inputs, attrs, shapes, origin)
  plan_outputs(kernel, call)
  local why = call.dtype and store_inputs(kernel, call, originals) or kernels.declines(kernel, call)
  if not why and kernel.buffers then
    why = find_misfit(kernel, call)
    errors.within(op.name, set_opaque_aside, kernel, call)
  end
  if not why and not next(call.outputs) then
    why = "it writes none of this call's outputs"
  end
  return not why and call or nil, why
end

---Raises the operator's error if that refuses the call.
---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param inputs opsh.Values a slot may be given as some kernel stores it
---@param attrs? opsh.Attrs
---@param shapes? opsh.Shapes the outputs', where the caller knows better than the shape rule
---@param origin? opsh.Call for a gradient, the forward call
---@return opsh.Call? call
---@return string? why the kernel does not take it
function adapt.plan(kernel, op, inputs, attrs, shapes, origin)
  local call, why = adapt.plan_from_zero(kernel, op, inputs, attrs, shapes, origin)
  if call and kernel.buffers then
    call.initial = require("opsh.contract.initial").draw(kernel, call)
  end
  return call, why
end

---@param call opsh.Call
---@return opsh.Call in which accumulating outputs start from zero; the same, if it has none
function adapt.from_zero(call)
  if not call.initial then
    return call
  end
  local copy = fields.merge(call)
  copy.initial = nil
  return copy
end

---The forward call on which a gradient kernel is checked. Its outputs start from zero, and its inputs are rounded as
---the gradient kernel stores them, so that the outputs which that is given belong to the values which it sees.
---@param kernel opsh.Kernel
---@param gradient opsh.Kernel
---@param call opsh.Call
---@return opsh.Call the same, if that will do
function adapt.for_gradient(kernel, gradient, call)
  local inputs, is_changed = adapt.as_written(call), false
  for name, buffer in pairs(gradient.buffers or {}) do
    local input = inputs[name]
    if
      input
      and buffer.dtype
      and buffer.dtype ~= buffers.of(kernel, name).dtype
      and not buffers.of(kernel, name).format
    then
      local rounded = storage().convert(input, buffer.dtype)
      local limits = values.is_float(rounded) and domain.of(call.op, kernel).values[name]
      inputs[name] = storage().convert(limits and storage().keep_within(rounded, limits) or rounded, input:dtype())
      is_changed = true
    end
  end
  local rounded = is_changed and adapt.plan_from_zero(kernel, call.op, inputs, call.attrs, nil, call.origin)
  return rounded or adapt.from_zero(call)
end

---The inputs from which `plan` makes this same call.
---@param call opsh.Call
---@return opsh.Values
function adapt.as_written(call)
  return fields.merge(call.inputs, call.packed)
end

return adapt
