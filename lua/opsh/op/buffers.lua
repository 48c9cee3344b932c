-- A kernel's `buffers` and `wrt`: what they may say, and what contradicts the operator or themselves.

local fields = require "opsh.fields"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local values = require "opsh.values"

local buffers = {}

---How one slot is stored.
---@class opsh.Buffer: opsh.given.Buffer
---@field aliases? string[] always a list

local OUTPUT_KEYS = { "aliases", "updates", "accumulates", "opaque" }
local EXCLUSIVE_KEYS = {
  { "aliases", "updates", "it is an input's memory either sometimes or always" },
  { "accumulates", "aliases", "it cannot start as both a sum and an input" },
  { "accumulates", "updates", "it cannot start as both a sum and an input" },
  { "accumulates", "opaque", "nothing is known of an opaque output's values" },
  { "format", "dtype", "a packed slot is uint8" },
}
local MOST_ALIGNMENT, MOST_OVERREAD = 4096, 1 << 20

---@type opsh.Buffer
local PLAIN = {}

---@param kernel opsh.Kernel
---@param name string of a slot
---@return opsh.Buffer
function buffers.of(kernel, name)
  return kernel.buffers and kernel.buffers[name] or PLAIN
end

---@param kernel? opsh.Kernel
---@param key string
---@return boolean whether any slot has it
function buffers.any(kernel, key)
  for _, buffer in pairs(kernel and kernel.buffers or {}) do
    if buffer[key] then
      return true
    end
  end
  return false
end

---@param bytes number
---@return boolean
function buffers.is_alignment(bytes)
  local whole = math.tointeger(bytes)
  return whole ~= nil and whole >= 1 and whole <= MOST_ALIGNMENT and whole & (whole - 1) == 0
end

---The operator of which this is the gradient, and its kernel of the same name.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return opsh.Operator?
---@return opsh.Kernel?
function buffers.forward_of(op, kernel)
  local forward = op.forward or registry.ops[op.name:match "^(.*)_grad$" or ""]
  return forward, forward and registry.kernel(forward, kernel.name)
end

---@param kernel? opsh.Kernel
---@return string[] the slots that it declares opaque
function buffers.opaque_slots(kernel)
  local names = {}
  for name, buffer in pairs(kernel and kernel.buffers or {}) do
    if buffer.opaque then
      table.insert(names, name)
    end
  end
  table.sort(names)
  return names
end

---@param slots opsh.Slot[]
---@param name any
---@return opsh.Slot?
local function find_slot(slots, name)
  return slots[fields.index_of(fields.names(slots), name) or 0]
end

---@param kernel opsh.Kernel
---@param name string
---@param format string
---@param ... any
local function refuse(kernel, name, format, ...)
  source.raise(kernel.place, "kernel %s: buffers.%s: %s", kernel.name, name, format:format(...))
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@return string[] those of the calls that the kernel takes
function buffers.call_dtypes(op, kernel)
  return not op.inputs[1].dtype and kernel.dtypes or op.dtypes
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param slot opsh.Slot
---@return string[] those that the operator may give the slot, in calls that the kernel takes
local function planned_dtypes(op, kernel, slot)
  return slot.dtype and { slot.dtype } or buffers.call_dtypes(op, kernel)
end

---@param dtypes string[]
---@return boolean
local function has_float(dtypes)
  for _, dtype in ipairs(dtypes) do
    if values.DTYPES[dtype].kind == "float" then
      return true
    end
  end
  return false
end

---@param kernel opsh.Kernel
---@param name string
---@param buffer opsh.Buffer
local function check_values(kernel, name, buffer)
  local overread = math.tointeger(buffer.overread or 0)
  if buffer.alignment and not buffers.is_alignment(buffer.alignment) then
    refuse(kernel, name, "`alignment` must be a power of two up to %d", MOST_ALIGNMENT)
  elseif not overread or overread < 0 or overread > MOST_OVERREAD then
    refuse(kernel, name, "`overread` must be a number of bytes from 0 to %d", MOST_OVERREAD)
  elseif buffer.strides and buffer.strides ~= "rows" and buffer.strides ~= "any" then
    refuse(kernel, name, "%s", fields.unknown(buffer.strides, { "rows", "any" }, "kind of strides"))
  elseif buffer.dtype and not values.DTYPES[buffer.dtype] then
    refuse(kernel, name, "%s", fields.unknown(buffer.dtype, fields.sorted_keys(values.DTYPES), "dtype"))
  elseif buffer.format and buffer.strides == "any" then
    refuse(kernel, name, 'blocks lie along a contiguous last axis, so with a `format` the strides can only be "rows"')
  end
  for _, pair in ipairs(EXCLUSIVE_KEYS) do
    if buffer[pair[1]] and buffer[pair[2]] then
      refuse(kernel, name, "`%s` contradicts `%s`: %s", pair[1], pair[2], pair[3])
    end
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param slot opsh.Slot
local function check_input(op, kernel, slot)
  local buffer = kernel.buffers[slot.name]
  for _, key in ipairs(OUTPUT_KEYS) do
    if buffer[key] then
      refuse(kernel, slot.name, "`%s` is for an output, and %s is an input", key, slot.name)
    end
  end
  local formats = buffer.format and require("opsh.blocks").formats
  if formats and not formats[buffer.format] then
    refuse(kernel, slot.name, "%s", fields.unknown(buffer.format, fields.sorted_keys(formats), "format"))
  elseif formats and not has_float(planned_dtypes(op, kernel, slot)) then
    refuse(kernel, slot.name, "a `format` holds floating values, and %s does not", slot.name)
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param output opsh.Slot
---@param name any the input whose memory it may be
local function check_shared(op, kernel, output, name)
  local input = find_slot(op.inputs, name)
  if not input then
    return refuse(kernel, output.name, "%s", fields.unknown(name, fields.names(op.inputs), "input"))
  end
  local stored = buffers.of(kernel, name)
  local own, other = buffers.of(kernel, output.name).dtype or output.dtype, stored.dtype or input.dtype
  local is_alike = own == other
    or not (own and other) and fields.index_of(buffers.call_dtypes(op, kernel), own or other)
  if stored.format then
    refuse(kernel, output.name, "it cannot be the memory of %s, which is packed", name)
  elseif not is_alike then
    refuse(kernel, output.name, "it cannot be the memory of %s, which has another dtype", name)
  elseif kernel.shapes and kernel.shapes[name] == false then
    refuse(kernel, output.name, "it cannot be the memory of %s, which `shapes` leaves out", name)
  end
  for _, rival in ipairs(op.outputs) do
    if rival ~= output and buffers.of(kernel, rival.name).updates == name then
      refuse(kernel, output.name, "it cannot be the memory of %s, which %s updates", name, rival.name)
    end
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param name string
local function check_opaque(op, kernel, name)
  if not registry.gradient(op) or op.folder then
    refuse(kernel, name, "`opaque` is for what a kernel saves for its gradient, where that is derived from a reference")
  elseif fields.index_of(select(2, registry.differentiable(op)), name) and name == op.outputs[1].name then
    refuse(kernel, name, "%s is the operator's result, which must be judged", name)
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param slot opsh.Slot
local function check_output(op, kernel, slot)
  local buffer = kernel.buffers[slot.name]
  local kind = buffer.dtype and not buffer.opaque and values.DTYPES[buffer.dtype].kind
  if buffer.format then
    refuse(kernel, slot.name, "`format` is for an input, and %s is an output", slot.name)
  elseif kind and kind ~= "float" and has_float(planned_dtypes(op, kernel, slot)) then
    refuse(kernel, slot.name, "%s cannot hold a floating result", buffer.dtype)
  elseif buffer.accumulates and (buffer.dtype or slot.dtype) == "bool" then
    refuse(kernel, slot.name, "nothing can be added to a bool")
  elseif kernel.wrt and not fields.index_of(kernel.wrt, slot.name:sub(2)) then
    refuse(kernel, slot.name, "`wrt` leaves this gradient out")
  elseif buffer.aliases and (#buffer.aliases == 0 or next(buffer.aliases, #buffer.aliases)) then
    refuse(kernel, slot.name, "`aliases` must name an input, or list some")
  end
  for _, name in ipairs(buffer.aliases or { buffer.updates }) do
    check_shared(op, kernel, slot, name)
  end
end

---Saved state may have a name that the operator does not know, in a kernel and in its gradient.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param name any
local function check_slot(op, kernel, name)
  local buffer, input, output = kernel.buffers[name], find_slot(op.inputs, name), find_slot(op.outputs, name)
  local saved = buffers.opaque_slots(select(2, buffers.forward_of(op, kernel)))
  check_values(kernel, name, buffer)
  if input or fields.index_of(saved, name) then
    check_input(op, kernel, input or { name = name })
  elseif output or type(buffer.opaque) == "function" and type(name) == "string" then
    check_output(op, kernel, output or { name = name, dtype = "uint8" })
  else
    local names = table.move(fields.names(op.outputs), 1, #op.outputs, #op.inputs + 1, fields.names(op.inputs))
    refuse(kernel, name, "%s", fields.unknown(name, names, "slot"))
  end
  if buffer.opaque then
    check_opaque(op, kernel, name)
  elseif kernel.shapes and kernel.shapes[name] == false then
    refuse(kernel, name, "`shapes` leaves this slot out")
  end
end

---@param op opsh.Operator
---@param kernel opsh.Kernel
local function check_wrt(op, kernel)
  local forward = buffers.forward_of(op, kernel)
  if not forward then
    return source.raise(kernel.place, "kernel %s: `wrt` is for a kernel of a gradient, NAME_grad", kernel.name)
  elseif #kernel.wrt == 0 then
    source.raise(kernel.place, "kernel %s: `wrt` must list at least one input", kernel.name)
  end
  for _, name in pairs(kernel.wrt) do
    fields.check_word(name, (registry.differentiable(forward)), "input with a gradient", kernel.place)
  end
end

---Checks a kernel that is being declared, and gives it copies of its `buffers` and `wrt` in their normal form.
---@param op opsh.Operator
---@param kernel opsh.Kernel
function buffers.read(op, kernel)
  if kernel.wrt then
    kernel.wrt = type(kernel.wrt) == "string" and { kernel.wrt } or fields.merge(kernel.wrt)
    check_wrt(op, kernel)
  end
  local declared = kernel.buffers or {}
  kernel.buffers = next(declared) ~= nil and {} or nil
  for name, given in pairs(declared) do
    fields.check(given, "Buffer", ("kernel %s: buffers.%s"):format(kernel.name, name), kernel.place)
    local aliases = type(given.aliases) == "string" and { given.aliases } or given.aliases
    kernel.buffers[name] = fields.merge(given, { aliases = aliases and fields.merge(aliases) })
  end
  if kernel.buffers and kernel.arrays then
    source.raise(kernel.place, "kernel %s: `buffers` describes tensors, so it contradicts `arrays`", kernel.name)
  end
  for _, name in ipairs(fields.sorted_keys(declared)) do
    check_slot(op, kernel, name)
  end
end

return buffers
