-- A Python function as a kernel, and autograd as that kernel's gradient.

local fields = require "opsh.fields"
local functions = require "opsh.python.function"
local interpreters = require "opsh.python.interpreter"
local links = require "opsh.core.link"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local kernels = {}

local INHERITED = { "name", "compute", "accumulator", "rounds", "normwise", "deterministic" }

---@type table<opsh.Kernel, opsh.PythonFunction>
local function_of = setmetatable({}, { __mode = "k" })

---Brings back what the function wrote to its outputs' memory. All else must be as it was.
---@param interpreter opsh.Interpreter
---@param call opsh.PythonCall
---@param shared table<string, any>
---@param outputs opsh.Values
local function settle_memory(interpreter, call, shared, outputs)
  local is_output = {}
  for _, output in pairs(outputs) do
    is_output[links.address(assert(interpreters.storage_of(output)))] = true
  end
  for _, name in ipairs(fields.sorted_keys(call.values)) do
    local storage = interpreters.storage_of(call.values[name])
    if storage and storage:numel() > 0 and interpreter:has_changed(shared[name], storage) then
      if not is_output[links.address(storage)] then
        error(("the Python function %s changed its input %s"):format(call.name, name), 0)
      end
      interpreter:fetch(shared[name], storage)
    end
  end
end

---@param callee opsh.PythonFunction
---@param op opsh.Operator
---@param call opsh.PythonCall
---@param t opsh.Values
---@return table results packed
local function run(callee, op, call, t)
  local result, outputs = callee.interpreter:call(call), {}
  for _, slot in ipairs(op.outputs) do
    outputs[slot.name] = t[slot.name]
  end
  settle_memory(callee.interpreter, call, result.shared, outputs)
  return result.outputs
end

---A Python number has no dtype to be wrong about.
---@param result any
---@param planned? opsh.Tensor
---@return any
local function as_output(result, planned)
  if planned and result ~= nil and not tensors.is_tensor(result) then
    result = values.is_float(planned) and tensors.rounded(tensors.full({}, result), planned:dtype())
      or tensors.full({}, result, planned:dtype())
  end
  return functions.as_planned(result, planned)
end

---The gradient takes its inputs as the kernel does, and each output's gradient as the kernel leaves that output.
---@param kernel opsh.Kernel
---@param gradient opsh.Operator
---@return table<string, opsh.Buffer>? nil if an input is packed, and so has no gradient
local function gradient_buffers(kernel, gradient)
  local found, inputs, outputs = {}, fields.names(gradient.inputs), fields.names(gradient.outputs)
  for name, buffer in pairs(kernel.buffers or {}) do
    if buffer.format then
      return nil
    elseif fields.index_of(fields.names(assert(gradient.forward).inputs), name) then
      found[name] = { strides = buffer.strides, dtype = buffer.dtype }
    end
    if fields.index_of(inputs, "d" .. name) then
      found["d" .. name] = { strides = buffer.strides, dtype = buffer.dtype }
    elseif buffer.dtype and fields.index_of(outputs, "d" .. name) then
      found["d" .. name] = { dtype = buffer.dtype }
    end
  end
  return found
end

---Where several results are right, as among ties, the expected gradient belongs to the reference's. Autograd's belongs
---to the function's own, so it can be judged only where the two are the same.
---@param callee opsh.PythonFunction
---@param bound table
---@param op opsh.Operator
---@return fun(t: opsh.Values, attrs: opsh.Attrs): boolean
local function chooses_alike(callee, bound, op)
  return function(t, attrs)
    local results = callee.interpreter:call(functions.fill(bound, t, attrs)).outputs
    for i, name in ipairs(fields.names(op.outputs)) do
      if op.rules.accepts[name] and t[name] and results[i] and not results[i]:eq(t[name]):all() then
        return false
      end
    end
    return true
  end
end

---@param callee opsh.PythonFunction
---@param bound table
---@param kernel opsh.Kernel
---@param gradient opsh.Operator
---@return table definition of a kernel
local function define_gradient(callee, bound, kernel, gradient)
  local definition, may_change = { buffers = gradient_buffers(kernel, gradient) }, false
  for _, field in ipairs(INHERITED) do
    definition[field] = kernel[field]
  end
  for _, buffer in pairs(kernel.buffers or {}) do
    may_change = may_change or buffer.updates ~= nil
  end
  definition.supports = assert(gradient.forward).rules.accepts and chooses_alike(callee, bound, gradient.forward)
  local advice = '\nIf it has no gradient, say so: kernel "%s" { name = "%s", run = py.%s, skip = "why" }'
  advice = advice:format(gradient.name, kernel.name, callee.name)
  function definition.run(t, attrs)
    local call = functions.fill(bound, t, attrs)
    call.may_change, call.advice = may_change, advice
    functions.differentiate(call, gradient, t, function(name)
      return t[name]
    end)
    return functions.in_gradient_order(call, gradient, run(callee, gradient, call, t))
  end
  return definition
end

---@param callee opsh.PythonFunction
---@param op opsh.Operator
---@param kernel opsh.Kernel gains its `run`
---@return table? definition of its gradient kernel
function kernels.adapt(callee, op, kernel)
  local outputs, gradient = fields.names(op.outputs), registry.gradient(op)
  local forward = op.forward and registry.kernel(op.forward, kernel.name)
  if forward and function_of[forward] == callee and callee.interpreter.is_torch then
    local bound = callee:bind(functions.names_of(op.forward), fields.names(op.forward.outputs))
    local derived = define_gradient(callee, bound, forward, op)
    kernel.run, kernel.supports, kernel.is_derived = derived.run, kernel.supports or derived.supports, true
    return nil
  end
  function_of[kernel] = callee
  local bound = callee:bind(kernel.skip and fields.names(callee.parameters) or functions.names_of(op), outputs)
  function kernel.run(t, attrs)
    local results = run(callee, op, functions.fill(bound, t, attrs), t)
    for i, name in ipairs(outputs) do
      results[i] = as_output(results[i], t[name])
    end
    return table.unpack(results, 1, results.n)
  end
  local fills = false
  for _, name in ipairs(outputs) do
    fills = fills or fields.index_of(bound.keywords, name) ~= nil
  end
  if callee.interpreter.is_torch and gradient and gradient.forward and not (op.forward or fills) then
    local definition = define_gradient(callee, bound, kernel, gradient)
    return definition.buffers and definition
  end
end

return kernels
