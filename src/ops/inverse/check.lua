-- The error bounds and the sweeps of inverse and inverse_grad.

local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

---Past this order the error bound is too wide to tell much, and the examples take over.
local LARGEST_DRAWN_ORDER = 160

---@param sizes opsh.Tensor not negative
---@param axis integer the one summed over
---@return opsh.Tensor
local function largest_sum(sizes, axis)
  return sizes:sum(axis, true):max(-3 - axis, true)
end

---Elimination inverts A + E, with E small beside A, which moves B[i][j] by row i of B times E times column j.
---@param a opsh.Tensor absolute values, scaled
---@param b opsh.Tensor the absolute values of its inverse
---@return opsh.Tensor
local function sensitivity(a, b)
  local squares = b * b
  return (largest_sum(a, -1) * largest_sum(a, -2) * squares:sum(-1, true)):sqrt() * squares:sum(-2, true):sqrt()
end

---The classical bound is on the norm of the error, and for a large or badly scaled matrix it exceeds every
---element. So each element is also held to its own sensitivity. Pivoting by rows is blind to the scale of the
---columns, and the other way round; a kernel may do either.
---@param call opsh.Call
---@param expected opsh.Values
---@return table<string, opsh.Tolerance>
local function inverse_bound(call, expected)
  if expected.Output:numel() == 0 then
    return {}
  end
  local info, n = values.DTYPES[call.dtype], expected.Output:size(-1)
  local a, b = call.inputs.Input:to("float64"):abs(), expected.Output:to("float64"):abs()
  local norm_b = largest_sum(b, -1)
  local normwise = largest_sum(a, -1) * norm_b * (2 * (n + 1) * info.unit) * norm_b
  local rows, columns = a:max(-1, true), a:max(-2, true)
  local by_columns = sensitivity(a / columns, b * columns:transpose()) / columns:transpose()
  local by_rows = sensitivity(a / rows, b * rows:transpose()) / rows:transpose()
  local own = by_rows:maximum(by_columns) * (8 * math.min(n + 1, 2 * math.sqrt(n) + 1) * info.unit)
  return { Output = { bound = own:minimum(normwise), atol = 2 * n * info.unit * info.tiny } }
end

---@param call opsh.Call
---@return table<string, opsh.Tolerance>
local function gradient_bound(call)
  local info, b = values.DTYPES[call.dtype], call.inputs.Output:to("float64"):abs():transpose()
  local n, product = b:size(-1), b:matmul(call.inputs.dOutput:to("float64"):abs()):matmul(b)
  -- An underflow in the first product is multiplied by the second.
  local underflow = b:numel() > 0 and 2 * n * info.unit * info.tiny * (1 + n * b:max()) or 0
  return { dInput = { bound = product * ((2 * n + 2) * info.unit) + underflow } }
end

---@param call opsh.Call
---@return boolean
local function has_no_zero_line(call)
  local nonzero = call.inputs.Input:ne(0)
  return nonzero:any(-1):all() and nonzero:any(-2):all()
end

---Each shape as { leading sizes, n }, with the options of its example.
---@param visit fun(leading: integer[], n: integer, options: opsh.ExampleOptions)
---@param largest_order integer
local function each_shape(visit, largest_order)
  local edges = require "opsh.search.edges"
  for i, n in ipairs(edges.between(0, 130)) do
    visit(n > 66 and {} or { ({ 2, 3, 1 })[i % 3 + 1] }, n, { size = n, has_gradient = n <= 5, is_long = n > 66 })
  end
  for _, n in ipairs { 193, 256, 259, 515 } do
    if n <= largest_order then
      visit({}, n, { size = n, is_long = true })
    end
  end
  for i, batch in ipairs(edges.SIZES) do
    visit({ batch }, batch > 300 and i % 3 + 2 or i % 8 + 1, { size = batch, is_long = batch > 300 })
  end
  for _, n in ipairs { 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 32 } do
    visit({}, n, { size = n })
    visit({ 0 }, n, { size = n, style = 1 })
    visit({ 35 }, n, { size = 35, style = 1 })
  end
  for _, leading in ipairs { { 2, 3 }, { 3, 0 }, { 2, 1, 3 }, { 2, 2, 2, 2 }, { 1, 2, 1, 3, 1, 2, 1 } } do
    visit(leading, 3, { size = 3, has_gradient = #leading == 2 })
  end
  visit({ 2 }, 67, { size = 67, is_long = true })
  visit({ 3 }, 131, { size = 131, is_long = true })
  visit({ edges.LONG[2] }, 2, { size = edges.LONG[2], is_long = true })
end

---@param g opsh.Draw
---@param structure opsh.MatrixMaker
---@param leading integer[]
---@param n integer
---@return opsh.Tensor
local function batch_of(g, structure, leading, n)
  local batch, shape = 1, table.move(leading, 1, #leading, 1, {})
  for _, size in ipairs(leading) do
    batch = batch * size
  end
  table.move({ n, n }, 1, 2, #shape + 1, shape)
  return batch * n == 0 and tensors.zeros(shape, g.dtype)
    or structure(g.random, batch, n, g.dtype):reshape(shape):to(g.dtype)
end

---@param add opsh.AddExample
local function add_singular(add)
  local matrices = require "opsh.ops.inverse.matrices"
  for _, shape in ipairs { { 1, 1 }, { 1, 2 }, { 3, 2 }, { 3, 3 }, { 19, 4 }, { 35, 8 }, { 2, 17 }, { 2, 66 } } do
    local batch, n = shape[1], shape[2]
    for variant = 0, 5 do
      add(function(g)
        local member, line = ({ 0, batch - 1, batch // 2 })[variant % 3 + 1], ({ n - 1, n // 2, 0 })[variant // 2 + 1]
        local lines = tensors.arange(n):eq(line):reshape(variant % 2 == 0 and { n, 1 } or { 1, n })
        local is_zero = tensors.arange(batch):eq(member):reshape({ batch, 1, 1 }):minimum(lines)
        return { Input = tensors.where(is_zero, 0, batch_of(g, matrices.shuffled, { batch }, n)) }
      end, { size = math.max(batch, n), style = 1 })
    end
  end
end

---@param add opsh.AddExample
local function inverse_examples(add)
  local matrices = require "opsh.ops.inverse.matrices"
  each_shape(function(leading, n, options)
    add(function(g)
      local structures = options.has_gradient and { matrices.sharp } or { matrices.sharp, matrices.gaussian }
      local input = batch_of(g, g.style == 1 and matrices.shuffled or g:choose(structures), leading, n)
      return { Input = #leading == 2 and g:with_sequences(input) or input }
    end, options)
  end, 515)
  for i, structure in ipairs(matrices.STRUCTURES) do
    for _, shape in ipairs {
      { 1, 1 },
      { 2, 2 },
      { 2, 3 },
      { 19, 4 },
      { 2, 7 },
      { 1, 18 },
      i <= 9 and { 1, 70 } or { 1, 35 },
    } do
      add(function(g)
        return { Input = batch_of(g, structure, { shape[1] }, shape[2]) }
      end, { size = math.max(shape[1], shape[2]), style = 1 })
    end
  end
  for _, n in ipairs { 133, 261 } do
    add(function(g)
      return { Input = batch_of(g, matrices.sharp, {}, n) }
    end, { size = n, is_long = true })
  end
  add_singular(add)
end

---@param add opsh.AddExample
local function gradient_examples(add)
  each_shape(function(leading, n, options)
    add(function(g)
      local shape = table.move({ n, n }, 1, 2, #leading + 1, table.move(leading, 1, #leading, 1, {}))
      -- Three factors must multiply without overflow.
      local range = g.style > 1 and { min = -1e6, max = 1e6 } or nil
      return { Output = g:tensor(shape, range), dOutput = g:tensor(shape, range) }
    end, { size = options.size, is_long = options.is_long, style = options.style })
  end, 259)
end

---@param g opsh.Draw
---@return opsh.Values
local function generate(g)
  local leading = g:rank("Input", 2, 3) > 2 and { g:size { name = "Batch" } } or {}
  local n = g:size { name = "N", max = LARGEST_DRAWN_ORDER }
  local function well_conditioned()
    return batch_of(g, require("opsh.ops.inverse.matrices").shuffled, leading, n)
  end
  return { Input = g:tensor(table.move({ n, n }, 1, 2, #leading + 1, { leading[1] }), { map = well_conditioned }) }
end

---@type table<string, opsh.Rules>
return {
  inverse = { bound = inverse_bound, may_accept = has_no_zero_line, generate = generate, examples = inverse_examples },
  inverse_grad = { bound = gradient_bound, examples = gradient_examples },
}
