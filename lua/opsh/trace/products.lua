-- Matrix products in a trace. Each element is bounded as a sum: see src/oracle/product.h.

local elementwise = require "opsh.trace.elementwise"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local radius = require "opsh.core.radius"
local sums = require "opsh.trace.sums"
local tensors = require "opsh.core.tensor"

local products = {}

---This many multiplications cost as much as one elementwise step.
local MULTIPLICATIONS_PER_STEP = 32

---@param x opsh.Node
---@param axis integer the summed one
---@return number size of its largest finite element
---@return number total the largest sum of those sizes
local function extent_of(x, axis)
  local sizes = nodes.reals(x):abs()
  sizes = tensors.where(sizes:isfinite(), sizes, 0)
  return sizes:max(), sizes:sum(axis):max()
end

---Winograd's method and an FFT multiply elements that the product itself never pairs.
---@param a opsh.Node
---@param b opsh.Node
---@return number the radius that this adds to every element
local function normwise_radius(a, b)
  local precision, size_a, total_a = nodes.state.precision, extent_of(a, -1)
  local size_b, total_b = extent_of(b, -2)
  local largest_pairing = math.min(total_a * size_b, size_a * total_b)
  return precision.term * largest_pairing + precision.wide_underflow * math.max(total_a, total_b)
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Tensor value
---@return opsh.Tensor? radii
---@return number magnitude
local function evaluate_product(a, b)
  if a.numel == 0 or b.numel == 0 then
    return nodes.reals(a):matmul(nodes.reals(b)), nil, 0
  end
  local value, radii, magnitude, has_open_infinities = radius.multiply(a, b, nodes.state.precision)
  if nodes.state.precision.is_normwise then
    radii = radii + normwise_radius(a, b)
  end
  return value, has_open_infinities and tensors.where(value:isfinite(), radii, math.huge) or radii, magnitude
end

---@param a opsh.Node of rank 2 or more
---@param b opsh.Node likewise
---@return opsh.Node
local function multiply_matrices(a, b)
  local length = a.shape[#a.shape]
  local multiplications = math.max(a.numel * b.shape[#b.shape], b.numel * a.shape[#a.shape - 1])
  nodes.charge(a.numel * (a.steps + 1) + b.numel * (b.steps + 1) + multiplications // MULTIPLICATIONS_PER_STEP)
  local value, radii, magnitude = evaluate_product(a, b)
  local function adjoint(g, operand)
    local gradient = operand == 1 and multiply_matrices(g, moves.transpose(b))
      or multiply_matrices(moves.transpose(a), g)
    local factor, precision = operand == 1 and a or b, nodes.state.precision
    if gradient.numel > factor.numel then
      -- A kernel may store each matrix of the stack before it adds them up.
      gradient = elementwise.widen(gradient, precision.arithmetic, precision.underflow)
    end
    return sums.reduce_to(gradient, factor.shape)
  end
  local product = nodes.computed({ a, b, adjoint = adjoint, terms = math.max(length, 1) }, value, radii)
  nodes.state.longest_sum = math.max(nodes.state.longest_sum or 1, length)
  product.lowest = a.lowest >= 0 and b.lowest >= 0 and 0 or -math.huge
  if
    a.is_exact
    and b.is_exact
    and not nodes.state.precision.is_normwise
    and nodes.has_grid(a)
    and nodes.has_grid(b)
  then
    nodes.set_grid(product, a.quantum * b.quantum, magnitude)
  end
  return product
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function products.matmul(a, b)
  local is_row, is_column = #a.shape == 1, #b.shape == 1
  if not (is_row or is_column) then
    return multiply_matrices(a, b)
  end
  local product = multiply_matrices(
    is_row and moves.reshape(a, { 1, a.numel }) or a,
    is_column and moves.reshape(b, { b.numel, 1 }) or b
  )
  local shape = table.move(product.shape, 1, #product.shape, 1, {})
  if is_row then
    table.remove(shape, #shape - 1)
  end
  if is_column then
    table.remove(shape)
  end
  return moves.reshape(product, shape)
end

return products
