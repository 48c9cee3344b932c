-- Arithmetic on integers and bools that rounding could change, such as quantized values near a tie. The tensor library
-- gives the values, exactly; only the radii are followed here.

local nodes = require "opsh.trace.node"
local operands = require "opsh.trace.operands"
local radius = require "opsh.core.radius"
local tensors = require "opsh.core.tensor"

local integers = {}

local NO_ROUNDING = {}

-- stylua: ignore
local RULES = {
  ["operator +"] = "add", ["operator -"] = "subtract", ["operator *"] = "multiply", negation = "negate", abs = "abs",
  maximum = "maximum", minimum = "minimum", where = "where", sign = "sign",
}
local CONJUNCTIONS = { ["operator *"] = true, ["operator &"] = true, minimum = true }
local DISJUNCTIONS = { ["operator +"] = true, ["operator |"] = true, maximum = true }

---@param rule string
---@param given table[] nodes
---@param shape integer[]
---@return opsh.Tensor?
local function radii_by(rule, given, shape)
  return (select(2, radius.evaluate({ rule = rule, shape = shape, table.unpack(given) }, NO_ROUNDING)))
end

---@param name string
---@param given opsh.Node[]
---@param value opsh.Tensor
---@return opsh.Tensor?
local function radii_of(name, given, value)
  local is_bool, shape = value:dtype() == "bool", value:shape()
  -- One false settles an `and`, as 0 does a product, and one true settles an `or`.
  if is_bool and DISJUNCTIONS[name] then
    for i, node in ipairs(given) do
      given[i] = { value = nodes.force(node).value:eq(0), radius = node.radius } --[[@as any]]
    end
  end
  local rule = is_bool and (CONJUNCTIONS[name] or DISJUNCTIONS[name]) and "multiply" or RULES[name]
  local radii = radii_by(rule or "add", { given[1], given[2] or given[1], given[3] }, shape)
  if radii and (is_bool or not rule) then
    return tensors.where(radii:gt(0), is_bool and 1.0 or math.huge, 0)
  end
  return radii
end

---@param object any
---@return any
local function plain(object)
  local node = operands.traced(object)
  return node and operands.plain(node) or object
end

---@param name string of an elementwise function
---@param real function
---@param ... any
---@return opsh.Node
function integers.elementwise(name, real, ...)
  local arguments, given = table.pack(...), {}
  for i = 1, arguments.n do
    given[i], arguments[i] = operands.node(arguments[i]), plain(arguments[i])
  end
  local value = real(table.unpack(arguments, 1, arguments.n))
  return nodes.computed({ dtype = value:dtype(), varies = true }, value, radii_of(name, given, value))
end

---@param name string of a reduction
---@param real function
---@param x opsh.Node
---@param ... any
---@return opsh.Node
function integers.reduce(name, real, x, ...)
  local value = real(operands.plain(x), ...)
  local radii = (name == "sum" or name == "cumsum") and real(x.radius, ...) or x.radius:max(...)
  if not tensors.is_tensor(value) then
    value, radii = tensors.full({}, value, type(value) == "boolean" and "bool" or "int64"), tensors.full({}, radii)
  end
  if name == "any" or name == "all" then
    -- An element that is sure to be true settles `any`, and one that is sure to be false `all`.
    radii = tensors.where((x.value:ne(0):eq(name == "any") & x.radius:eq(0)):any(...), 0.0, radii)
  end
  return nodes.computed({ dtype = value:dtype(), varies = true }, value, radii:ne(0):any() and radii or nil)
end

return integers
