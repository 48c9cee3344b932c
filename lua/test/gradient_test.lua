local holds = require("shell").holds

-- An operator of one input, whose kernel is its reference in the kernel's dtype and whose gradient is `backward`.
local function define(reference, backward, needs)
  operator "f" {
    inputs = { "X" },
    outputs = { "Out" },
    dtypes = { "float16", "bfloat16", "float32", "float64" },
    infer = function(shapes)
      return shapes.X
    end,
    reference = function(t)
      return reference(t.X)
    end,
    grad = { needs = { needs or "X" } },
  }
  kernel "f_grad" {
    name = "mine",
    run = backward,
  }
  kernel "f" {
    name = "mine",
    run = function(t)
      return reference(t.X:to "float64"):to(t.X:dtype())
    end,
  }
end

local function check(x)
  return gradcheck("f", { X = x })
end

local function square(x)
  return x * x
end

local function softmax(x)
  local e = (x - x:max(-1, true)):exp()
  return e / e:sum(-1, true)
end

local function softmax_gradient(t)
  return t.Out * (t.dOut - (t.Out * t.dOut):sum(-1, true))
end

describe("a gradient check", function()
  before_each(function()
    seed(1)
  end)

  it("passes a right gradient at any scale and in any dtype, with no tuning", function()
    define(square, function(t)
      return t.X * t.dOut * 2
    end)
    assert(check(tensor({ 3 }, "float32")))
    for _, scale in ipairs { 1e-15, 1e-6, 1, 1e6, 1e15 } do
      assert(check((randn { 7 } * scale):to "float32"))
      assert(check(randn { 7 } * scale ^ 6))
    end
    assert(check(randn({ 7 }, "float16")))
    assert(check(randn({ 7 }, "bfloat16")))
  end)

  it("passes softmax where it is flat, shifted or saturated", function()
    define(softmax, softmax_gradient, "Out")
    for _, x in ipairs { randn { 3, 9 } * 1e-6, randn { 3, 9 } + 1e4, randn { 3, 9 } * 12, randn { 2, 3000 } } do
      assert(check(x:to "float32"))
      assert(check(x))
    end
  end)

  it("fails a small error in scale, according to the dtype", function()
    for dtype, factor in pairs { float64 = 1 + 1e-6, float32 = 1 + 1e-4, float16 = 1.02, bfloat16 = 1.2 } do
      define(square, function(t)
        return (t.X:to "float64" * t.dOut:to "float64" * (2 * factor)):to(dtype)
      end)
      holds(select(2, check((rand { 7 } + 1):to(dtype))), "7 of 7", "finite differences")
    end
  end)

  it("fails a softmax gradient of zeros, which one projection would hide", function()
    define(softmax, function(t)
      return t.dOut * 0
    end, "Out")
    holds(select(2, check(tensor { 0, math.log(2), math.log(5) })), "3 of 3", "every wrong element is 0")
  end)

  it("finds and names one wrong element of a large input", function()
    define(square, function(t)
      local gradient = t.X * t.dOut * 2
      gradient:set(77, 123, gradient:get(77, 123) * 1.1)
      return gradient
    end)
    holds(select(2, check((rand { 100, 200 } + 1):to "float32")), "1 of 20000", "[77, 123]")
  end)

  it("checks the whole Jacobian of a small input", function()
    define(square, function(t)
      return where(t.dOut:eq(0), 1.0, t.X * t.dOut * 2)
    end)
    holds(select(2, check(randn { 3 })), "one-hot")
  end)

  it("accepts any side of a kink, and still judges the rest", function()
    local x = tensor { 0, 1e-9, -1e-9, 2, -3 }
    for _, compare in ipairs { "gt", "ge" } do
      define(function(v)
        return v:maximum(0)
      end, function(t)
        return where(t.X[compare](t.X, 0), t.dOut, 0)
      end)
      assert(check(x))
    end
    define(function(v)
      return v:maximum(0)
    end, function(t)
      return t.dOut:copy()
    end)
    holds(select(2, check(x)), "[4]")
  end)

  it("stays inside the domain, and resolves a function that is fast beside its argument", function()
    define(function(v)
      return v:log()
    end, function(t)
      return t.dOut / t.X
    end)
    assert(check(tensor { 1e-30, 1, 1e30 }))
    define(function(v)
      return v + v:sin()
    end, function(t)
      return t.dOut * (1 + t.X:cos())
    end)
    assert(check(tensor { 1, 1e4, 1e8, 1e11 }))
  end)

  it("fails a gradient that is NaN", function()
    define(square, function(t)
      return where(arange(5000):eq(1234), 0 / 0, t.X * t.dOut * 2)
    end)
    holds(select(2, check(randn { 5000 })), "[1234]", "nan")
  end)

  it("does not pass what it could not tell from zero", function()
    define(function(v)
      return v:floor()
    end, function(t)
      return t.dOut * 0
    end)
    holds(select(2, check(tensor { 0.5, 1.5 })), "inconclusive")
    holds(select(2, check(zeros { 0 })), "inconclusive")
  end)

  it("checks the built-in operators, on arrays too", function()
    assert(gradcheck("inverse", { Input = randn({ 16, 16 }, "float32") }))
    assert(gradcheck(ops.reverse, { X = array { randn { 2, 2 }, randn { 3 } } }, { axis = 0, kernel = "reference" }))
    assert(gradcheck("squared_l2_distance", { X = randn { 3, 4 }, Y = randn { 1, 4 } }, { wrt = { "Y" } }))
    assert.equal("Unimplemented", select(2, pcall(gradcheck, "equal", {})).kind)
  end)
end)

describe("a gradient check of elements at very different scales", function()
  it("judges each at its own", function()
    define(square, function(t)
      return (t.X * t.dOut * where(t.X:lt(1e-3), 2.01, 2)):to "float32"
    end)
    holds(select(2, check(tensor({ 1e6, 1e-6, 1 }, "float32"))), "1 of 3", "[1]")
  end)
end)

describe("a gradient check at ties", function()
  local function row_maximum(x)
    return x:max(-1, true):broadcast_to(x:shape())
  end

  local function share_out(divide)
    define(row_maximum, function(t)
      local is_top = t.X:eq(row_maximum(t.X)):to(t.X:dtype())
      return is_top * t.dOut:sum(-1, true) / (divide and is_top:sum(-1, true) or 1)
    end)
    return check(tensor { { 1, 1, 0 }, { 2, 3, 3 } })
  end

  it("accepts shares that add up, and refuses the whole gradient for each", function()
    assert(share_out(true))
    holds(select(2, share_out(false)), "tied elements")
  end)
end)

describe("a gradient check of a normalisation", function()
  local function normalised(x)
    return x / (x * x):mean(-1, true):sqrt()
  end

  it("allows for terms that cancel where one element dominates", function()
    define(function(x)
      return normalised(x) * tensor { 32, 7940 }
    end, function(t)
      local weighted, scale = t.dOut * tensor({ 32, 7940 }, "float32"), (t.X * t.X):mean(-1, true):sqrt()
      return (weighted - t.X / scale * (weighted * t.X / scale):mean(-1, true)) / scale
    end)
    local lopsided = concat({ randn { 20, 1 } * 1e-4, randn { 20, 1 } * 2e5 }, 1)
    assert(check(concat({ lopsided, tensor { { 1, 2 } } }, 0):to "float32"))
  end)
end)
