-- The provider for a reference in tensor arithmetic. One trace gives each output's values and radii; outputs that are
-- judged in different precisions get a trace each.

local check = require "opsh.core.check"
local elementwise = require "opsh.trace.elementwise"
local fields = require "opsh.fields"
local nodes = require "opsh.trace.node"
local operands = require "opsh.trace.operands"
local precisions = require "opsh.oracle.precision"
local tensors = require "opsh.core.tensor"
local trace = require "opsh.trace"
local user = require "opsh.op.user"
local values = require "opsh.values"

---@class opsh.TracedProvider: opsh.Provider
local traced = { evaluate = user.evaluate, has_gradient = true, spreads_nan = true }

---An exact sum of more terms than this is held to half a step of its grid, so that it cannot lose a single term.
local LONG_SUM = 64
---A plain run of the reference may differ from its trace by this much more than the bound.
local PLAIN_RUN_RTOL = 1e-9

---A kernel may sum a block's codes and its offset apart, as in d sum(q x) + m sum(x), and the two sums may cancel.
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param name string of a floating input
---@param input opsh.Tensor
---@return opsh.Node
local function input_node(call, kernel, name, input)
  local node, packed = trace.input(input), call.packed and call.packed[name]
  local buffer = packed and kernel.buffers and kernel.buffers[name]
  local offsets = buffer and require("opsh.blocks").find(buffer.format).offsets
  if not offsets then
    return node
  end
  return nodes.computed({ varies = true }, input, offsets(packed) * nodes.state.precision.absolute)
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@param attrs opsh.Attrs
---@return opsh.Values what the reference returned
local function run_reference(call, kernel, attrs)
  local inputs = {}
  for name, input in pairs(user.all_inputs(call)) do
    local node, target =
      values.is_float(input) and input_node(call, kernel, name, input), kernel.rounds and kernel.rounds[name]
    node = target and require("opsh.oracle.rounds").traced(node --[[@as opsh.Node]], target) or node
    inputs[name] = node and trace.present(node) or input:copy()
  end
  return trace.call(user.run, call.op, inputs, attrs, call.outputs)
end

---An exact result is bounded by the rounding of its largest terms alone, however many they are.
---@param node opsh.Node
---@return opsh.Node
local function tightened(node)
  if not (node.is_exact and node.quantum and nodes.force(node).radius) then
    return node
  end
  local most = nodes.state.precision.arithmetic * node.magnitude
  most = node.terms > LONG_SUM and math.min(most, node.quantum / 2) or most
  return nodes.computed({}, node.value, node.radius:minimum(most))
end

---@param node opsh.Node
---@param dtype string in which the kernel stores it
---@param more_radius number unless it is exact
---@return opsh.Node
local function as_stored(node, dtype, more_radius)
  local stored = values.DTYPES[dtype]
  if not node.varies then
    -- It may come from a loop over integer inputs, whose roundings no trace sees.
    node = elementwise.widen(tightened(node), nodes.state.precision.function_error, 0)
  elseif node.is_exact and not nodes.force(node).radius then
    return node
  end
  return nodes.force(elementwise.widen(tightened(node), stored.unit, precisions.underflow(stored) + more_radius))
end

---A bound that spans the dtype's whole range passes every number, so it judges nothing.
---@param node opsh.Node one that was forced, and has a radius
---@param dtype string
---@return opsh.Tensor
local function unless_unbounded(node, dtype)
  local bound, largest = assert(node.radius), values.DTYPES[dtype].largest
  if node.largest_radius <= largest then
    return bound
  end
  return tensors.where(bound:gt(nodes.reals(node):abs() + largest), math.huge, bound)
end

---Where a gradient is not finite there is no derivative, and near the end of its range some forms overflow.
---@param bound? opsh.Tensor
---@param gradient opsh.Tensor
---@return opsh.Tensor?
local function within_range(bound, gradient)
  local largest = nodes.state.precision.largest
  if gradient:numel() == 0 or gradient:max() <= largest and gradient:min() >= -largest then
    return bound
  end
  return tensors.where(gradient:abs():le(largest), bound or 0.0, math.huge)
end

---A gradient kernel may multiply a saved output by a difference of two dOut, as softmax's does. If that output is
---subnormal, its rounding is absolute, and the reverse pass may not have used it.
---@param call opsh.Call
---@return number
local function saved_underflow(call)
  local radius = 0
  for _, slot in ipairs(call.op.forward and call.op.forward.outputs or {}) do
    local weights = fields.index_of(call.op.saved, slot.name) and call.inputs["d" .. slot.name]
    if weights and values.is_float(weights) and weights:numel() > 0 then
      radius = radius + 2 * nodes.state.precision.underflow * values.largest_finite_magnitude(weights)
    end
  end
  return radius
end

---@param answer opsh.Answer gains the output
---@param call opsh.Call
---@param name string
---@param result any
local function add_output(answer, call, name, result)
  local planned, initial = call.outputs[name], call.initial and call.initial[name]
  local node = trace.output(result, planned:shape())
  local value, bound
  if values.is_float(planned) then
    node = initial and elementwise.add(node, nodes.given(initial)) or node
    node = as_stored(node, planned:dtype(), saved_underflow(call))
    value, bound = node.value, node.radius and unless_unbounded(node, planned:dtype())
  else
    node = operands.convert(node, planned:dtype())
    value, bound = operands.plain(node), nodes.uncertainty(node)
    value = initial and value + initial or value
  end
  ---@cast value -nil
  bound = call.op.forward and within_range(bound, value) or bound
  answer.values[name], answer.tolerances[name] = value, { bound = bound }
end

---A kernel rounds its floating attributes, and what the reference works out from them in Lua, such as 1 - beta, may
---move much further. A trace with one attribute moved shows how far.
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param state opsh.TraceState of a first trace
---@return number[]? radii for each of its constants; nil if none needs more than its own rounding
local function find_constant_radii(call, kernel, state)
  local precision, inexact, is_attribute, radii = state.precision, precisions.inexact_attrs(call.attrs), {}, nil
  for _, name in ipairs(inexact) do
    is_attribute[call.attrs[name]] = true
  end
  local has_derived = false
  for _, number in ipairs(inexact[1] and state.constants or {}) do
    has_derived = has_derived or not is_attribute[number] and precisions.is_inexact(number)
  end
  for _, name in ipairs(has_derived and inexact or {}) do
    local moved, attrs = { precision = precision }, call.op:with_defaults(call.attrs)
    attrs[name] = attrs[name] * (1 - precision.term)
    local is_alike = trace.run(moved, run_reference, call, kernel, attrs) and #moved.constants == #state.constants
    for i, number in ipairs(is_alike and state.constants or {}) do
      local distance = math.abs(moved.constants[i] - number)
      if distance > 2 * precision.term * math.abs(number) then
        radii = radii or {}
        radii[i] = (radii[i] or 0) + distance
      end
    end
  end
  return radii
end

---@param answer opsh.Answer
---@param call opsh.Call
---@param names string[]
---@return boolean
local function agrees_with_plain_run(answer, call, names)
  local plain = user.evaluate(call, call.inputs)
  for _, name in ipairs(names) do
    local value = answer.values[name]
    local expected = call.initial and call.initial[name] and plain[name] + call.initial[name] or plain[name]
    local tolerance = { bound = answer.tolerances[name].bound, rtol = values.is_float(value) and PLAIN_RUN_RTOL or 0 }
    if check.tally(values.widen(value), expected, tolerance) > 0 then
      return false
    end
  end
  return true
end

---@param answer opsh.Answer gains the outputs
---@param call opsh.Call
---@param kernel opsh.Kernel
---@param names string[] of the outputs that are judged in one precision
---@param state table the trace's settings
---@return boolean is_traced
local function add_outputs(answer, call, kernel, names, state)
  local settings = fields.merge(state)
  local ok = trace.run(state, function()
    local results = run_reference(call, kernel, call.op:with_defaults(call.attrs))
    settings.constant_radii = not state.constant_radii and find_constant_radii(call, kernel, state) or nil
    for _, name in ipairs(settings.constant_radii and {} or names) do
      add_output(answer, call, name, results[name])
    end
  end)
  if ok and settings.constant_radii then
    return add_outputs(answer, call, kernel, names, settings)
  end
  for _, name in ipairs(names) do
    answer.biases[name] = not (state.amplifies_constants or state.constant_radii) and state.precision.bias or nil
  end
  answer.has_kinks = answer.has_kinks or state.has_kinks
  answer.tied = state.tied and fields.merge(answer.tied, state.tied) or answer.tied
  answer.overrides_slopes = answer.overrides_slopes or state.overrides_slopes
  -- A gradient's forward call has been checked already; and under `rounds` a plain run has other inputs.
  local is_checked = not state.needs_check or call.origin or kernel.rounds
  return ok and (is_checked or agrees_with_plain_run(answer, call, names)) and true
end

---@param call opsh.Call
---@param kernel opsh.Kernel
---@param options opsh.OracleOptions
---@return opsh.Answer?
function traced.answer(call, kernel, options)
  local answer = { values = {}, tolerances = {}, biases = {} }
  for dtype, names in pairs(precisions.group_outputs(call, kernel)) do
    local state =
      { precision = precisions.new(dtype, kernel), splits_ties = options.splits_ties, flips = options.flips }
    if call.op.forward then
      state.precision.largest = state.precision.largest / precisions.GRADIENT_HEADROOM
    end
    if not add_outputs(answer, call, kernel, names, state) then
      return nil
    end
  end
  return answer
end

---@param call opsh.Call
---@param kernel opsh.Kernel the gradient kernel
---@return boolean whether a gradient in closed form may leave its range, where the reverse pass does not
function traced.is_extreme_for_gradient(call, kernel)
  local dtype = call.dtype == "float64" and "float64" or "float32"
  local most = values.DTYPES[kernel.compute == "float32" and "float32" or dtype].largest
    ^ (1 / precisions.GRADIENT_POWER)
  for _, input in pairs(call.inputs) do
    if values.is_float(input) and input:numel() > 0 then
      local size = values.largest_finite_magnitude(input)
      if size > most or size > 0 and size < 1 / most then
        return true
      end
    end
  end
  return false
end

return traced
