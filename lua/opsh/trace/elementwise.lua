-- Elementwise steps of a trace. Their radii are computed in C (src/oracle/radii.h); here each step gets what can be
-- known without its elements: whether it is exact, how many terms it sums, and how low it can be.

local fields = require "opsh.fields"
local nodes = require "opsh.trace.node"
local tensors = require "opsh.core.tensor"

local elementwise = {}

---A longer chain is cut, to fit a program's registers.
local MOST_STEPS = 28
---A constant is amplified if its radius is this many times that of one rounding.
local AMPLIFIED = 8
---From here on log(1 + exp(x)) is x, in float64.
local SOFTPLUS_LINEAR = 40
---A kernel may take a constant of up to this size out of a sum. A wider limit would excuse underflow in half width.
local MOST_FACTORED = 128
local OTHER_SIDE = { less = "less_equal", less_equal = "less" }
local IS_PRODUCT = { multiply = true, divide = true, negate = true }

---@param a integer[]
---@param b integer[]
---@return integer[]
local function broadcast(a, b)
  if a == b then
    return a
  elseif #a < #b then
    a, b = b, a
  end
  local shape, offset = a, #a - #b
  for axis, size in ipairs(b) do
    local other = a[offset + axis]
    if size ~= other and size ~= 1 then
      assert(other == 1, "the shapes do not broadcast")
      shape = shape == a and table.move(a, 1, #a, 1, {}) or shape
      shape[offset + axis] = size
    end
  end
  return shape
end

---@param constant opsh.Node one that does not vary
local function note_amplified(constant)
  local state = nodes.state
  if not (state.amplifies_constants or constant.rule == "load") and nodes.uncertainty(constant) then
    local ordinary = nodes.reals(constant):abs() * (AMPLIFIED * state.precision.function_error)
    state.amplifies_constants = constant.radius:gt(ordinary):any()
  end
end

---A chain of products is cut last, since only one program can tell what another order of its factors would do.
---@param node opsh.Node
local function evaluate_factors(node)
  if not IS_PRODUCT[node.rule] or node.steps == 0 then
    nodes.force(node)
    return
  end
  node.steps = 1
  for _, operand in ipairs(node) do
    evaluate_factors(operand)
    node.steps = node.steps + operand.steps
  end
end

---@param node opsh.Node
---@param operand opsh.Node
local function wait_for(node, operand)
  if node.varies and not operand.varies then
    note_amplified(operand)
  end
  if operand.steps > MOST_STEPS then
    evaluate_factors(operand)
  end
  -- One that is broadcast would be computed again for each repeat.
  if operand.steps > 0 and (operand.steps > MOST_STEPS or operand.numel < node.numel) then
    nodes.force(operand)
  end
  node.steps = node.steps + operand.steps
end

---@param rule string
---@param a opsh.Node
---@param b? opsh.Node
---@param c? opsh.Node
---@return opsh.Node
local function step(rule, a, b, c)
  local shape = b and broadcast(a.shape, b.shape) or a.shape
  local node = nodes.waiting(rule, c and broadcast(shape, c.shape) or shape, a, b, c)
  for i = 1, #node do
    wait_for(node, node[i])
  end
  return node
end

---@param node opsh.Node
---@param lowest number
---@return opsh.Node node
local function at_least(node, lowest)
  node.lowest = lowest
  return node
end

---@param x opsh.Node
---@return opsh.Node x as a step that jumps sees it
local function for_jump(x)
  return x.is_exact and (x.radius or x.steps > 0) and step("certain", x) or x
end

---@param x opsh.Node
---@param relative number
---@param absolute number
---@return opsh.Node x with more radius
function elementwise.widen(x, relative, absolute)
  local wider = step("widen", x)
  wider.p, wider.q = relative, absolute
  return wider
end

---@param x opsh.Node
---@param sum opsh.Node
---@return number the terms that x brings to the sum; a kernel does not add into what it broadcasts
local function terms_in(x, sum)
  return x.numel == sum.numel and x.terms or 1
end

---@param sum opsh.Node
---@param x opsh.Node
---@param other opsh.Node
local function note_exponential(sum, x, other)
  local exponential = x.exponential
  if exponential and other.constant then
    exponential.node.absorbed = math.max(exponential.node.absorbed or 0, math.abs(other.constant / exponential.factor))
    sum.one_plus = sum.rule == "add" and other.constant == 1 and exponential.node == x and x or nil
  end
end

---A kernel may compute c x + k as c (x + k / c), and apply c later, as Adam's does with its bias correction.
---@param sum opsh.Node
---@param x opsh.Node
---@param other opsh.Node
local function note_factored(sum, x, other)
  local factor = x.scaled_by
  if factor and x.varies and not (other.varies or x.is_mean) then
    sum.cancelled = math.min(math.max(factor, 1 / factor), MOST_FACTORED)
  end
end

---Adding to a sum joins it: a kernel's accumulator may start at either side, which then meets every rounding of the
---other side's terms.
---@param rule "add"|"subtract"
---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
local function join(rule, a, b)
  local sum, precision = step(rule, a, b), nodes.state.precision
  local terms_a, terms_b = terms_in(a, sum), terms_in(b, sum)
  sum.p = precision.arithmetic + (terms_b - 1) * precision.sum_unit
  sum.q = precision.arithmetic + (terms_a - 1) * precision.sum_unit
  -- Both sides may hold the same terms, as in an iteration, and counting those twice would grow without limit.
  sum.terms = math.max(terms_a, terms_b) + math.min(terms_a, terms_b, nodes.state.longest_sum or 1)
  if a.is_exact and b.is_exact and nodes.has_grid(a) and nodes.has_grid(b) then
    nodes.set_grid(sum, math.min(a.quantum, b.quantum) --[[@as number]], a.magnitude + b.magnitude)
  end
  note_exponential(sum, a, b)
  note_exponential(sum, b, a)
  note_factored(sum, a, b)
  note_factored(sum, b, a)
  return sum
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function elementwise.add(a, b)
  local sum = join("add", a, b)
  if a.lowest >= 0 and b.lowest >= 0 then
    sum.lowest = math.max(a.lowest, b.lowest)
  end
  return sum
end

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function elementwise.subtract(a, b)
  local difference = join("subtract", a, b)
  difference.is_deviation = b.is_mean
  return b.maximum_of == a and step("cap", difference, b.cap) or difference
end

---@param x opsh.Node
---@return boolean
local function is_power_of_two(x)
  return x.constant ~= nil and x.quantum ~= nil and x.quantum == x.magnitude
end

---A factor scales the terms of a sum, if it is given or shared by many elements.
---@param product opsh.Node
---@param x opsh.Node
---@param factor opsh.Node
local function scale_terms(product, x, factor)
  if factor.is_exact or factor.numel < product.numel or not factor.varies then
    product.terms = math.max(product.terms, terms_in(x, product))
  end
  local size = factor.rule == "load" and math.abs(factor.p)
  if size and size > 0 and size < math.huge then
    product.scaled_by = (x.scaled_by or 1) * (product.rule == "multiply" and size or 1 / size)
  end
  if x.exponential and factor.constant and factor.constant ~= 0 and product.rule == "multiply" then
    product.exponential =
      { node = x.exponential.node, of = x.exponential.of, factor = x.exponential.factor * factor.constant }
  end
end

---@param a opsh.Node
---@param b opsh.Node
---@param masking? integer see RULE_MULTIPLY
---@return opsh.Node
function elementwise.multiply(a, b, masking)
  local product = step("multiply", a, b)
  product.p = masking
  scale_terms(product, a, b)
  scale_terms(product, b, a)
  product.q = a == b and a.is_deviation and -1 or product.terms
  if a == b or (a.lowest >= 0 and b.lowest >= 0) then
    product.lowest = 0
  end
  if a.is_exact and b.is_exact then
    product.is_exact = is_power_of_two(a) or is_power_of_two(b)
    if nodes.has_grid(a) and nodes.has_grid(b) and a.magnitude > 0 and b.magnitude > 0 then
      nodes.set_grid(product, a.quantum * b.quantum, a.magnitude * b.magnitude)
    end
  end
  return product
end

---@param x opsh.Node
---@return opsh.Node
function elementwise.negate(x)
  local negated = nodes.pick_from(step("negate", x), { x })
  negated.lowest = -math.huge
  return negated
end

---1 / (1 + exp(-x)) has forms that never overflow, and one by tanh. So it is a function in its own right.
---@param a opsh.Node
---@param exponential opsh.Node
---@return opsh.Node a / (1 + exponential)
local function over_one_plus(a, exponential)
  local exponent = exponential.exponential.of
  if a == exponential then
    return at_least(step("logistic", exponent), 0)
  end
  local logistic = at_least(step("logistic", elementwise.negate(exponent)), 0)
  return a.constant == 1 and logistic or elementwise.multiply(a, logistic)
end

---@param a opsh.Node
---@param b opsh.Node
---@param masking? integer see RULE_DIVIDE
---@return opsh.Node
function elementwise.divide(a, b, masking)
  if b.one_plus and not masking then
    return over_one_plus(a, b.one_plus)
  end
  local has_sure_sign = b.lowest >= 0 or b.input or b.constant
  local quotient = step("divide", a, b)
  quotient.p, quotient.q = masking or has_sure_sign and 0 or -1, b.lowest
  scale_terms(quotient, a, b)
  if a.lowest >= 0 and b.lowest >= 0 then
    quotient.lowest = 0
  end
  -- The quotient of a longer sum may be a running mean, which divides by every count on the way.
  if a.is_exact and is_power_of_two(b) and a.terms <= 2 then
    quotient.is_exact = true
    if nodes.has_grid(a) then
      nodes.set_grid(quotient, a.quantum / b.magnitude, a.magnitude / b.magnitude)
    end
  end
  return quotient
end

---log(1 + exp(x)) is a function in its own right too: that its exponential overflows excuses no kernel.
---@param softplus opsh.Node as written
---@param x opsh.Node
---@return opsh.Node
local function without_overflow(softplus, x)
  local is_linear = elementwise.jump("less", nodes.constant(SOFTPLUS_LINEAR), x)
  return is_linear.value:ne(0):any() and elementwise.where(is_linear, x, softplus) or softplus
end

---@param rule string
---@param x opsh.Node
---@return opsh.Node
function elementwise.apply(rule, x)
  local result = step(rule, x)
  result.q = x.lowest
  if rule == "exp" then
    result.lowest, result.exponential = 0, { node = result, of = x, factor = 1 }
  elseif rule == "sqrt" then
    result.lowest, result.scaled_by = math.sqrt(math.max(x.lowest, 0)) / 2, x.scaled_by and math.sqrt(x.scaled_by)
  elseif rule == "log1p" then
    result.lowest = x.lowest >= 0 and 0 or -math.huge
    note_exponential(result, x, nodes.constant(1))
  end
  local power = rule == "log" and x.one_plus or rule == "log1p" and x.exponential and x.exponential.node == x and x
  return power and without_overflow(result, power.exponential.of) or result
end

---@param x opsh.Node
---@param exponent integer positive
---@return opsh.Node
local function whole_power(x, exponent)
  if exponent == 1 then
    return x
  end
  local half = whole_power(x, exponent // 2)
  local square = elementwise.multiply(half, half)
  return exponent % 2 == 0 and square or elementwise.multiply(square, x)
end

local MOST_MULTIPLIED = 4

---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function elementwise.power(a, b)
  local size = b.constant and math.abs(b.constant)
  local whole = size and size >= 1 and size <= MOST_MULTIPLIED and math.tointeger(size)
  if not (whole or size == 0.5) then
    return at_least(step("power", a, for_jump(b)), a.lowest >= 0 and 0 or -math.huge)
  end
  local power = whole and whole_power(a, whole) or elementwise.apply("sqrt", a)
  return b.constant > 0 and power or elementwise.divide(nodes.constant(1), power)
end

---@param x opsh.Node
---@return opsh.Node
function elementwise.abs(x)
  local size = nodes.pick_from(step("abs", x), { x })
  size.lowest, size.terms = math.max(x.lowest, 0), 1
  return size
end

---@param rule "maximum"|"minimum"
---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function elementwise.extreme(rule, a, b)
  local extreme = nodes.pick_from(step(rule, a, b), { a, b })
  extreme.terms = 1
  if rule == "maximum" then
    extreme.lowest = math.max(a.lowest, b.lowest)
  end
  return extreme
end

---@param mask opsh.Node
---@param a opsh.Node
---@param b opsh.Node
---@return opsh.Node
function elementwise.where(mask, a, b)
  local chosen = nodes.pick_from(step("where", mask, a, b), { a, b })
  if nodes.uncertainty(mask) then
    chosen.is_exact, chosen.quantum = nil, nil
  end
  -- A maximum is often guarded against a wholly masked row.
  local guarded = a.constant and b or b.constant and a
  if guarded and guarded.numel == chosen.numel then
    chosen.maximum_of, chosen.cap = guarded.maximum_of, guarded.cap
  end
  return chosen
end

---@param x opsh.Node
---@return boolean whether a gradient may take either side where x is exactly at a kink
local function has_open_ties(x)
  return x.varies and nodes.state.is_gradient and not nodes.state.splits_ties or false
end

---A step that jumps is computed at once, since it is exact unless some element is near a jump. It has no slope.
---@param rule string
---@param a opsh.Node
---@param b? opsh.Node
---@param has_kink? boolean the result steers a gradient
---@return opsh.Node
function elementwise.jump(rule, a, b, has_kink)
  local state, is_open, site = nodes.state, has_kink and (has_open_ties(a) or b and has_open_ties(b)), nil
  if is_open and OTHER_SIDE[rule] then
    site, state.comparisons = (state.comparisons or 0) + 1, (state.comparisons or 0) + 1
    rule, is_open = state.flips and state.flips[site] and OTHER_SIDE[rule] or rule, not state.flips
  end
  local node = step(rule, for_jump(a), b and for_jump(b))
  node.p = is_open and 1 or 0
  nodes.force(node)
  nodes.release_operands(node)
  -- An exact value may be too large for a kernel's next step, but that makes no NaN of it.
  if rule == "isnan" and a.is_exact then
    node.radius = nil
  end
  if is_open and node.radius then
    state.has_kinks, state.tied = true, site and fields.merge(state.tied, { [site] = true }) or state.tied
  end
  node.is_exact = not node.radius
  node.is_unscanned = node.is_exact
  return node
end

---Rounds to a narrower floating dtype, as the reference asks. The slope passes through.
---@param x opsh.Node
---@param dtype string
---@return opsh.Node
function elementwise.round_to(x, dtype)
  local value, radii = nodes.reals(x), nodes.uncertainty(x)
  local rounded = tensors.rounded(value, dtype)
  nodes.state.overrides_slopes = nodes.state.overrides_slopes or x.varies
  if radii then
    local function move(sign)
      return (tensors.rounded(value + radii * sign, dtype):to "float64" - rounded):abs()
    end
    local reach = move(1):maximum(move(-1))
    radii = tensors.where(reach:isnan(), tensors.where(radii:eq(0), 0, math.huge), reach)
    radii = radii:ne(0):any() and radii or nil
  end
  local node = { x, dtype = dtype, is_exact = not radii, is_unscanned = not radii, adjoint = elementwise.identity }
  return nodes.computed(node, rounded, radii)
end

---@param x opsh.Node
---@return opsh.Node
function elementwise.identity(x)
  return x
end

return elementwise
