local group = ...

-- Every member of a large batch is far from singular, yet needs pivoting: its large entries lie on the antidiagonal.
local function matrices(count, n, dtype)
  return randn({ count, n, n }, dtype) + ops.reverse(eye(n, dtype), { axis = 0 }) * (4 + 2 * math.sqrt(n))
end

local function for_each_size(sizes, declare)
  for _, size in ipairs(sizes) do
    for _, dtype in ipairs { "float32", "float64" } do
      declare(("%d of %dx%d %s"):format(size[1], size[2], size[2], dtype), size[1], size[2], dtype)
    end
  end
end

local function inverse_cases(name, goal, sizes)
  local case = group(name, { goal = goal })
  for_each_size(sizes, function(title, count, n, dtype)
    case(title) {
      inputs = function()
        local a = matrices(count, n, dtype)
        return { a = count == 1 and a:reshape { n, n } or a }
      end,
      opsh = "ops.inverse(a)",
      setup = "import scipy.linalg",
      peers = {
        numpy = "np.linalg.inv(a)",
        scipy = "scipy.linalg.inv(a, check_finite=False)",
        -- Once its thread count has been set, PyTorch fails inside MKL on a batch of large matrices.
        torch = count > 1 and n > 128 and "torch.stack([torch.linalg.inv(m) for m in a])" or "torch.linalg.inv(a)",
      },
      flops = 2 * count * n ^ 3,
      budget = count == 1 and n <= 4 and 0.3e-6 or nil,
    }
  end)
end

-- stylua: ignore start
inverse_cases("inverse, n <= 16", 16, {
  { 1, 2 }, { 1, 4 }, { 1, 9 }, { 1, 16 }, { 7, 5 }, { 3, 13 }, { 100000, 2 }, { 9001, 3 }, { 10000, 4 }, { 200000, 4 },
  { 1000, 7 }, { 2000, 8 }, { 333, 11 }, { 500, 16 },
})
inverse_cases("inverse, n 17-128", 4, {
  { 1, 17 }, { 1, 50 }, { 1, 128 }, { 300, 17 }, { 200, 32 }, { 3, 45 }, { 50, 64 }, { 9, 97 }, { 16, 128 },
})
inverse_cases("inverse, n > 128", 1.6, { { 1, 129 }, { 5, 200 }, { 1, 256 }, { 1, 515 }, { 1, 1024 } })

local gradient_sizes = {
  { 1, 3 }, { 1, 12 }, { 9001, 3 }, { 100000, 4 }, { 2000, 7 }, { 1000, 9 }, { 500, 16 }, { 100, 33 }, { 50, 64 },
  { 1, 100 }, { 4, 200 }, { 1, 333 }, { 1, 768 },
}

local fixed_sizes = {
  { 1000, 2 }, { 10000, 2 }, { 100000, 2 }, { 1000, 3 }, { 9001, 3 }, { 100000, 3 }, { 1000, 4 }, { 10000, 4 },
  { 200000, 4 },
}
-- stylua: ignore end

local against_eigen = group("specialists: inverse of order 2 to 4", { goal = 1.5 })
for_each_size(fixed_sizes, function(title, count, n, dtype)
  against_eigen(title) {
    inputs = function()
      return { a = matrices(count, n, dtype) }
    end,
    opsh = "ops.inverse(a)",
    setup = "from specialists import *; alone, shared = eigen_inverse(a, 1), eigen_inverse(a, CORES)",
    peers = { eigen = "alone()", ["eigen, threads"] = "shared()" },
    bytes = count * n * n * (dtype == "float32" and 4 or 8),
  }
end)

local case = group("gradient operators", { goal = 3 })
for_each_size(gradient_sizes, function(title, count, n, dtype)
  case("inverse_grad " .. title) {
    inputs = function()
      return { b = randn({ count, n, n }, dtype), g = randn({ count, n, n }, dtype) }
    end,
    opsh = "ops.inverse_grad(b, g)",
    peers = { numpy = "-(b.mT @ g @ b.mT)", torch = "(b.mT @ g @ b.mT).neg_()" },
    flops = 4 * count * n ^ 3,
  }
end)
