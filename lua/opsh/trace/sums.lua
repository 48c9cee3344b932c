-- Sums and means in a trace. Their radius allows for any order of the terms: see src/oracle/sums.h.

local elementwise = require "opsh.trace.elementwise"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"

local sums = {}

---A running mean rounds at a term of 0 too. Those roundings add like a random walk, of this many deviations.
local RUNNING_DEVIATIONS = 4
---Once its steps are only a few ulps, many in a row round alike. Up to this share of them may do so.
local MOST_RUNNING_DRIFT = 1 / 6

---@param x opsh.Node
---@param shape integer[]
---@return opsh.Node
function sums.broadcast_to(x, shape)
  local old = x.shape
  return moves.apply(x, "broadcast_to", function(g)
    return sums.reduce_to(g, old)
  end, shape)
end

---@param sum opsh.Node
---@param x opsh.Node its terms
---@param count number of them
---@param magnitude number the largest sum of their magnitudes
---@return opsh.Node sum
function sums.describe(sum, x, count, magnitude)
  sum.terms, sum.lowest = math.max(count, 1) * x.terms, x.lowest >= 0 and 0 or -math.huge
  nodes.state.longest_sum = math.max(nodes.state.longest_sum or 1, count)
  if x.is_exact and nodes.has_grid(x) then
    nodes.set_grid(sum, x.quantum, magnitude)
  end
  return sum
end

---@param x opsh.Node
---@param axis integer
---@param extra? number more additions than there are nonzero terms
---@return opsh.Node with that axis of size 1
local function sum_along(x, axis, extra)
  local shape, value, radii, magnitude = x.shape, nodes.fold(x, "sum", axis, extra)
  local function adjoint(g)
    return sums.broadcast_to(g, shape)
  end
  local sum = nodes.computed({ x, adjoint = adjoint }, value, radii)
  sum.sum_of = x.exponential and x.exponential.node == x and { node = x, axis = axis } or nil
  return sums.describe(sum, x, shape[axis + 1], magnitude)
end

---Applies a reduction along one axis to several, by first bringing them together.
---@param x opsh.Node
---@param axes integer|integer[]|nil
---@param keep? boolean
---@param reduce fun(x: opsh.Node, axis: integer): opsh.Node keeps the axis
---@return opsh.Node
function sums.over_axes(x, axes, keep, reduce)
  if type(axes) == "number" and keep then
    return reduce(x, moves.axis(x, axes))
  end
  local is_reduced, order, shape, length, first = {}, {}, {}, 1, nil
  for _, axis in ipairs(type(axes) == "table" and axes or { axes }) do
    ---@cast axis integer
    assert(not is_reduced[moves.axis(x, axis)], "an axis is repeated")
    is_reduced[moves.axis(x, axis)] = true
  end
  local outer, inner, is_adjacent, reduced = 1, 1, true, {}
  for position, size in ipairs(x.shape) do
    local axis = position - 1
    if axes == nil or is_reduced[axis] then
      first, length = first or axis, length * size
      is_adjacent = is_adjacent and axis == first + #reduced
      table.insert(reduced, axis)
      if keep then
        table.insert(shape, 1)
      end
    else
      outer, inner = first and outer or outer * size, first and inner * size or inner
      table.insert(order, axis)
      table.insert(shape, size)
    end
  end
  if #reduced == 1 then
    return moves.reshape(reduce(x, reduced[1]), shape)
  elseif not is_adjacent then
    x, outer, inner = moves.permute(x, table.move(reduced, 1, #reduced, #order + 1, order)), outer * inner, 1
  end
  return moves.reshape(reduce(moves.reshape(x, { outer, length, inner }), 1), shape)
end

---@param x opsh.Node
---@param axes integer|integer[]|nil
---@param keep? boolean
---@return opsh.Node
function sums.sum(x, axes, keep)
  return sums.over_axes(x, axes, keep, sum_along)
end

---@param x opsh.Node
---@param axis integer
---@return opsh.Node
local function mean_along(x, axis)
  local count = x.shape[axis + 1]
  local drift = count * math.min(count * nodes.state.precision.sum_unit / 2, MOST_RUNNING_DRIFT)
  local sum = sum_along(x, axis, count > 1 and RUNNING_DEVIATIONS * math.sqrt(count) + drift or 0)
  local divisor = nodes.waiting("load", {})
  divisor.p, divisor.lowest = count, count
  local mean = elementwise.divide(sum, divisor)
  mean.is_mean = true
  return mean
end

---@param x opsh.Node
---@param axes integer|integer[]|nil
---@param keep? boolean
---@return opsh.Node
function sums.mean(x, axes, keep)
  return sums.over_axes(x, axes, keep, mean_along)
end

---Adds up a gradient over the axes along which its operand was broadcast.
---@param g opsh.Node
---@param shape integer[]
---@return opsh.Node
function sums.reduce_to(g, shape)
  local axes, offset = {}, #g.shape - #shape
  for position, size in ipairs(g.shape) do
    if size ~= (shape[position - offset] or 1) then
      table.insert(axes, position - 1)
    end
  end
  g = #axes > 0 and sums.sum(g, #axes == 1 and axes[1] or axes, true) or g
  return offset > 0 and moves.reshape(g, shape) or g
end

---@param x opsh.Node
---@param axis? integer
---@return opsh.Node
function sums.cumsum(x, axis)
  if not axis then
    return sums.cumsum(moves.reshape(x, { x.numel }), 0)
  end
  axis = moves.axis(x, axis)
  local value, radii, magnitude = nodes.fold(x, "cumsum", axis)
  local function adjoint(g)
    return moves.flip(sums.cumsum(moves.flip(g, axis), axis), axis)
  end
  return sums.describe(nodes.computed({ x, adjoint = adjoint }, value, radii), x, x.shape[axis + 1], magnitude)
end

return sums
