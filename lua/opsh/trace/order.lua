-- Steps of a trace that depend on the order of values: extremes, their positions, and sorting. Where two values lie
-- within their radii of each other, a kernel may find either the larger.

local elementwise = require "opsh.trace.elementwise"
local indexing = require "opsh.trace.indexing"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local sums = require "opsh.trace.sums"
local tensors = require "opsh.core.tensor"

local order = {}

---A maximum less itself is 0 in any precision. A kernel that subtracts the logarithm of a sum in its place is off by
---no more than this there, or else it has lost that sum altogether.
local WINNER_RADIUS = 0.25

---@param x opsh.Node
---@param top opsh.Node its maxima
---@return opsh.Tensor mask of the elements that a kernel may find the largest
local function contenders(x, top)
  local elements = nodes.reals(x)
  if not nodes.uncertainty(x) then
    return elements:eq(top.value)
  end
  return (elements - top.value + x.radius + (top.radius or 0)):lt(0):eq(false)
end

---@param x opsh.Node
---@param top opsh.Node
---@param axis integer
---@return opsh.Tensor mask of the maxima whose position rounding could change
local function is_contested(x, top, axis)
  return contenders(x, top):sum(axis, true):gt(1)
end

---Equal winners share a gradient. A kernel may give all of it to any contender.
---@param x opsh.Node
---@param top opsh.Node
---@param axis integer
---@return opsh.Node
local function shares_of(x, top, axis)
  local is_winner = nodes.reals(x):eq(top.value)
  local shares = is_winner / is_winner:sum(axis, true)
  local radii
  if nodes.uncertainty(x) or not nodes.state.splits_ties then
    local is_open = contenders(x, top)
    is_open = is_open & is_open:sum(axis, true):gt(1)
    radii = is_open:any() and tensors.where(is_open, shares:maximum(1 - shares), 0) or nil
    nodes.state.has_kinks = nodes.state.has_kinks or radii ~= nil
  end
  local is_lost = top.radius and top.radius:eq(math.huge)
  if is_lost and is_lost:any() then
    radii = tensors.where(is_lost, math.huge, radii or tensors.zeros(x.shape))
  end
  return nodes.computed({ varies = x.varies, is_guessed = x.is_guessed }, shares, radii)
end

---@param x opsh.Node
---@param top opsh.Node changed in place
---@param axis integer
local function cap_winner(x, top, axis)
  local own = top.value:abs() * (2 * nodes.state.precision.arithmetic)
  -- A backward kernel computes the elements again, perhaps otherwise than the maximum that it is given.
  if nodes.state.is_gradient or not (top.radius and own + top.radius * 2 or own):gt(WINNER_RADIUS):any() then
    return
  end
  local cap = nodes.uncertainty(x) and tensors.where(is_contested(x, top, axis), math.huge, WINNER_RADIUS)
  top.maximum_of, top.cap = x, cap and nodes.given(cap) or nodes.constant(WINNER_RADIUS)
end

---@param x opsh.Node
---@param axis integer
---@return opsh.Node
local function maximum_along(x, axis)
  local top, value, radii = { x }, nodes.fold(x, "max", axis)
  function top.adjoint(g)
    -- Kernels multiply by a mask here, which makes NaN of a gradient that is not finite.
    return elementwise.multiply(shares_of(x, top, axis), g, 2)
  end
  nodes.computed(top, value, radii)
  nodes.pick_from(top, { x }).terms = 1
  cap_winner(x, top, axis)
  return top
end

---@param x opsh.Node
---@param axes integer|integer[]|nil
---@param keep? boolean
---@return opsh.Node
function order.max(x, axes, keep)
  return sums.over_axes(x, axes, keep, maximum_along)
end

---@param x opsh.Node
---@param axes integer|integer[]|nil
---@param keep? boolean
---@return opsh.Node
function order.min(x, axes, keep)
  local lowest = x.lowest
  local bottom = elementwise.negate(order.max(elementwise.negate(x), axes, keep))
  bottom.lowest = lowest
  return bottom
end

---@param positions opsh.Tensor
---@param is_open? opsh.Tensor where a kernel may give another
---@param x opsh.Node
---@return opsh.Node
local function index_node(positions, is_open, x)
  local radii = is_open and is_open:any() and tensors.where(is_open, math.huge, 0) or nil
  local node = { dtype = "int64", is_exact = not radii, varies = x.varies, is_guessed = x.is_guessed }
  return nodes.computed(node, positions, radii)
end

---@param x opsh.Node
---@param axis integer
---@return opsh.Node
local function argmax_along(x, axis)
  local is_open = nodes.uncertainty(x) and is_contested(x, maximum_along(x, axis), axis)
  return index_node(nodes.reals(x):argmax(axis, true), is_open, x)
end

---@param x opsh.Node
---@param axis? integer
---@param keep? boolean
---@return opsh.Node
function order.argmax(x, axis, keep)
  assert(type(axis) ~= "table", "a position lies along one axis")
  return sums.over_axes(x, axis, keep, argmax_along)
end

---@param x opsh.Node
---@param axis? integer
---@param keep? boolean
---@return opsh.Node
function order.argmin(x, axis, keep)
  return order.argmax(elementwise.negate(x), axis, keep)
end

---@param sorted opsh.Tensor
---@param reach opsh.Tensor
---@param axis integer
---@return opsh.Tensor mask of the elements that a neighbour may pass
local function has_close_neighbour(sorted, reach, axis)
  local is_close = (sorted:slice(axis, 1) - sorted:slice(axis, 0, sorted:size(axis) - 1)):abs():gt(reach * 2):eq(false)
  local edge = tensors.zeros(reach:shape(), "bool")
  return tensors.concat({ edge, is_close }, axis) | tensors.concat({ is_close, edge }, axis)
end

---No element of a sorted run moves further than the furthest of the run.
---@param x opsh.Node
---@param axis? integer
---@param is_descending? boolean
---@return opsh.Node sorted
---@return opsh.Node positions
function order.sort(x, axis, is_descending)
  local elements, positions = nodes.reals(x):sort(axis, is_descending)
  axis = moves.axis(x, axis or -1)
  local sorted = indexing.pick("gather", x, axis, index_node(positions, nil, x))
  if not nodes.uncertainty(x) or x.numel == 0 then
    return sorted, index_node(positions, nil, x)
  end
  local reach, shape = x.radius:max(axis, true), x.shape
  local is_open = has_close_neighbour(elements, reach, axis)
  local index = index_node(positions, is_open, x)
  sorted.radius = tensors.where(is_open, reach, sorted.radius)
  function sorted.adjoint(g)
    return indexing.scatter("gather", shape, axis, index, g)
  end
  return sorted, index
end

return order
