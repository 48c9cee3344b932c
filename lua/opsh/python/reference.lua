-- A Python function as a reference.
--
-- On plain tensors it is simply called. In a trace, PyTorch also records the function's operations, and they are
-- replayed on the trace's stand-ins, which gives the bounds and the gradient that a Lua reference would have. The
-- replay must agree with PyTorch's own result. Anything else ends the trace, and the reference is an opaque one.

local check = require "opsh.core.check"
local fields = require "opsh.fields"
local functions = require "opsh.python.function"
local intercept = require "opsh.core.intercept"
local nodes = require "opsh.trace.node"
local operands = require "opsh.trace.operands"
local replay = require "opsh.python.replay"
local tensors = require "opsh.core.tensor"
local user = require "opsh.op.user"
local values = require "opsh.values"

local references = {}

---A replay may differ from PyTorch by this much more than the bound of the kernel that is being judged.
local REPLAY_RTOL = 1e-9

---Runs `work` on the trace's own data, unseen by it.
---@param work function
---@param ... any
---@return any
local function untraced(work, ...)
  assert(intercept.stop(), "the function caught the error that ended its trace")
  local result = work(...)
  intercept.start(require "opsh.trace.calls")
  return result
end

---@param call opsh.PythonCall
---@return boolean
local function is_traced(call)
  for _, value in pairs(nodes.state and call.values or {}) do
    if operands.traced(value) then
      return true
    end
  end
  return false
end

---A recording holds for all floating inputs of the same shapes.
---@param call opsh.PythonCall on plain tensors
---@return string
local function recording_key(call)
  local parts = { table.concat(call.wrt or {}, " "), table.concat(call.positional, " ") }
  for _, name in ipairs(fields.sorted_keys(call.values)) do
    local value = call.values[name]
    local text = type(value) == "table" and table.concat(value, " ")
      or type(value) ~= "userdata" and ("%q"):format(value)
    text = text or values.describe(value) .. (values.is_float(value) and "" or value:bytes())
    table.insert(parts, string.pack("ss", name, text))
  end
  return table.concat(parts, "\0")
end

---@param call opsh.PythonCall on stand-ins
---@return opsh.PythonCall
local function on_plain_tensors(call)
  local plain = fields.merge(call, { values = fields.merge(call.values) })
  for name, value in pairs(call.values) do
    local node = operands.traced(value)
    if node then
      assert(nodes.is_float(node), "rounding could change these integers")
      plain.values[name] = nodes.reals(node)
    end
  end
  return plain
end

---@param callee opsh.PythonFunction
---@param call opsh.PythonCall on stand-ins
---@param needs_outputs? boolean
---@return { program: opsh.Program, outputs: table? }
local function record(callee, call, needs_outputs)
  local plain, last = on_plain_tensors(call), callee.last_recording
  local key, result = recording_key(plain), {}
  if not (last and last.key == key) then
    result = callee.interpreter:call(fields.merge(plain, { known = replay.KNOWN }))
    callee.last_recording = { key = key, program = result.program }
  end
  local program = assert(callee.last_recording.program, "an operation cannot be recorded")
  return {
    program = program,
    outputs = result.outputs or needs_outputs and callee.interpreter:call(plain).outputs or nil,
  }
end

---@param replayed any[]
---@param expected table packed
local function check_replay(replayed, expected)
  for i = 1, expected.n do
    assert((replayed[i] == nil) == (expected[i] == nil), "an output is no tensor")
    if replayed[i] then
      local node = nodes.force(operands.node(replayed[i]))
      local tolerance = { bound = node.radius, rtol = REPLAY_RTOL }
      local wrong = check.tally(expected[i]:to "float64", nodes.reals(node), tolerance)
      assert(wrong == 0, "the replay differs from PyTorch")
    end
  end
end

---@param callee opsh.PythonFunction
---@param call opsh.PythonCall
---@return table outputs packed
---@return opsh.Program? program if they are traced
local function evaluate(callee, call)
  if not is_traced(call) then
    return callee.interpreter:call(call).outputs
  end
  assert(callee.interpreter.is_torch, "NumPy cannot be traced")
  local result = untraced(record, callee, call, true)
  local replayed = replay.run(result.program, call.values)
  untraced(check_replay, replayed, result.outputs)
  replayed.n = result.outputs.n
  return replayed, result.program
end

---A call from Lua. Tables with names give keywords, and all else goes by position.
---@param callee opsh.PythonFunction
---@param ... any
---@return any ...
function references.call(callee, ...)
  local arguments, by_name, given, positional = table.pack(...), {}, {}, {}
  for i = 1, arguments.n do
    local argument = arguments[i]
    if type(argument) == "table" and argument[1] == nil then
      by_name = fields.merge(by_name, argument)
    else
      table.insert(positional, tostring(i))
      given[tostring(i)] = argument
    end
  end
  local absent = {}
  for _, parameter in ipairs(callee.parameters) do
    if parameter.is_required then
      table.insert(absent, parameter.name)
    end
  end
  local bound = callee:bind(fields.sorted_keys(by_name), absent, #positional)
  table.move(bound.positional, 1, #bound.positional, #positional + 1, positional)
  bound.positional = positional
  local call = functions.fill(bound, by_name, given)
  call.is_reference = user.depth > 0
  local outputs, program = evaluate(callee, call)
  if program and program.has_own_gradient then
    nodes.state.has_lost_slopes = true
  end
  return table.unpack(outputs, 1, outputs.n)
end

---@param callee opsh.PythonFunction
---@param bound table
---@return fun(gradient: opsh.Operator, t: opsh.Values, attrs: opsh.Attrs, reverse_pass: function): ...
local function gradient_rule(callee, bound)
  return function(gradient, t, attrs, reverse_pass)
    local call = functions.fill(bound, t, attrs)
    -- A reverse pass over the replay leaves kinks open, where autograd would take a side.
    if is_traced(call) then
      if not untraced(record, callee, call).program.has_own_gradient then
        return reverse_pass(gradient, t, attrs)
      end
      nodes.state.overrides_slopes = true
    end
    for _, slot in ipairs(assert(gradient.forward).inputs) do
      if not (slot.optional or rawget(t, slot.name)) then
        require("opsh.op.gradient").refuse_without(gradient, slot.name)
      end
    end
    call.may_change = true
    functions.differentiate(call, gradient, t, tostring)
    return functions.in_gradient_order(call, gradient, (evaluate(callee, call)))
  end
end

---@param callee opsh.PythonFunction
---@param op opsh.Operator its rules gain the reference
function references.adapt(callee, op)
  local bound = fields.merge(callee:bind(functions.names_of(op)), { is_reference = true })
  function op.rules.reference(t, attrs)
    local outputs = evaluate(callee, functions.fill(bound, t, attrs))
    for i, slot in ipairs(op.outputs) do
      if tensors.is_tensor(outputs[i]) and outputs[i]:rank() == 0 then
        outputs[i] = functions.as_planned(outputs[i], t[slot.name])
      end
    end
    return table.unpack(outputs, 1, outputs.n)
  end
  op.rules.gradient = callee.interpreter.is_torch and gradient_rule(callee, bound) or nil
end

return references
