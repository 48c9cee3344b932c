-- Softmax and the logarithm of a sum of exponentials are functions in their own right: that a reference takes exp(x)
-- as it stands, which float64 survives, excuses no kernel that overflows. Where that would matter, the trace goes on
-- as if the reference had subtracted the maximum first.

local elementwise = require "opsh.trace.elementwise"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local order = require "opsh.trace.order"
local sums = require "opsh.trace.sums"
local values = require "opsh.values"

local softmax = {}

---@param sum opsh.Node
---@return boolean whether it adds up exponentials, and anywhere comes near the ends of the kernel's range
local function is_extreme(sum)
  local most = math.sqrt(math.min(nodes.state.precision.largest, values.DTYPES.float64.largest))
  local has_terms = sum.sum_of and sum.sum_of.node.numel > 0
  return has_terms and (sum.value:gt(most) | sum.value:lt(1 / most)):any() or false
end

---@param sum opsh.Node of exponentials
---@return opsh.Node powers each over the largest
---@return opsh.Node total of those, in the shape of the sum
---@return opsh.Node shift the largest exponents, with their axis
local function shifted(sum)
  local x, axis, overrides_slopes = sum.sum_of.node.exponential.of, sum.sum_of.axis, nodes.state.overrides_slopes
  local top = moves.detach(order.max(x, axis, true))
  -- The shift cancels, so the gradient is still the derivative.
  nodes.state.overrides_slopes = overrides_slopes
  local shift = elementwise.where(nodes.given(top.value:isfinite()), top, nodes.constant(0))
  local powers = elementwise.apply("exp", elementwise.subtract(x, shift))
  return powers, moves.reshape(sums.sum(powers, axis, true), sum.shape), shift
end

---@param sum opsh.Node of exponentials, perhaps reshaped
---@return boolean whether broadcasting pairs each term with the sum that holds it
local function lines_up(sum)
  local shape = sum.sum_of.node.shape
  for position, size in ipairs(shape) do
    if (sum.shape[position - #shape + #sum.shape] or 1) ~= (position == sum.sum_of.axis + 1 and 1 or size) then
      return false
    end
  end
  return true
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function softmax.divide(a, b)
  local is_softmax = b.sum_of and a.exponential and a.exponential.node == a and lines_up(b)
  if not (is_softmax and a.exponential.of == b.sum_of.node.exponential.of and is_extreme(b)) then
    return elementwise.divide(a, b)
  end
  local powers, total = shifted(b)
  return elementwise.divide(powers, total)
end

---@param x opsh.Node
---@return opsh.Node
function softmax.log(x)
  if not is_extreme(x) then
    return elementwise.apply("log", x)
  end
  local _, total, shift = shifted(x)
  return elementwise.add(elementwise.apply("log", total), moves.reshape(shift, x.shape))
end

return softmax
