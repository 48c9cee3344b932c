-- Steps of a trace that pick elements by index or by window, and their adjoints, which add elements back.

local elementwise = require "opsh.trace.elementwise"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local radius = require "opsh.core.radius"
local sums = require "opsh.trace.sums"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local indexing = {}

---Any linear map that only adds elements up. Applied to their magnitudes, radii and count, it gives the totals.
---@param x opsh.Node
---@param add_up fun(terms: opsh.Tensor): opsh.Tensor
---@param adjoint fun(g: opsh.Node): opsh.Node
---@return opsh.Node
local function accumulate(x, add_up, adjoint)
  local terms = nodes.reals(x)
  nodes.charge(x.numel)
  local value, sizes = add_up(terms), terms:abs()
  local is_finite = value:isfinite():all()
  local magnitudes = add_up(is_finite and sizes or tensors.where(sizes:isfinite(), sizes, 0))
  local counts = add_up(sizes:ne(0):to "float64")
  local count, magnitude = 0, 0
  if value:numel() > 0 then
    count, magnitude = counts:max(), magnitudes:max()
  end
  local totals = { magnitudes = magnitudes, radii = x.radius and add_up(x.radius), counts = counts, count = x.terms }
  local sum = nodes.computed({ x, adjoint = adjoint }, value, radius.of_totals(value, totals, nodes.state.precision))
  return sums.describe(sum, x, count, magnitude)
end

local ADJOINTS = { take = "index_add", gather = "scatter_add" }

---Adds `source` into zeros, at the places that `method` would pick.
---@param method "take"|"gather"
---@param shape integer[]
---@param axis integer
---@param index opsh.Node
---@param source opsh.Node
---@return opsh.Node
function indexing.scatter(method, shape, axis, index, source)
  local zeros = tensors.zeros(shape)
  local sum = accumulate(source, function(terms)
    return zeros[ADJOINTS[method]](zeros, axis, index.value, terms)
  end, function(g)
    local picked = indexing.pick(method, g, axis, index)
    local before, after = {}, {}
    -- As in PyTorch, the source of a scatter may be larger than its index.
    for position, size in ipairs(source.shape) do
      before[position], after[position] = 0, size - picked.shape[position]
    end
    return values.same_shape(picked.shape, source.shape) and picked or moves.pad(picked, before, after)
  end)
  sum.is_guessed = sum.is_guessed or index.is_guessed
  return index.radius and elementwise.widen(sum, 0, math.huge) or sum
end

---An index that rounding could tip by one may pick either neighbour.
---@param method "take"|"gather"
---@param picked opsh.Node changed in place
---@param x opsh.Node
---@param axis integer
---@param index opsh.Node
local function allow_neighbours(method, picked, x, axis, index)
  local elements, own = nodes.reals(x), nodes.reals(picked)
  local shift, radii = index.radius:minimum(1):ceil():to "int64", picked.radius or tensors.zeros(picked.shape)
  for _, sign in ipairs { -1, 1 } do
    local other = (index.value:to "int64" + shift * sign):clamp(0, x.shape[axis + 1] - 1)
    local neighbour = elements[method](elements, axis, other)
    local gap = tensors.where(neighbour:eq(own), 0, (neighbour - own):abs())
    gap = x.radius and gap + x.radius[method](x.radius, axis, other) or gap
    radii = radii:maximum(tensors.where(gap:isnan(), math.huge, gap))
  end
  local trailing = table.move(picked.shape, 1, #picked.shape, 1, {})
  for position = 1, method == "take" and #trailing or 0 do
    trailing[position] = index.shape[position - axis] or 1
  end
  picked.radius = tensors.where(index.radius:reshape(trailing):gt(1), math.huge, radii)
  picked.is_exact, picked.quantum = nil, nil
end

---@param method "take"|"gather"
---@param x opsh.Node
---@param axis integer
---@param index opsh.Node
---@return opsh.Node
function indexing.pick(method, x, axis, index)
  local shape = x.shape
  axis = moves.axis(x, axis)
  local picked = moves.apply(x, method, function(g)
    return indexing.scatter(method, shape, axis, index, g)
  end, axis, index.value)
  if index.radius then
    allow_neighbours(method, picked, x, axis, index)
  end
  return picked
end

---@param x opsh.Node
---@param axis integer
---@param size integer
---@param step? integer
---@param dilation? integer
---@return opsh.Node
function indexing.unfold(x, axis, size, step, dilation)
  axis = moves.axis(x, axis)
  local length = x.shape[axis + 1]
  return moves.apply(x, "unfold", function(g)
    return indexing.fold(g, axis, length, step, dilation)
  end, axis, size, step, dilation)
end

---@param x opsh.Node
---@param axis integer
---@param length integer
---@param step? integer
---@param dilation? integer
---@return opsh.Node
function indexing.fold(x, axis, length, step, dilation)
  local size = x.shape[#x.shape]
  return accumulate(x, function(terms)
    return terms:fold(axis, length, step, dilation)
  end, function(g)
    return indexing.unfold(g, axis, size, step, dilation)
  end)
end

return indexing
