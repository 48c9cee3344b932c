-- Steps of a trace that rearrange elements. Each does to the radii what it does to the values, and knows its adjoint.

local elementwise = require "opsh.trace.elementwise"
local nodes = require "opsh.trace.node"
local tensors = require "opsh.core.tensor"

local moves = {}

---@param x opsh.Node
---@param method string
---@param adjoint? fun(g: opsh.Node): opsh.Node
---@param ... any
---@return opsh.Node
function moves.apply(x, method, adjoint, ...)
  local value, radii = assert(nodes.force(x).value), x.radius
  local moved = nodes.computed(
    { x, dtype = x.dtype, adjoint = adjoint, cancelled = x.cancelled },
    value[method](value, ...),
    radii and radii[method](radii, ...)
  )
  return nodes.pick_from(moved, { x })
end

---@param x opsh.Node
---@param axis integer
---@return integer counted from 0, and from the start
function moves.axis(x, axis)
  local rank = #x.shape
  assert(math.type(axis) and axis >= -rank and axis < rank, "no such axis")
  return math.tointeger(axis % rank) --[[@as integer]]
end

---@param x opsh.Node
---@param shape integer|integer[]
---@return opsh.Node
function moves.reshape(x, shape)
  local old = x.shape
  local reshaped = moves.apply(x, "reshape", function(g)
    return moves.reshape(g, old)
  end, shape)
  reshaped.is_mean, reshaped.sum_of = x.is_mean, x.sum_of
  return reshaped
end

---@param x opsh.Node
---@param a? integer
---@param b? integer
---@return opsh.Node
function moves.transpose(x, a, b)
  return moves.apply(x, "transpose", function(g)
    return moves.transpose(g, a, b)
  end, a, b)
end

---@param x opsh.Node
---@param axes integer[]
---@return opsh.Node
function moves.permute(x, axes)
  local inverse = {}
  for position, axis in ipairs(axes) do
    inverse[moves.axis(x, axis) + 1] = position - 1
  end
  return moves.apply(x, "permute", function(g)
    return moves.permute(g, inverse)
  end, axes)
end

---@param x opsh.Node
---@param axis integer
---@return opsh.Node
function moves.flip(x, axis)
  return moves.apply(x, "flip", function(g)
    return moves.flip(g, axis)
  end, axis)
end

---@param x opsh.Node
---@param axis integer
---@param count integer
---@return integer[] that count at the axis, and 0 at the others
local function only_at(x, axis, count)
  local counts = {}
  for position = 1, #x.shape do
    counts[position] = position == axis + 1 and count or 0
  end
  return counts
end

---@param x opsh.Node
---@param axis integer
---@param from integer
---@param to? integer
---@return opsh.Node
function moves.slice(x, axis, from, to)
  axis = moves.axis(x, axis)
  local size = x.shape[axis + 1]
  local before, after = only_at(x, axis, from), only_at(x, axis, size - (to or size))
  return moves.apply(x, "slice", function(g)
    return moves.pad(g, before, after)
  end, axis, from, to)
end

---@param x opsh.Node
---@param before integer[]
---@param after integer[]
---@param filling? opsh.Node
---@return opsh.Node
function moves.pad(x, before, after, filling)
  local shape, cut_before, cut_after = x.shape, {}, {}
  for axis = 1, #shape do
    cut_before[axis], cut_after[axis] = -before[axis], -after[axis]
  end
  local padded = moves.apply(x, "pad", function(g)
    return moves.pad(g, cut_before, cut_after)
  end, before, after)
  padded.lowest = math.min(padded.lowest, 0)
  if not filling or filling.constant == 0 then
    return padded
  end
  return elementwise.where(nodes.given(tensors.ones(shape, "bool"):pad(before, after)), padded, filling)
end

---@param parts opsh.Node[]
---@param axis integer
---@return opsh.Node
function moves.concat(parts, axis)
  axis = moves.axis(parts[1], axis)
  local joined, elements, radii, ends, has_radius = {}, {}, {}, { [0] = 0 }, false
  for i, part in ipairs(parts) do
    joined[i], elements[i], ends[i] = part, nodes.force(part).value, ends[i - 1] + part.shape[axis + 1]
    has_radius = has_radius or part.radius ~= nil
  end
  for i, part in ipairs(has_radius and parts or {}) do
    radii[i] = part.radius or tensors.zeros(part.shape)
  end
  function joined.adjoint(g, operand)
    return moves.slice(g, axis, ends[operand - 1], ends[operand])
  end
  nodes.computed(joined, tensors.concat(elements, axis), has_radius and tensors.concat(radii, axis) or nil)
  return nodes.pick_from(joined, parts)
end

---The same elements, with no slope.
---@param x opsh.Node
---@return opsh.Node
function moves.detach(x)
  local detached = moves.apply(x, "reshape", nil, x.shape)
  nodes.release_operands(detached)
  nodes.state.overrides_slopes = true
  detached.maximum_of, detached.cap = x.maximum_of, x.cap
  return detached
end

return moves
