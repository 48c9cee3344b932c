-- inverse and its gradient. Expected values come from algebra: adjugates, closed forms and exact integer products.

local FLOATS = { "float32", "float64" }
local nan, inf = 0 / 0, math.huge

-- The n x n matrix of entry(i, j), counting from 1.
local function matrix(n, entry)
  local rows = {}
  for i = 1, n do
    rows[i] = {}
    for j = 1, n do
      rows[i][j] = entry(i, j)
    end
  end
  return tensor(rows)
end

local function binomial(n, k)
  local value = 1
  for i = 1, k do
    value = value * (n - k + i) // i
  end
  return value
end

local function hilbert(n)
  return matrix(n, function(i, j)
    return 1 / (i + j - 1)
  end)
end

local function hilbert_inverse(n)
  return matrix(n, function(i, j)
    local size = (i + j - 1) * binomial(n + i - 1, n - j) * binomial(n + j - 1, n - i) * binomial(i + j - 2, i - 1) ^ 2
    return (i + j) % 2 == 0 and size or -size
  end)
end

-- P + u v^T, where P reverses the rows and so demands pivoting, and its inverse by the Sherman-Morrison formula.
-- The entries are multiples of 1/1024, exact in either dtype. Member k of the batch is scaled by k.
local function dense_batch(count, n, dtype)
  local index = arange(n)
  local reversal = (1 - (index:reshape { n, 1 } + index - (n - 1)):abs()):clamp(0, 1)
  local u, v = (index:reshape { n, 1 } + 1) / 32, (n - index:reshape { 1, n }) / 32
  local pu, vp = reversal:matmul(u), v:matmul(reversal)
  local scales = arange(count):reshape { count, 1, 1 } + 1
  local inverse = reversal - pu * vp / (1 + v:matmul(pu))
  return ((reversal + u * v) * scales):to(dtype), (inverse / scales):to(dtype)
end

local function regular(shape, dtype)
  local n = shape[#shape]
  return randn(shape, dtype) + eye(n, dtype) * (n + 2)
end

local function refused(name, input, message)
  raises(name) { inputs = { Input = input }, kind = "InvalidArgument", message = message }
end

spec "inverse"

forward "2x2 by hand" {
  inputs = { Input = tensor { { 4, 7 }, { 2, 6 } } },
  expect = { Output = { { 0.6, -0.7 }, { -0.2, 0.4 } } },
}
forward "1x1 is the reciprocal" {
  inputs = { Input = tensor { { { 4 } }, { { -0.5 } } } },
  expect = { Output = { { { 0.25 } }, { { -2 } } } },
}
forward "two batch axes" {
  inputs = { Input = tensor { { { { 2, 1 }, { 1, 1 } } }, { { { 1, 2 }, { 3, 4 } } } } },
  expect = { Output = { { { { 1, -1 }, { -1, 2 } } }, { { { -2, 1 }, { 1.5, -0.5 } } } } },
}
forward "shares the LoD" {
  inputs = { Input = tensor({ { { 2 } }, { { 4 } }, { { 8 } } }):with_lengths { { 1, 0, 2 } } },
  expect = { Output = tensor({ { { 0.5 } }, { { 0.25 } }, { { 0.125 } } }):with_lengths { { 1, 0, 2 } } },
}
forward "an empty batch" { inputs = { Input = zeros { 0, 3, 3 } }, expect = { Output = zeros { 0, 3, 3 } } }
forward "empty matrices" { inputs = { Input = zeros { 2, 0, 0 } }, expect = { Output = zeros { 2, 0, 0 } } }
forward "Hilbert of order 10" { inputs = { Input = hilbert(10) }, expect = { Output = hilbert_inverse(10) } }
forward "entries whose elimination would overflow" {
  inputs = { Input = tensor { { 1, 1 }, { -1, 1 } } * 2 ^ 1023 },
  expect = { Output = tensor { { 1, -1 }, { 1, 1 } } * 2 ^ -1024 },
  tolerance = { rtol = 0, atol = 0 },
}
forward "columns so far apart that a multiplier would underflow" {
  inputs = { Input = tensor { { 2 ^ 600, 2 ^ -600 }, { 2 ^ 600, -2 ^ -600 } } },
  expect = { Output = { { 2 ^ -601, 2 ^ -601 }, { 2 ^ 599, -2 ^ 599 } } },
  tolerance = { rtol = 0, atol = 0 },
}

for _, dtype in ipairs(FLOATS) do
  local function of(values)
    return tensor(values, dtype)
  end
  local eps, tiny = 2 ^ -52, 2 ^ -1030
  if dtype == "float32" then
    eps, tiny = 2 ^ -23, 2 ^ -130
  end

  forward("3x3 with integer inverse, " .. dtype) {
    inputs = { Input = of { { 1, 2, 3 }, { 0, 1, 4 }, { 5, 6, 0 } } },
    expect = { Output = { { -24, 18, 5 }, { 20, -15, -4 }, { -5, 4, 1 } } },
  }
  forward("a zero leading pivot, " .. dtype) {
    inputs = { Input = of { { 0, 2, 0 }, { 0, 0, -4 }, { 5, 0, 0 } } },
    expect = { Output = { { 0, 0, 0.2 }, { 0.5, 0, 0 }, { 0, -0.25, 0 } } },
  }
  forward("a tiny leading pivot, " .. dtype) {
    inputs = { Input = of { { 1e-20, 1 }, { 1, 1 } } },
    expect = { Output = { { -1, 1 }, { 1, -1e-20 } } },
  }
  forward("bad scaling is not singularity, " .. dtype) {
    inputs = { Input = of { { 1, 0 }, { 0, 1e-20 } } },
    expect = { Output = { { 1, 0 }, { 0, 1e20 } } },
    tolerance = { rtol = 2 * eps, atol = 0 },
  }
  -- For { { 1, 1 }, { 1, 1 + d } } the sum of |A[i][j]| |B[j][i]| is 4 / d + 2.
  forward("just short of singular, " .. dtype) {
    inputs = { Input = of { { 1, 1 }, { 1, 1 + 8 * eps } } },
    expect = { Output = of { { 1 + 8 * eps, -1 }, { -1, 1 } } / (8 * eps) },
    tolerance = { rtol = 16 * eps, atol = 0 },
  }
  for _, size in ipairs { { 19, 4 }, { 9, 13 }, { 2, 33 }, { 1, 100 } } do
    local input, output = dense_batch(size[1], size[2], dtype)
    forward(("%d dense of order %d, %s"):format(size[1], size[2], dtype)) {
      inputs = { Input = input },
      expect = { Output = output },
    }
  end

  gradient("a batch, " .. dtype) { inputs = { Input = regular({ 3, 4, 4 }, dtype) } }
  gradient("order 9, " .. dtype) { inputs = { Input = regular({ 9, 9 }, dtype) } }
  golden("8x8, " .. dtype) { inputs = { Input = regular({ 8, 8 }, dtype) } }

  local fine, singular = { { 2, 1 }, { 1, 1 } }, { { 2, 4 }, { 1, 2 } }
  for _, case in ipairs {
    { "a singular member of a batch", { fine, singular }, "batch index 1 of Input is singular" },
    { "singularity that rounding hides", { { 3, 1, 4 }, { 7, 2, 5 }, { 10, 3, 9 } }, "singular to working precision" },
    { "just singular", { { 1, 1 }, { 1, 1 + 4 * eps } }, "singular to working precision" },
    { "a zero row", { { 1, 2 }, { 0, 0 } }, "batch index 0 of Input is singular" },
    { "a zero column", { { 0, 2 }, { 0, 3 } }, "batch index 0 of Input is singular" },
    { "NaN", { fine, fine, { { 1, 0 }, { nan, 1 } } }, "batch index 2 of Input holds NaN or infinity" },
    { "infinity", { fine, { { -inf, 0 }, { 0, 1 } } }, "batch index 1 of Input holds NaN or infinity" },
    { "overflow", { fine, { { 1, 0 }, { 0, tiny } } }, "batch index 1 of Input has an inverse that overflows" },
    { "the lowest of several faults", { fine, singular, { { nan, 0 }, { 0, 1 } }, singular }, "batch index 1 " },
    { "an index over two batch axes", { { fine, fine }, { singular, fine } }, "batch index 2 " },
  } do
    refused(case[1] .. ", " .. dtype, of(case[2]), case[3])
  end
end

refused("Hilbert of order 14", hilbert(14), "singular to working precision")
refused("Hilbert of order 10 in float32", hilbert(10):to "float32", "singular to working precision")
refused("a scalar", zeros {}, "the rank of Input must be at least 2, got shape []")
refused("a vector", ones { 3 }, "the rank of Input must be at least 2, got shape [3]")
refused("not square", zeros { 2, 3 }, "the last two dimensions of Input must be equal, got shape [2, 3]")
refused("empty but not square", zeros { 4, 0 }, "must be equal, got shape [4, 0]")
raises "no input" { inputs = {}, kind = "NotFound", message = "Input" }
for _, dtype in ipairs { "int64", "float16" } do
  raises(dtype) { inputs = { Input = eye(2, dtype) }, kind = "Unimplemented", message = dtype }
end

infers "unknown batch" { shapes = { Input = { -1, 4, 4 } }, expect = { Output = { -1, 4, 4 } } }
infers "an unknown order waits for the data" { shapes = { Input = { 2, -1, 3 } }, expect = { Output = { 2, -1, 3 } } }
raises "not square, without data" {
  shapes = { Input = { -1, 2, 3 } },
  kind = "InvalidArgument",
  message = "[-1, 2, 3]",
}
raises "a vector, without data" { shapes = { Input = { -1 } }, kind = "InvalidArgument", message = "at least 2" }

test "a matrix times its inverse is the identity"(function()
  local a = regular({ 5, 24, 24 }, "float64")
  assert(allclose(a:matmul(ops.inverse(a)), eye(24) + zeros { 5, 1, 1 }, { rtol = 0, atol = 1e-14 }))
end)

spec "inverse_grad"

for _, dtype in ipairs(FLOATS) do
  -- B^T G = { { 1, 6 }, { 2, 8 } }, and that times B^T is { { 13, 27 }, { 18, 38 } }.
  forward("2x2 by hand, " .. dtype) {
    inputs = { Output = tensor({ { 1, 2 }, { 3, 4 } }, dtype), dOutput = tensor({ { 1, 0 }, { 0, 2 } }, dtype) },
    expect = { dInput = { { -13, -27 }, { -18, -38 } } },
  }
  -- With dOutput = x y^T the gradient is -(B^T x) (B y)^T, and these integers keep that exact.
  for _, size in ipairs { { 19, 3 }, { 17, 7 }, { 3, 18 }, { 1, 70 } } do
    local count, n = size[1], size[2]
    local b = randint(-4, 5, { count, n, n }):to(dtype)
    local x, y = randint(-4, 5, { count, n, 1 }):to(dtype), randint(-4, 5, { count, 1, n }):to(dtype)
    forward(("%d of order %d against a rank-one dOutput, %s"):format(count, n, dtype)) {
      inputs = { Output = b, dOutput = x * y },
      expect = { dInput = -(b * x):sum(1):reshape { count, n, 1 } * (b * y):sum(2):reshape { count, 1, n } },
      tolerance = { rtol = 0, atol = 0 },
    }
  end
  golden("two 5x5, " .. dtype) { inputs = { Output = randn({ 2, 5, 5 }, dtype), dOutput = randn({ 2, 5, 5 }, dtype) } }
end

forward "1x1 is the derivative of 1 / x" {
  inputs = { Output = tensor { { 0.25 } }, dOutput = tensor { { 3 } } },
  expect = { dInput = { { -3 / 16 } } },
}
forward "an empty batch" {
  inputs = { Output = zeros { 0, 2, 2 }, dOutput = zeros { 0, 2, 2 } },
  expect = { dInput = zeros { 0, 2, 2 } },
}

for _, case in ipairs {
  { "different shapes", { 2, 3, 3 }, { 3, 3 }, "must have the same shape, got [2, 3, 3] and [3, 3]" },
  { "not square", { 2, 3 }, { 2, 3 }, "the last two dimensions of Output must be equal, got shape [2, 3]" },
  { "a vector", { 3 }, { 3 }, "the rank of Output must be at least 2, got shape [3]" },
} do
  raises(case[1]) {
    inputs = { Output = ones(case[2]), dOutput = ones(case[3]) },
    kind = "InvalidArgument",
    message = case[4],
  }
end
raises "mixed dtypes" {
  inputs = { Output = eye(2), dOutput = eye(2, "float32") },
  kind = "InvalidArgument",
  message = "float64 and float32",
}
raises "no dOutput" { inputs = { Output = eye(2) }, kind = "NotFound", message = "dOutput" }
raises "int32" {
  inputs = { Output = eye(2, "int32"), dOutput = eye(2, "int32") },
  kind = "Unimplemented",
  message = "int32",
}

infers "each shape fills the other's gaps" {
  shapes = { Output = { -1, 4, -1 }, dOutput = { 7, -1, 4 } },
  expect = { dInput = { 7, 4, 4 } },
}
raises "not square once the gaps are filled" {
  shapes = { Output = { 2, -1 }, dOutput = { -1, 3 } },
  kind = "InvalidArgument",
  message = "[2, 3]",
}

-- Partial pivoting doubles the last column of Wilkinson's matrix at each step, though it is well conditioned.
spec "inverse"
test "stays accurate where pivots grow"(function(kernel)
  local n = 70
  local offsets = arange(n) - arange(n):reshape { n, 1 }
  local growing = where(arange(n):eq(n - 1), rand { n, 1 } + 1, where(offsets:lt(0), -1.0, eye(n)))
  for _, a in ipairs { growing, growing:transpose() } do
    assert(allclose(a:matmul(ops.inverse(a, { kernel = kernel })), eye(n), { atol = 1e-12 }))
  end
end)

spec "inverse"
-- The tests run the full sweep. This one is quick enough for every save.
sweep "generated cases" { largest = 33 }

for _, shape in ipairs { { 200, 4, 4 }, { 48, 48 } } do
  local name, n = table.concat(shape, "x"), shape[#shape]
  local function forward_inputs()
    return { Input = randn(shape, "float32") + eye(n, "float32") * (n + 4) }
  end
  local function gradient_inputs()
    return { Output = randn(shape, "float32"), dOutput = randn(shape, "float32") }
  end
  for _, timed in ipairs { { "inverse", forward_inputs }, { "inverse_grad", gradient_inputs } } do
    spec(timed[1])
    timing(name) { inputs = timed[2], kernel = "tuned" }
    timing(name .. " beats the reference") { inputs = timed[2], kernel = "tuned", against = "reference", limit = 1 }
  end
end
