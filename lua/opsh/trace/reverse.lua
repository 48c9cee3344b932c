-- Reverse-mode differentiation of a trace. The gradient is built from the same steps as any other value, so it has
-- radii of its own, cancellation inside it included, and can be differentiated again.
--
-- Each slope is written as kernels compute it, from the step's result where they would: that carries the result's
-- rounding into the gradient.

local elementwise = require "opsh.trace.elementwise"
local nodes = require "opsh.trace.node"
local sums = require "opsh.trace.sums"
local tensors = require "opsh.core.tensor"

local add, subtract, multiply, negate = elementwise.add, elementwise.subtract, elementwise.multiply, elementwise.negate
local apply, constant = elementwise.apply, nodes.constant

local reverse = {}

---How a gradient of exactly 0 meets a slope that is not finite; see RULE_MULTIPLY.
---@type integer
local masking

---@param g opsh.Node
---@param slope opsh.Node
---@return opsh.Node
local function times(g, slope)
  return multiply(g, slope, masking)
end

---@param g opsh.Node
---@param divisor opsh.Node
---@return opsh.Node
local function over(g, divisor)
  return elementwise.divide(g, divisor, masking)
end

---@param g opsh.Node
---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node the part of g that goes to a, of max(a, b)
local function share(g, a, b)
  return times(elementwise.jump("share", a, b, true), g)
end

---@alias opsh.Slope fun(g: opsh.Node, y: opsh.Node, a: opsh.Node, b: opsh.Node): opsh.Node

---By rule, the gradient of each operand, given that of the result `y`. An operand without one has no slope.
---@type table<string, (opsh.Slope|false)[]>
local SLOPES = {
  add = { elementwise.identity, elementwise.identity },
  subtract = { elementwise.identity, negate },
  negate = { negate },
  widen = { elementwise.identity },
  cap = { elementwise.identity },
  certain = { elementwise.identity },
  multiply = {
    function(g, _, _, b)
      return times(g, b)
    end,
    function(g, _, a)
      return times(g, a)
    end,
  },
  divide = {
    function(g, _, _, b)
      return over(g, b)
    end,
    function(g, y, _, b)
      return negate(times(over(g, b), y))
    end,
  },
  power = {
    function(g, _, a, b)
      local lower = b.constant and constant(b.constant - 1) or subtract(b, constant(1))
      return times(times(g, b), elementwise.power(a, lower))
    end,
    function(g, y, a)
      return times(times(g, y), apply("log", a))
    end,
  },
  sqrt = {
    function(g, y)
      return over(multiply(g, constant(0.5)), y)
    end,
  },
  log = {
    function(g, _, a)
      return over(g, a)
    end,
  },
  log1p = {
    function(g, _, a)
      return over(g, add(constant(1), a))
    end,
  },
  exp = {
    -- Once added to a constant, an exponential is known only as well as that sum, as in ELU's gradient y + alpha.
    function(g, y)
      return times(g, y.absorbed and elementwise.widen(y, 0, y.absorbed * nodes.state.precision.function_error) or y)
    end,
  },
  expm1 = {
    function(g, y)
      return times(g, add(y, constant(1)))
    end,
  },
  sin = {
    function(g, _, a)
      return times(g, apply("cos", a))
    end,
  },
  cos = {
    function(g, _, a)
      return negate(times(g, apply("sin", a)))
    end,
  },
  tanh = {
    function(g, y)
      return times(g, subtract(constant(1), multiply(y, y)))
    end,
  },
  erf = {
    function(g, _, a)
      return times(g, multiply(constant(2 / math.sqrt(math.pi)), apply("exp", negate(multiply(a, a)))))
    end,
  },
  logistic = {
    function(g, y)
      return times(g, multiply(y, subtract(constant(1), y)))
    end,
  },
  abs = {
    function(g, _, a)
      return times(g, elementwise.jump("sign", a, nil, true))
    end,
  },
  maximum = {
    function(g, _, a, b)
      return share(g, a, b)
    end,
    function(g, _, a, b)
      return share(g, b, a)
    end,
  },
  minimum = {
    function(g, _, a, b)
      return share(g, b, a)
    end,
    function(g, _, a, b)
      return share(g, a, b)
    end,
  },
  where = {
    false,
    function(g, _, mask)
      return elementwise.where(mask, g, constant(0))
    end,
    function(g, _, mask)
      return elementwise.where(mask, constant(0), g)
    end,
  },
}

---The nodes from which a target can be reached, operands before their results.
---@param roots opsh.Node[]
---@param is_wanted table<opsh.Node, boolean> the targets; gains every node that was visited
---@return opsh.Node[]
local function sort_topologically(roots, is_wanted)
  local sorted, pending, is_open = {}, table.move(roots, 1, #roots, 1, {}), {}
  while #pending > 0 do
    local node = pending[#pending]
    if is_wanted[node] ~= nil or not node.varies then
      table.remove(pending)
    elseif not is_open[node] then
      is_open[node] = true
      table.move(node, 1, #node, #pending + 1, pending)
    else
      is_wanted[node] = false
      for _, operand in ipairs(node) do
        is_wanted[node] = is_wanted[node] or is_wanted[operand] == true
      end
      if is_wanted[node] then
        table.insert(sorted, node)
      end
    end
  end
  return sorted
end

---@param node opsh.Node
---@param g opsh.Node
---@param operand integer
---@return opsh.Node? nil if no gradient flows there
local function gradient_of(node, g, operand)
  if node.adjoint then
    return node.adjoint(g, operand)
  end
  local slope = SLOPES[node.rule][operand]
  return slope and sums.reduce_to(slope(g, node, node[1], node[2]), node[operand].shape) or nil
end

---@param gradients table<opsh.Node, opsh.Node>
---@param node opsh.Node
---@param g? opsh.Node
local function accumulate(gradients, node, g)
  gradients[node] = g and gradients[node] and add(gradients[node], g) or g or gradients[node]
end

---@param outputs opsh.Node[] made while taping
---@param seeds opsh.Node[] the gradient of each
---@param inputs opsh.Node[]
---@param zeros_are_branches boolean if not, a sound kernel may make NaN of 0 times an infinite slope
---@return opsh.Node[] gradients of the inputs
function reverse.gradients(outputs, seeds, inputs, zeros_are_branches)
  masking = zeros_are_branches and 1 or 2
  local is_wanted, gradients, found = {}, {}, {}
  for _, input in ipairs(inputs) do
    is_wanted[input] = true
  end
  for i, output in ipairs(outputs) do
    accumulate(gradients, output, seeds[i])
  end
  local sorted = sort_topologically(outputs, is_wanted)
  while #sorted > 0 do
    local node = table.remove(sorted)
    for position, operand in ipairs(gradients[node] and node or {}) do
      accumulate(gradients, operand, is_wanted[operand] and gradient_of(node, gradients[node], position) or nil)
    end
    gradients[node], is_wanted[node], node.is_taped = nil, nil, nodes.state.is_taping
    if node.value and not node.is_taped then
      nodes.release_operands(node)
    end
  end
  for i, input in ipairs(inputs) do
    found[i] = gradients[input] or nodes.given(tensors.zeros(input.shape))
  end
  return found
end

return reverse
