-- Kernels: declaring a user's, asking whether one takes a call, and running it once.

local adapters = require "opsh.op.adapters"
local buffers = require "opsh.op.buffers"
local core = require "opsh.core.op"
local domain = require "opsh.op.domain"
local errors = require "opsh.op.errors"
local fields = require "opsh.fields"
local notes = require "opsh.sandbox.notes"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local kernels = {}

---@param op opsh.Operator
---@param kernel opsh.Kernel
local function check_kernel(op, kernel)
  local existing = registry.kernel(op, kernel.name)
  local is_repeated = existing
    and not existing.is_derived
    and registry.scope().own[existing]
    and registry.scope().is_spec
  if kernel.name == "reference" or (op.folder and kernel.name == "tuned") or is_repeated then
    source.raise(nil, "%s already has a kernel named '%s'", op.name, kernel.name)
  elseif kernel.dtypes and #kernel.dtypes == 0 then
    source.raise(nil, "kernel %s: `dtypes` must list at least one dtype", kernel.name)
  end
  -- A gradient kernel may repeat its forward kernel's integers.
  local known = (op.forward or op).dtypes
  local dtypes = fields.merge(known, { [#known + 1] = op.inputs[1].dtype })
  for _, dtype in ipairs(kernel.dtypes or {}) do
    fields.check_word(dtype, dtypes, ("dtype of %s:"):format(op.name))
  end
  if not buffers.is_alignment(kernel.alignment or 1) then
    source.raise(nil, "kernel %s: `alignment` must be a power of two up to 4096", kernel.name)
  end
end

---A gradient kernel takes its forward kernel's dtypes, whichever of the two is declared first.
---@param op opsh.Operator
---@param kernel opsh.Kernel
local function inherit_dtypes(op, kernel)
  local gradient_op, _, forward = registry.gradient(op), buffers.forward_of(op, kernel)
  local gradient = gradient_op and registry.kernel(gradient_op, kernel.name)
  if forward and not kernel.dtypes then
    kernel.dtypes, kernel.inherits_dtypes = forward.dtypes, true
  elseif gradient and (gradient.inherits_dtypes or not gradient.dtypes) then
    gradient.dtypes, gradient.inherits_dtypes = kernel.dtypes, true
  end
end

---A gradient kernel that the user declares, before or after, takes its place.
---@param op opsh.Operator
---@param kernel opsh.Kernel
---@param definition? table
local function add_derived_gradient(op, kernel, definition)
  local gradient = definition and registry.gradient(op)
  local existing = gradient and registry.kernel(gradient, kernel.name)
  if gradient and (not existing or existing.is_derived) then
    kernels.declare(gradient.name)(assert(definition))
    local derived = assert(registry.kernel(gradient, kernel.name))
    derived.is_derived, derived.tolerance = true, kernel.tolerance
  end
end

---`kernel "operator" { ... }`
---@param op_name string
---@return fun(definition: table)
function kernels.declare(op_name)
  local op, place = registry.operator(op_name), source.here()
  return function(definition)
    fields.check(definition, "Kernel", "a kernel of " .. op.name)
    check_kernel(op, definition)
    domain.check_kernel(op, definition)
    local kernel = fields.merge(definition, { place = place })
    inherit_dtypes(op, kernel)
    buffers.read(op, kernel)
    require("opsh.op.precision").read(op, kernel)
    registry.add_kernel(op, kernel)
    if adapters[kernel.run] then
      add_derived_gradient(op, kernel, adapters[kernel.run].for_kernel(op, kernel))
    end
  end
end

---@param kernel opsh.Kernel
---@param op opsh.Operator
---@param dtype string the dtype of a call
---@return boolean
function kernels.takes_dtype(kernel, op, dtype)
  -- Where every input has a dtype of its own, as in dequantizing, a call has none to choose.
  local dtypes = not (dtype == op.inputs[1].dtype and #op.dtypes == 1) and kernel.dtypes
  return not dtypes or (fields.index_of(dtypes, dtype) or fields.index_of(dtypes, op.inputs[1].dtype)) ~= nil
end

---Why the kernel does not take this call; nil if it does.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return string?
function kernels.declines(kernel, call)
  if kernel.skip then
    return "it is skipped: " .. kernel.skip
  elseif not call.dtype and not kernel.arrays then
    return "it does not declare `arrays = true`"
  end
  for _, leaf in ipairs(call.dtype and {} or values.leaves(call.inputs[call.op.inputs[1].name])) do
    if not kernels.takes_dtype(kernel, call.op, leaf:dtype()) then
      return ("%s is not among its dtypes"):format(leaf:dtype())
    end
  end
  if call.dtype and not kernels.takes_dtype(kernel, call.op, call.dtype) then
    return ("%s is not among its dtypes"):format(call.dtype)
  end
  local n, why = domain.admit(kernel, call)
  if not n then
    return why
  elseif kernel.supports and not kernel.supports(fields.merge(call.inputs), call.op:with_defaults(call.attrs), n) then
    return "its `supports` declines these inputs"
  end
end

---@param value any
---@return boolean
local function is_value(value)
  return tensors.is_tensor(value) or tensors.is_array(value)
end

---The third argument of `run`: the sizes that `shapes` names.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return table<string, any>
function kernels.sizes(kernel, call)
  return domain.sizes(kernel, call)
end

---What follows `t` in a call of `prepare`, `run` or `release`. The tables are fresh, since a kernel may change them.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Attrs attrs
---@return table<string, any> n
function kernels.arguments(kernel, call)
  return call.op:with_defaults(call.attrs), kernels.sizes(kernel, call)
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param t opsh.Values gains what `prepare` returns
function kernels.prepare(kernel, call, t)
  local prepared = kernel.prepare and kernel.prepare(t, kernels.arguments(kernel, call))
  if type(prepared) == "userdata" then
    source.raise(kernel.place, "kernel %s: `prepare` must return a table of what to add to t, by name", kernel.name)
  end
  for name, value in pairs(type(prepared) == "table" and prepared or {}) do
    t[name] = value
  end
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param t opsh.Values
function kernels.release(kernel, call, t)
  if kernel.release then
    kernel.release(t, kernels.arguments(kernel, call))
  end
end

---Outputs come back in the operator's order, with or without a nil for each that the kernel leaves out.
---@param op opsh.Operator
---@param outputs opsh.Values
---@param ... any what the kernel returned
---@return opsh.Values? nil if it returned nothing
local function name_returned(op, outputs, ...)
  if select("#", ...) == 0 then
    return nil
  end
  local returned, written, named = table.pack(...), {}, {}
  for _, slot in ipairs(op.outputs) do
    if outputs[slot.name] then
      table.insert(written, slot)
    end
  end
  for i, slot in ipairs(returned.n <= #written and written or op.outputs) do
    -- Anything else that comes back, such as a C function's status, is not an output.
    named[slot.name] = is_value(returned[i]) and returned[i] or nil
  end
  return named
end

local OVERFLOW_REFUSER = setmetatable({}, {
  __close = function()
    tensors.allow_overflow(false)
  end,
})

---Calls `run` on slots that have been prepared. A result that is too large for its dtype is infinite, as in C.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param t opsh.Values
---@param outputs opsh.Values
---@return opsh.Values
function kernels.run_prepared(kernel, call, t, outputs)
  local op, results = call.op, {}
  local _ <close> = not tensors.allow_overflow(true) and OVERFLOW_REFUSER
  local returned = name_returned(op, outputs, kernel.run(t, kernels.arguments(kernel, call)))
  for name, planned in pairs(outputs) do
    local result = returned and returned[name] or (t[name] == planned or is_value(t[name])) and t[name] or planned
    if result ~= planned and not op.folder and tensors.is_tensor(result) and tensors.is_tensor(planned) then
      result = require("opsh.op.user").as_planned(result, planned)
    end
    results[name] = result
  end
  return results
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@param inputs opsh.Values
---@param outputs opsh.Values
---@return opsh.Values
local function run_users(kernel, call, inputs, outputs)
  local t = fields.merge(inputs, outputs)
  notes.add("ran", kernel.key)
  kernels.prepare(kernel, call, t)
  -- A `run` that refuses its input is released too.
  local _ <close> = kernel.release
    and setmetatable({}, {
      __close = function()
        kernels.release(kernel, call, t)
      end,
    })
  return kernels.run_prepared(kernel, call, t, outputs)
end

---Runs the kernel once, with no checks. It fills `outputs`, or gives others in their place.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@param inputs opsh.Values
---@param outputs? opsh.Values a user's kernel needs them
---@return opsh.Values
function kernels.run(kernel, call, inputs, outputs)
  if kernel.run then
    return run_users(kernel, call, inputs, assert(outputs))
  elseif call.op.folder then
    return core.run(call.op.handle, kernel.name, inputs, call.attrs, outputs)
  end
  local user = require "opsh.op.user"
  return user.narrow(call, user.evaluate(call, inputs))
end

---The kernel of that name, or an operator's error.
---@param op opsh.Operator
---@param name string
---@return opsh.Kernel
function kernels.find(op, name)
  local kernel = registry.kernel(op, name)
  if not kernel then
    errors.raise("NotFound", op.name, fields.unknown(name, fields.names(registry.kernels(op)), "kernel"))
  end
  return kernel --[[@as opsh.Kernel]]
end

---How messages name a kernel.
---@param kernel opsh.Kernel
---@param call opsh.Call
---@return string
function kernels.title(kernel, call)
  return ("kernel '%s' of %s"):format(kernel.name, call.op.name)
end

---The kernel for a call that names none.
---@param op opsh.Operator
---@return opsh.Kernel
function kernels.default(op)
  local kernel = registry.kernel(op, "tuned") or registry.kernels(op)[1]
  if not kernel then
    errors.raise("NotFound", op.name, "no kernel has been declared for it")
  end
  return kernel
end

return kernels
