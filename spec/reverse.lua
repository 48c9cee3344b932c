local DTYPES =
  "uint8 uint16 uint32 uint64 int8 int16 int32 int64 float8_e4m3fn float8_e5m2 float16 bfloat16 float32 float64"

local matrix = tensor { { 7, 8, 9 }, { 1, 2, 4 } }

-- Each element is its own row-major index.
local function counting(shape, dtype)
  return arange(zeros(shape):numel(), dtype):reshape(shape)
end

local function three_tensors()
  return {
    tensor({ { 1 }, { 2 }, { 3 } }):with_lengths { { 1, 2 } },
    tensor { 4, 5 },
    tensor({ { 6, 7 }, { 8, 9 } }):with_lengths { { 1, 1 }, { 0, 2 } },
  }
end

-- The gradient is the same operation under other names, so the two share these cases.
local function shared_cases(name, input, output)
  local function flips(title, x, axis, expected)
    forward(title) { inputs = { [input] = x }, attrs = { axis = axis }, expect = { [output] = expected } }
  end
  local function refuses(title, x, axis, kind, message)
    raises(title) { inputs = { [input] = x }, attrs = { axis = axis }, kind = kind, message = message }
  end

  flips("the first axis", matrix, { 0 }, { { 1, 2, 4 }, { 7, 8, 9 } })
  flips("the last axis", matrix, { 1 }, { { 9, 8, 7 }, { 4, 2, 1 } })
  flips("both axes, in any order", matrix, { 1, 0 }, { { 4, 2, 1 }, { 9, 8, 7 } })
  flips("a negative axis", matrix, { -2 }, { { 1, 2, 4 }, { 7, 8, 9 } })
  flips("one integer for a list", matrix, -1, { { 9, 8, 7 }, { 4, 2, 1 } })
  flips("an axis listed twice flips once", matrix, { 1, 1, -1 }, { { 9, 8, 7 }, { 4, 2, 1 } })
  flips("an axis of size 1", tensor { { 1, 2, 3 } }, { 0 }, { { 1, 2, 3 } })
  flips("the middle axis", counting { 2, 3, 2 }, { 1 }, {
    { { 4, 5 }, { 2, 3 }, { 0, 1 } },
    { { 10, 11 }, { 8, 9 }, { 6, 7 } },
  })
  flips("the outer axes", counting { 2, 3, 2 }, { 0, 2 }, {
    { { 7, 6 }, { 9, 8 }, { 11, 10 } },
    { { 1, 0 }, { 3, 2 }, { 5, 4 } },
  })
  local nine = { 2, 2, 2, 2, 2, 2, 2, 2, 3 }
  flips("every axis of rank 9", counting(nine), { 0, 1, 2, 3, 4, 5, 6, 7, 8 }, 767 - counting(nine))
  flips("an empty tensor", zeros { 2, 0, 3 }, { 0, 1 }, zeros { 2, 0, 3 })
  flips("bool", tensor { true, false, false }, { 0 }, { false, false, true })
  for dtype in DTYPES:gmatch "%S+" do
    flips(dtype, arange(101, dtype), { 0 }, (100 - arange(101)):to(dtype))
  end
  flips("all 64 bits", tensor({ math.mininteger, 1, math.maxinteger - 1 }, "int64"), { 0 }, {
    math.maxinteger - 1,
    1,
    math.mininteger,
  })

  refuses("no axis attribute", matrix, nil, "InvalidArgument", "attribute axis is required")
  refuses("an empty axis list", matrix, {}, "InvalidArgument", "axis must list at least one axis")
  refuses("a fractional axis", matrix, { 0.5 }, "InvalidArgument", "attribute axis must be a list")
  refuses("an axis past the last", matrix, { 0, 2 }, "OutOfRange", input .. " of shape [2, 3], got 2")
  refuses("an axis before the first", matrix, { -3 }, "OutOfRange", "axis must be in [-2, 1]")
  refuses("an axis that is 0 in 32 bits", matrix, { 1 << 32 }, "OutOfRange", "got 4294967296")
  refuses("rank 0", tensor(5), { 0 }, "OutOfRange", input .. " of shape [] has no axis")
  refuses("no input", nil, { 0 }, "NotFound", "input " .. input .. " is missing")
  local tensors = array(three_tensors())
  refuses("an array and axis 1", tensors, { 1 }, "InvalidArgument", "axis must be {0}")
  refuses("an array and axis -1", tensors, { -1 }, "InvalidArgument", "tensor array, got {-1}")
  refuses("an array and two axes", tensors, { 0, 1 }, "InvalidArgument", "got 2 axes")
  refuses("an array and no axes", tensors, {}, "InvalidArgument", "axis must list at least one axis")
  raises "an axis past the last, without data" {
    shapes = { [input] = { -1, -1 } },
    attrs = { axis = { 2 } },
    kind = "OutOfRange",
    message = "shape [-1, -1], got 2",
  }

  infers "unknown sizes stay unknown" {
    shapes = { [input] = { -1, 3, -1 } },
    attrs = { axis = { 0, 1 } },
    expect = { [output] = { -1, 3, -1 } },
  }

  golden "4x5x6" { inputs = { [input] = randn({ 4, 5, 6 }, "float32") }, attrs = { axis = { 0, -1 } } }

  test("NaN, -0 and subnormals move unchanged")(function(kernel)
    local out = ops[name](tensor { 0 / 0, -0.0, 5e-324 }, { axis = 0, kernel = kernel }):totable()
    assert(string.pack("ddd", table.unpack(out)) == string.pack("ddd", 5e-324, -0.0, 0 / 0))
  end)
  test("the LoD is dropped")(function(kernel)
    assert(ops[name](matrix:with_lengths { { 1, 1 } }, { axis = 1, kernel = kernel }):lengths() == nil)
  end)

  test "an array's tensors change places, and keep their values and LoD"(function()
    local before, after = three_tensors(), ops[name](array(three_tensors()), { axis = { 0 } })
    assert(#after == 3)
    for index = 0, 2 do
      assert(allclose(after:get(index), before[3 - index], { rtol = 0, atol = 0 }))
    end
    assert(after:get(0):lengths()[2][2] == 2 and after:get(1):lengths() == nil)
  end)
  test "an empty array"(function()
    assert(#ops[name](array {}, { axis = { 0 } }) == 0)
  end)

  local rows, last = { [input] = counting({ 64, 200 }, "float32") }, { axis = -1 }
  timing "the last axis of 64x200" { inputs = rows, attrs = last, kernel = "tuned" }
  timing "beats the reference" { inputs = rows, attrs = last, kernel = "tuned", against = "reference", limit = 1 }
end

spec "reverse"
shared_cases("reverse", "X", "Out")
gradient "one axis" { inputs = { X = randn { 3, 4 } }, attrs = { axis = { -1 } } }
gradient "two of three axes" { inputs = { X = randn({ 2, 3, 4 }, "float32") }, attrs = { axis = { 0, 2 } } }

spec "reverse_grad"
shared_cases("reverse_grad", "dOut", "dX")

spec "reverse"
sweep "generated cases" {}
