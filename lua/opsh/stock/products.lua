-- Matrix products.

local common = require "opsh.stock.common"
local matrices = require "opsh.stock.matrices"

local products = {}

local SPECIAL = { special = true }

---A stack of matrices times one matrix is a single product, and so is its gradient.
---@param a opsh.Tensor
---@param b opsh.Tensor
---@return opsh.Tensor
local function multiply(a, b)
  if a:rank() <= 2 or b:rank() ~= 2 then
    return a:matmul(b)
  end
  local shape, rows = a:shape(), 1
  for axis = 1, #shape - 1 do
    rows = rows * shape[axis]
  end
  return a:reshape({ rows, shape[#shape] }):matmul(b):reshape(common.resized(shape, #shape, b:size(1)))
end

products.matmul = {
  help = "The matrix product. Leading axes broadcast, and a vector counts as a row of A or a column of B.",
  inputs = { { "A", help = "[..., M, K] or [K]" }, { "B", help = "[..., K, N] or [K]" } },
  outputs = { "Out" },
  dtypes = common.FLOATS,
  infer = matrices.product_shape,
  reference = function(t)
    return multiply(t.A, t.B)
  end,
  grad = common.GRAD,
  generate = function(g)
    local a, b = matrices.draw_shapes(g)
    return { A = g:tensor(a, SPECIAL), B = g:tensor(b, SPECIAL) }
  end,
  models = matrices.MODELS,
}

---@param shapes opsh.Shapes
---@param attrs opsh.Attrs
---@return integer[]
local function gemm_shape(shapes, attrs)
  local a, b = shapes.A, shapes.B
  if #a ~= 2 or #b ~= 2 then
    common.refuse("A and B must be matrices, got shapes %s and %s", a, b)
  end
  local shape = matrices.product_shape {
    A = attrs.trans_a and { a[2], a[1] } or a,
    B = attrs.trans_b and { b[2], b[1] } or b,
  }
  if not common.broadcasts_to(shapes.C, shape) then
    common.refuse("C must broadcast to the product's shape %s, got %s", shape, shapes.C)
  end
  return shape
end

products.gemm = {
  help = "alpha A B + beta C, as in BLAS. C is not read if beta is 0.",
  inputs = {
    { "A", help = "[M, K], or [K, M] with trans_a" },
    { "B", help = "[K, N], or [N, K] with trans_b" },
    { "C", help = "[M, N]; a shape that broadcasts to it is swept if the kernel's `shapes` say so" },
  },
  outputs = { "Out" },
  attrs = {
    alpha = { type = "float", default = 1, choices = { 1, 0.7, -1, 0 } },
    beta = { type = "float", default = 1, choices = { 0, 1, -1.3 } },
    trans_a = { type = "bool", default = false, choices = { false, true } },
    trans_b = { type = "bool", default = false, choices = { false, true } },
  },
  dtypes = common.FLOATS,
  shapes = { Out = { "M", "N" } },
  infer = gemm_shape,
  reference = function(t, attrs)
    local product = (attrs.trans_a and t.A:transpose() or t.A):matmul(attrs.trans_b and t.B:transpose() or t.B)
    return attrs.beta == 0 and product * attrs.alpha or product * attrs.alpha + t.C * attrs.beta
  end,
  grad = common.GRAD,
  generate = function(g)
    local m, n, k = g:size { name = "M" }, g:size { name = "N" }, g:size { name = "K" }
    local alpha = g:attr("alpha", { 1, 1, 0.7, 0.7, -1, 0 })
    local attrs = { alpha = alpha, trans_a = g:attr "trans_a", trans_b = g:attr "trans_b" }
    -- At alpha = 0, BLAS may leave A and B unread.
    local factor = alpha ~= 0 and SPECIAL or nil
    return {
      A = g:tensor(attrs.trans_a and { k, m } or { m, k }, factor),
      B = g:tensor(attrs.trans_b and { n, k } or { k, n }, factor),
      C = g:tensor(g:is_listed "C" and g:broadcast("C", { m, n }) or { m, n }, SPECIAL),
    },
      attrs
  end,
  models = {
    { M = 128, N = 768, K = 768, alpha = 1 },
    { M = 1, N = 1000, K = 2048, alpha = 1 },
    { M = 64, N = 3136, K = 576, alpha = 1 },
  },
}

products.linear = {
  help = "X times the transpose of Weight, plus Bias.",
  inputs = { "X", "Weight", { "Bias", optional = true } },
  outputs = { "Out" },
  dtypes = common.FLOATS,
  shapes = { X = { "...", "K" }, Weight = { "N", "K" }, Bias = { "N" }, Out = { "...", "N" } },
  values = { X = SPECIAL, Weight = SPECIAL, Bias = SPECIAL },
  reference = function(t)
    local product = multiply(t.X, t.Weight:transpose())
    return t.Bias and product + t.Bias or product
  end,
  grad = common.GRAD,
  models = {
    { ["..."] = { 128 }, N = 768, K = 768 }, -- BERT
    { ["..."] = { 8 }, N = 1000, K = 2048 }, -- ResNet's classifier
    { ["..."] = { 1 }, N = 1024, K = 4096 }, -- Llama's keys, for one token
    { ["..."] = { 4 }, N = 256, K = 11008 }, -- and a shard of its down projection
  },
}

return products
