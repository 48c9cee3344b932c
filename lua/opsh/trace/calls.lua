-- Answers the calls of tensor functions that a reference makes while it is traced.
--
-- A call goes into the trace if it is given a traced value, or if it rounds. Any other runs as usual. A function that
-- is not listed here refuses a stand-in, which ends the trace: the reference is then an opaque one.

local elementwise = require "opsh.trace.elementwise"
local indexing = require "opsh.trace.indexing"
local integers = require "opsh.trace.integers"
local moves = require "opsh.trace.moves"
local nodes = require "opsh.trace.node"
local operands = require "opsh.trace.operands"
local order = require "opsh.trace.order"
local products = require "opsh.trace.products"
local softmax = require "opsh.trace.softmax"
local sums = require "opsh.trace.sums"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local node_of, present, convert = operands.node, operands.present, operands.convert

---@alias opsh.Handler fun(name: string, real: function, ...): ...

---@type table<string, opsh.Handler>
local HANDLERS = {}

---The functions that round a floating result, and so are traced on constants too.
---@type table<string, boolean>
local ROUNDS = {}

---@param dtype? string
---@return boolean
local function is_float(dtype)
  return dtype ~= nil and values.DTYPES[dtype].kind == "float"
end

-- Elementwise functions

---@param names string
---@param arity integer
---@param build? fun(name: string, a: opsh.Node, b: any): opsh.Node nil for those that take only integers
---@param rounds? boolean
local function define_elementwise(names, arity, build, rounds)
  local function handle(name, real, a, b)
    local arguments = { a, arity == 2 and b or nil }
    local dtype = operands.result_dtype(real, table.unpack(arguments, 1, arity))
    if not (is_float(dtype) and build) then
      return present(integers.elementwise(name, real, table.unpack(arguments, 1, arity)))
    end
    local first = node_of(a)
    return present(convert(build(name, first, arity == 2 and (b == a and first or node_of(b)) or nil), dtype))
  end
  for name in names:gmatch "[^,]+" do
    HANDLERS[name], ROUNDS[name] = handle, rounds
  end
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
local function floor_divide(a, b)
  return elementwise.jump("floor", elementwise.divide(a, b))
end

local ARITHMETIC = {
  ["operator +"] = elementwise.add,
  ["operator -"] = elementwise.subtract,
  ["operator *"] = elementwise.multiply,
  ["operator /"] = softmax.divide,
  ["operator ^"] = elementwise.power,
  ["operator //"] = floor_divide,
  ["operator %"] = function(a, b)
    return elementwise.subtract(a, elementwise.multiply(floor_divide(a, b), b))
  end,
}
for name, build in pairs(ARITHMETIC) do
  define_elementwise(name, 2, function(_, a, b)
    return build(a, b)
  end, true)
end
define_elementwise("sqrt,exp,expm1,log1p,tanh,erf,sin,cos", 1, elementwise.apply, true)
define_elementwise("log", 1, function(_, x)
  return softmax.log(x)
end, true)
define_elementwise("sign,floor,ceil,round,trunc", 1, elementwise.jump)
define_elementwise("maximum,minimum", 2, elementwise.extreme)
define_elementwise("abs,negation", 1, function(name, x)
  return name == "abs" and elementwise.abs(x) or elementwise.negate(x)
end)
define_elementwise("operator &,operator |,operator ~,operator <<,operator >>", 2)
define_elementwise("complement", 1)

local TESTS = {
  lt = { rule = "less", has_kink = true },
  le = { rule = "less_equal", has_kink = true },
  gt = { rule = "less", has_kink = true, is_swapped = true },
  ge = { rule = "less_equal", has_kink = true, is_swapped = true },
  eq = { rule = "equal" },
  ne = { rule = "not_equal" },
  isnan = { rule = "isnan" },
  isfinite = { rule = "isfinite" },
}
for name, test in pairs(TESTS) do
  HANDLERS[name] = function(_, _, a, b)
    a, b = node_of(a), b ~= nil and node_of(b) or nil
    local has_kink = test.has_kink and (nodes.is_float(a) and a.varies or b and nodes.is_float(b) and b.varies)
    local truth = elementwise.jump(test.rule, test.is_swapped and b or a, test.is_swapped and a or b, has_kink)
    truth.dtype = "bool"
    return present(truth)
  end
end

function HANDLERS.clamp(_, _, x, low, high)
  assert(low or high, "there is no bound")
  x = low and HANDLERS.maximum("maximum", x.maximum, x, low) or x
  return high and HANDLERS.minimum("minimum", x.minimum, x, high) or x
end

function HANDLERS.where(name, real, mask, a, b)
  local dtype = operands.result_dtype(real, true, a, b)
  if not is_float(dtype) then
    return present(integers.elementwise(name, real, mask, a, b))
  end
  return present(convert(elementwise.where(convert(node_of(mask), "bool"), node_of(a), node_of(b)), dtype))
end

-- Reductions and products

-- stylua: ignore
local REDUCTIONS = {
  sum = sums.sum, mean = sums.mean, cumsum = sums.cumsum, max = order.max, min = order.min, argmax = order.argmax,
  argmin = order.argmin, any = false, all = false,
}
for name, reduce in pairs(REDUCTIONS) do
  HANDLERS[name] = function(_, real, x, axes, keep)
    local node = node_of(x)
    local result
    if not reduce then
      result = integers.reduce(name, real, convert(node, "bool"), axes, keep)
    elseif name:find "^arg" or name == "mean" and not nodes.is_float(node) then
      result = reduce(node, axes, keep)
    elseif nodes.is_float(node) then
      result = convert(reduce(node, axes, keep), node.dtype)
    else
      result = integers.reduce(name, real, node, axes, keep)
    end
    return (axes == nil and not keep and name ~= "cumsum") and operands.present_number(result) or present(result)
  end
end

function HANDLERS.sort(_, _, x, ...)
  local sorted, positions = order.sort(node_of(x), ...)
  return present(sorted), present(positions)
end

---@param ... any tensors
---@return string
local function promoted(...)
  local dtype
  for _, object in ipairs { ... } do
    local other = operands.dtype(object) or "float64"
    dtype = (dtype or other) == other and other
      or tensors.concat({ tensors.zeros(0, dtype), tensors.zeros(0, other) }):dtype()
  end
  return dtype
end

function HANDLERS.matmul(_, _, a, b)
  return present(convert(products.matmul(node_of(a), node_of(b)), promoted(a, b)))
end

for name, method in pairs { index_add = "take", scatter_add = "gather" } do
  HANDLERS[name] = function(_, _, x, axis, index, source)
    local start = node_of(x)
    local added = indexing.scatter(method, start.shape, axis, operands.index(index), node_of(source))
    return present(convert(elementwise.add(start, added), promoted(x, source)))
  end
end

function HANDLERS.fold(_, _, x, ...)
  return present(convert(indexing.fold(node_of(x), ...), promoted(x)))
end

for name in ("sum mean cumsum matmul index_add scatter_add fold"):gmatch "%S+" do
  ROUNDS[name] = true
end

-- Moves and conversions

-- stylua: ignore
local MOVES = {
  reshape = moves.reshape, transpose = moves.transpose, permute = moves.permute, slice = moves.slice, flip = moves.flip,
  detach = moves.detach, broadcast_to = sums.broadcast_to, unfold = indexing.unfold, to = convert,
  copy = elementwise.identity, with_lengths = elementwise.identity, with_offsets = elementwise.identity,
}
for name, move in pairs(MOVES) do
  HANDLERS[name] = function(_, _, x, ...)
    return present(move(node_of(x), ...))
  end
end

for _, method in ipairs { "take", "gather" } do
  HANDLERS[method] = function(_, _, x, axis, index)
    return present(indexing.pick(method, node_of(x), axis, operands.index(index)))
  end
end

function HANDLERS.pad(_, _, x, before, after, filling)
  local node = node_of(x)
  return present(convert(moves.pad(node, before, after, filling and node_of(filling)), node.dtype))
end

function HANDLERS.concat(_, _, list, axis)
  local parts = {}
  for i, part in ipairs(list) do
    parts[i] = node_of(part)
  end
  return present(convert(moves.concat(parts, axis or 0), promoted(table.unpack(list))))
end

function HANDLERS.tensor(_, _, _, x, dtype)
  local node = node_of(x)
  return present(convert(node, dtype or node.dtype))
end

function HANDLERS.full(_, _, shape, number, dtype)
  return present(convert(sums.broadcast_to(node_of(number), shape), dtype or "float64"))
end

function HANDLERS.rounded(_, _, x, dtype)
  return present(convert(node_of(x), dtype))
end

function HANDLERS.view(_, real, x, dtype)
  local node = node_of(x)
  assert(not nodes.uncertainty(node), "rounding could change these bits")
  nodes.state.has_lost_slopes = nodes.state.has_lost_slopes or node.varies
  return real(operands.plain(node):copy(), dtype)
end

-- Reading and writing

local PROPERTIES = {
  shape = function(node)
    return table.move(node.shape, 1, #node.shape, 1, {})
  end,
  size = function(node, axis)
    return node.shape[moves.axis(node, axis) + 1]
  end,
  rank = function(node)
    return #node.shape
  end,
  numel = function(node)
    return node.numel
  end,
  dtype = function(node)
    return node.dtype
  end,
}
for name, read in pairs(PROPERTIES) do
  HANDLERS[name] = function(_, _, x, axis)
    return read(node_of(x), axis)
  end
end

function HANDLERS.is_tensor()
  return true
end

function HANDLERS.lengths(_, real, x)
  return real(assert(node_of(x).input, "a trace does not follow a LoD"))
end
HANDLERS.offsets = HANDLERS.lengths

---Constants may be read. Of what varies, only a lone number stays in the trace.
function HANDLERS.get(name, real, x, ...)
  local node = node_of(x)
  if node.varies and name == "get" and node.numel == 1 then
    return operands.present_number(node)
  end
  assert(not node.varies, "elements are read")
  return real(operands.plain(node), ...)
end
HANDLERS.totable = HANDLERS.get

---Views of the target keep its old elements, unlike plain tensors.
function HANDLERS.assign(_, _, target, source)
  local old = operands.traced(target)
  local shape, dtype = old and old.shape or target:shape(), operands.dtype(target)
  nodes.state.assigned[target] = convert(sums.broadcast_to(node_of(source), shape), assert(dtype))
  nodes.state.needs_check = true
  return target
end

function HANDLERS.set(name, real, target, ...)
  assert(node_of(target).numel == 1, "elements are written")
  HANDLERS.assign(name, real, target, (select(select("#", ...), ...)))
end

---@param name string
---@param ... any
---@return boolean
local function has_traced(name, ...)
  for _, argument in pairs(name == "concat" and type(...) == "table" and ... or { ... }) do
    if operands.traced(argument) then
      return true
    end
  end
  return false
end

---@param name string
---@param real function
---@param ... any
---@return any ...
return function(name, real, ...)
  local handler = HANDLERS[name]
  if has_traced(name, ...) then
    return assert(handler, "a traced value leaves the trace")(name, real, ...)
  elseif not ROUNDS[name] then
    return real(...)
  end
  local result = real(...)
  nodes.charge(tensors.is_tensor(result) and result:numel() or 0)
  return math.type(result) ~= "float" and not is_float(operands.dtype(result)) and result or handler(name, real, ...)
end
