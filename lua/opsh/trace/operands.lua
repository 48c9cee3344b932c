-- Between what a reference holds (numbers, lists, plain tensors and stand-ins) and the nodes of its trace.
--
-- A floating value that was computed is a stand-in. So is an integer or a bool that rounding could change; any other
-- is a plain tensor, with which the reference may do as it likes.

local elementwise = require "opsh.trace.elementwise"
local intercept = require "opsh.core.intercept"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local operands = {}

---@param object any
---@return opsh.Node? nil unless the trace computed it
function operands.traced(object)
  return nodes.state.assigned[object] or intercept.behind(object)
end

---@param number number
---@return opsh.Node
local function constant(number)
  local state = nodes.state
  table.insert(state.constants, number)
  return nodes.constant(number, state.constant_radii and state.constant_radii[#state.constants])
end

---@param object any
---@return opsh.Node
function operands.node(object)
  if type(object) == "number" then
    return constant(object)
  elseif type(object) == "boolean" then
    return nodes.constant(object and 1 or 0)
  end
  return operands.traced(object) or nodes.unknown(type(object) == "table" and tensors.construct(nil, object) or object)
end

---@param object any an integer, a list or a tensor
---@return opsh.Node
function operands.index(object)
  return operands.traced(object)
    or nodes.given(tensors.construct(nil, object, not tensors.is_tensor(object) and "int64" or nil))
end

---@param node opsh.Node
---@return opsh.Tensor
function operands.plain(node)
  local value = assert(nodes.force(node).value)
  nodes.state.has_used_guess = nodes.state.has_used_guess or node.is_guessed
  return value:dtype() == node.dtype and value or value:to(node.dtype)
end

---@param node opsh.Node
---@return opsh.Tensor what the reference gets for it
function operands.present(node)
  return (nodes.is_float(node) or node.radius) and intercept.stand_in(node) or operands.plain(node)
end

---What the reference gets for a reduction to a Lua value. A number that depends on the inputs must stay in the trace,
---so it becomes a stand-in too; arithmetic works on that, but `==` would be false without a word.
---@param node opsh.Node of one element
---@return any
function operands.present_number(node)
  node = moves.reshape(node, {})
  if nodes.is_float(node) and node.varies then
    nodes.state.needs_check = true
    return intercept.stand_in(node)
  end
  assert(nodes.is_float(node) or not node.radius, "rounding could change this number")
  return operands.plain(node):get()
end

---@param node opsh.Node
---@param dtype string not floating
---@return opsh.Node
local function to_integers(node, dtype)
  if dtype == "bool" and node.dtype ~= "bool" then
    node = elementwise.jump("not_equal", node, nodes.constant(0))
  end
  local radii = nodes.uncertainty(node)
  radii = radii and radii:ge(1):any() and radii:floor() or nil
  local whole = { dtype = dtype, is_exact = not radii, varies = node.varies, is_guessed = node.is_guessed }
  return nodes.computed(whole, node.value:to(dtype), radii)
end

---@param node opsh.Node
---@param dtype string
---@return opsh.Node
function operands.convert(node, dtype)
  if node.dtype == dtype then
    return node
  elseif values.DTYPES[dtype].kind ~= "float" then
    return to_integers(node, dtype)
  elseif dtype ~= "float64" then
    return elementwise.round_to(node, dtype)
  end
  local wide = moves.reshape(node, node.shape)
  wide.dtype = dtype
  return wide
end

---@param object any
---@return string? nil for a Lua number or boolean
function operands.dtype(object)
  local node = operands.traced(object)
  return node and node.dtype or tensors.is_tensor(object) and object:dtype() or nil
end

---The dtype that the tensor library would give the result.
---@param real function
---@param ... any its operands
---@return string
function operands.result_dtype(real, ...)
  local samples = table.pack(...)
  for i = 1, samples.n do
    local dtype = operands.dtype(samples[i])
    if dtype == "float64" then
      return dtype
    elseif dtype then
      samples[i] = tensors.ones({}, dtype)
    end
  end
  return real(table.unpack(samples, 1, samples.n)):dtype()
end

return operands
