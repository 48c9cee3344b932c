-- The nodes of a trace: each is a tensor that a reference computed, with a radius for each element.
--
-- Invariant: a sound kernel that computes the same quantity gets a value within the radius. An elementwise node waits
-- until something needs its elements; its whole chain then runs in C, a cache block at a time. A reduction or a matrix
-- product reads such a chain without storing it. Any other node is computed at once.
--
-- A node is *exact* if no order or form of its steps rounds: it only moves data, scales by powers of two, or stays
-- on a grid of small multiples of one. It keeps its radius all the same, since a kernel may apply a later factor first.

local radius = require "opsh.core.radius"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local nodes = {}

---@class opsh.Node
---@field shape integer[]
---@field numel integer
---@field dtype string as the reference sees it
---@field value? opsh.Tensor once computed; of any dtype that holds it
---@field radius? opsh.Tensor float64; nil for 0 throughout
---@field largest_radius? number if that is known
---@field cancelled? number how far a later product with it may reach beyond its own size: by the large factors of a
---product that cancelled, or by a constant that a kernel takes out of a sum
---@field scaled_by? number the product of its constant factors
---@field rule? string of an elementwise step, with its parameters `p` and `q`; see src/oracle/program.h
---@field p? number
---@field q? number
---@field [integer] opsh.Node its operands
---@field steps integer that wait to be computed
---@field adjoint? fun(g: opsh.Node, operand: integer): opsh.Node the gradient of an operand, if there is no `rule`
---@field is_taped? boolean a reverse pass will need its operands
---@field varies? boolean it depends on a floating input
---@field is_guessed? boolean it depends on an input that the call did not give
---@field input? opsh.Tensor the input that it is
---@field is_exact? boolean
---@field quantum? number every element is a multiple of this power of two
---@field magnitude? number and at most this large
---@field is_unscanned? boolean its grid has not been looked for yet
---@field terms number how many terms it is a sum of
---@field lowest number no kernel's value is below this
---@field constant? number if it is one number from Lua
---@field exponential? { node: opsh.Node, of: opsh.Node, factor: number } it is a multiple of that exponential
---@field one_plus? opsh.Node it is 1 plus this exponential
---@field absorbed? number an exponential was added to a constant this large
---@field is_mean? boolean
---@field is_deviation? boolean a mean was subtracted from it
---@field sum_of? { node: opsh.Node, axis: integer } an exponential
---@field maximum_of? opsh.Node
---@field cap? opsh.Node on the radius of the difference between that node's winner and this one

---The state of the trace in progress.
---@class opsh.TraceState
---@field precision opsh.Precision
---@field is_taping? boolean
---@field is_gradient? boolean
---@field splits_ties? boolean a gradient takes the middle of each kink, and not all of it
---@field flips? table<integer, boolean> if given, no comparison is left open; these take the other side of a tie
---@field comparisons? integer how many have steered a gradient, which numbers them
---@field tied? table<integer, boolean> those that were left open somewhere
---@field longest_sum? number the most terms of one reduction so far
---@field constants number[] the Lua numbers met so far
---@field constant_radii? number[] more radius for each of those
---@field amplifies_constants? boolean rounding the constants alone can bias the result
---@field needs_check? boolean the reference may have acted otherwise than it would on plain tensors
---@field has_used_guess? boolean a gradient depends on an input that the call did not give
---@field has_kinks? boolean a gradient was left open at a tie
---@field overrides_slopes? boolean the gradient is not the derivative, as after `detach`
---@field has_lost_slopes? boolean values left the trace as bits
---@field assigned table<opsh.Tensor, opsh.Node> plain tensors that traced values were assigned to

---@type opsh.TraceState
nodes.state = nil

---Elements times steps, over all traces.
nodes.work, nodes.work_limit = 0, math.huge
nodes.TOO_LARGE = {}

---An input or constant lies on a grid if its elements have this few steps between them, or are integers that
---float32 holds. A longer one would be a matter of luck.
local MOST_GRID_STEPS, LARGEST_INTEGER = 2 ^ 12, 2 ^ 24

---@param count integer
function nodes.charge(count)
  nodes.work = nodes.work + count
  if nodes.work > nodes.work_limit then
    error(nodes.TOO_LARGE)
  end
end

---@param shape integer[]
---@return integer
local function count_elements(shape)
  local count = 1
  for axis = 1, #shape do
    count = count * shape[axis]
  end
  return count
end

---One step on these operands, or a constant. All fields are given at once, since a table that grows is slow.
---@param rule string
---@param shape integer[]
---@param a? opsh.Node
---@param b? opsh.Node
---@param c? opsh.Node
---@return opsh.Node
function nodes.waiting(rule, shape, a, b, c)
  local varies = a and a.varies or b and b.varies or c and c.varies
  local numel = a and a.shape == shape and a.numel or count_elements(shape)
  -- stylua: ignore
  return {
    a, b, c, rule = rule, p = 0, q = 0, shape = shape, numel = numel, dtype = "float64",
    steps = a and 1 or 0, terms = 1, lowest = -math.huge, varies = varies,
    is_guessed = a and a.is_guessed or b and b.is_guessed or c and c.is_guessed,
    is_taped = varies and nodes.state.is_taping,
  }
end

---@param node opsh.Node one that has its value
function nodes.release_operands(node)
  for i = #node, 1, -1 do
    node[i] = nil
  end
  node.adjoint = nil
end

---A node whose elements are at hand.
---@param node table its operands and its other fields
---@param value opsh.Tensor
---@param radii? opsh.Tensor
---@return opsh.Node
function nodes.computed(node, value, radii)
  node.value, node.radius = value, radii
  node.shape, node.numel, node.dtype = value:shape(), value:numel(), node.dtype or "float64"
  node.steps, node.terms, node.lowest = 0, node.terms or 1, node.lowest or -math.huge
  for i = 1, #node do
    node.varies, node.is_guessed = node.varies or node[i].varies, node.is_guessed or node[i].is_guessed
  end
  node.is_taped = node.varies and nodes.state.is_taping
  nodes.charge(node.numel)
  if not node.is_taped then
    nodes.release_operands(node)
  end
  return node
end

---@param node opsh.Node
---@return opsh.Node node with its value and radius
function nodes.force(node)
  if not node.value then
    nodes.charge(node.numel * math.max(node.steps, 1))
    local value, radii, largest_radius, cancelled = radius.evaluate(node, nodes.state.precision)
    node.value, node.radius, node.largest_radius = value, radii, largest_radius
    node.steps, node.cancelled = 0, node.cancelled or cancelled
    if not node.is_taped then
      nodes.release_operands(node)
    end
  end
  return node
end

---Reduces along an axis, which is kept.
---@param node opsh.Node
---@param kind "sum"|"cumsum"|"max"
---@param axis integer
---@param extra? number more additions than there are nonzero terms
---@return opsh.Tensor value
---@return opsh.Tensor? radius
---@return number magnitude the largest sum of magnitudes
function nodes.fold(node, kind, axis, extra)
  nodes.charge(node.numel * node.steps)
  local value, radii, _, magnitude = radius.fold(node, nodes.state.precision, kind, axis, node.terms, extra)
  return value, radii, magnitude
end

---@param node opsh.Node
---@return opsh.Tensor float64
function nodes.reals(node)
  local value = assert(nodes.force(node).value)
  return value:dtype() == "float64" and value or value:to "float64"
end

---The radius as a step that jumps sees it.
---@param node opsh.Node
---@return opsh.Tensor? nil if every kernel has the very same elements
function nodes.uncertainty(node)
  return not nodes.force(node).is_exact and node.radius or nil
end

---@param node opsh.Node
---@return boolean
function nodes.is_float(node)
  return values.DTYPES[node.dtype].kind == "float"
end

---@param node opsh.Node
---@param quantum number
---@param magnitude number
function nodes.set_grid(node, quantum, magnitude)
  local precision = nodes.state.precision
  if magnitude * precision.unit <= quantum and quantum >= precision.tiny and magnitude <= precision.largest then
    node.is_exact, node.quantum, node.magnitude = true, quantum, magnitude
  end
end

---@param node opsh.Node
---@return boolean
function nodes.has_grid(node)
  if node.is_unscanned then
    node.is_unscanned = nil
    local quantum, magnitude = radius.grid(node.value, LARGEST_INTEGER)
    if quantum and (magnitude <= quantum * MOST_GRID_STEPS or quantum >= 1 and magnitude <= LARGEST_INTEGER) then
      node.quantum, node.magnitude = quantum, magnitude
    end
  end
  return node.quantum ~= nil
end

---Gives a node that only picks elements from others what those have in common.
---@param node opsh.Node
---@param sources opsh.Node[]
---@return opsh.Node node
function nodes.pick_from(node, sources)
  ---@type boolean?, boolean?
  local is_exact, has_grid, quantum, magnitude = true, true, math.huge, 0
  node.lowest = math.huge
  for _, source in ipairs(sources) do
    is_exact, node.lowest = is_exact and source.is_exact, math.min(node.lowest, source.lowest)
    has_grid = has_grid and is_exact and nodes.has_grid(source)
    if has_grid then
      quantum, magnitude = math.min(quantum, source.quantum), math.max(magnitude, source.magnitude)
    end
    node.terms = math.max(node.terms, source.terms)
  end
  node.is_exact = is_exact
  if has_grid then
    node.quantum, node.magnitude = quantum, magnitude
  end
  return node
end

---Elements that every kernel has as they are.
---@param value opsh.Tensor
---@return opsh.Node
function nodes.given(value)
  return nodes.computed({ is_exact = true, is_unscanned = true }, value)
end

---A tensor that the trace did not see made: a table of constants, or the result of a loop. Unless it lies on a grid,
---as masks and counts do, it is as uncertain as the value of a function.
---@param value opsh.Tensor
---@return opsh.Node
function nodes.unknown(value)
  local node = nodes.given(value:copy())
  node.dtype = value:dtype()
  if node.dtype == "bool" then
    node.is_unscanned, node.quantum, node.magnitude, node.lowest = nil, 1, 1, 0
    return node
  elseif not nodes.has_grid(node) then
    local sizes = value:to("float64"):abs()
    local precision = nodes.state.precision
    node.is_exact = nil
    node.radius =
      tensors.where(sizes:isfinite(), sizes * precision.function_error + sizes:minimum(precision.underflow), 0)
  end
  node.lowest = node.numel > 0 and value:ge(0):all() and 0 or -math.huge
  return node
end

---@param size number positive and finite
---@return number the value of its lowest bit
local function lowest_bit(size)
  local bits = string.unpack("i8", string.pack("d", size))
  local fraction = bits & (1 << 52) - 1
  return fraction == 0 and size or size - string.unpack("d", string.pack("i8", bits & bits - 1))
end

---A number from Lua, which a kernel holds rounded to its own precision.
---@param number number
---@param more_radius? number
---@return opsh.Node
function nodes.constant(number, more_radius)
  local precision, size = nodes.state.precision, math.abs(number + 0.0)
  local node = nodes.waiting("load", {})
  node.p, node.q, node.constant = number, more_radius or 0, number
  if node.q > 0 then
    node.constant = nil
  elseif size == 0 or not (size < math.huge) then
    node.is_exact, node.quantum, node.magnitude = true, precision.largest, 0
  elseif size <= lowest_bit(size) * LARGEST_INTEGER then
    nodes.set_grid(node, lowest_bit(size), size)
  end
  if not node.is_exact then
    node.q = node.q + size * precision.arithmetic + math.min(size, precision.underflow)
  end
  node.lowest = number == number and number - node.q or -math.huge
  return node
end

return nodes
