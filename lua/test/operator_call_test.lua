local holds = require("shell").holds

local function refuses(kind, piece, ...)
  local ok, raised = pcall(...)
  assert.is_false(ok)
  assert.equal(kind, raised.kind)
  holds(raised.message, piece)
end

describe("calling an operator", function()
  local x = tensor { { 1, 2, 3 }, { 4, 5, 6 } }

  it("takes inputs by position or by name", function()
    local flipped = { { 3, 2, 1 }, { 6, 5, 4 } }
    assert.same(flipped, ops.reverse(x, { axis = -1 }):totable())
    assert.same(flipped, ops.reverse({ X = x, axis = { 1.0 }, kernel = "reference" }):totable())
    assert.same(flipped, ops.reverse({ x, axis = 1 }):totable())
  end)

  it("raises tables that print with their kind and operator", function()
    local _, raised = pcall(ops.inverse, x)
    assert.same({ "InvalidArgument", "inverse" }, { raised.kind, raised.op })
    local text = "InvalidArgument: inverse: the last two dimensions of Input must be equal, got shape [2, 3]"
    assert.equal(text, tostring(raised))
    assert.equal("! " .. text, "! " .. raised)
  end)

  it("names what is wrong with the arguments", function()
    refuses("NotFound", "input Y is missing", ops.equal, x)
    refuses("NotFound", "did you mean 'tuned'", ops.inverse, eye(2), { kernel = "tunde" })
    refuses("Unimplemented", "int32", ops.inverse, eye(2, "int32"))
    refuses("InvalidArgument", "float64 and float32", ops.equal, x, x:to "float32")
    refuses("InvalidArgument", "axis is required", ops.reverse, x)
    refuses("InvalidArgument", "'axes'", ops.reverse, x, { axes = 0 })
    refuses("InvalidArgument", "1.5", ops.reverse, x, { axis = { 0, 1.5 } })
    refuses("InvalidArgument", "list", ops.reverse, x, { axis = { 0, nil, 1 } })
    refuses("InvalidArgument", '"0"', ops.equal, x, x, { axis = "0" })
    refuses("InvalidArgument", "given twice", ops.reverse, x, { X = x, axis = 0 })
    refuses("InvalidArgument", "position 2", ops.inverse, x, x)
    refuses("InvalidArgument", "must be a tensor", ops.inverse, { { 1 } })
    refuses("InvalidArgument", "tensor array", ops.inverse, array { x })
    refuses("InvalidArgument", "300", ops.less_than, tensor({ 1 }, "uint8"), 300)
    refuses("InvalidArgument", "`outputs`", ops.inverse, eye(2), { outputs = { "Out" } })
    refuses("InvalidArgument", "negative", ops.inverse.infer, ops.inverse, { Input = { -2, 2 } })
  end)

  it("returns the outputs that were asked for, in that order", function()
    local difference, distance = ops.squared_l2_distance(x, x * 2, { outputs = { "sub_result", "Out" } })
    assert.same({ { 14 }, { 77 } }, distance:totable())
    assert.same((-x):totable(), difference:totable())
  end)
end)

describe("allclose", function()
  it("compares dtype, shape, LoD and values", function()
    local x = tensor { 1, 2, 3 }
    assert.is_true(allclose(x, { 1, 2, 3 + 1e-12 }))
    holds(select(2, allclose(x, x:to "float32")), "dtype float64", "float32")
    holds(select(2, allclose(x, { { 1, 2, 3 } })), "shape [3]", "[1, 3]")
    holds(select(2, allclose(x, x:with_lengths { { 1, 2 } })), "LoD none", "{1, 2}")
    holds(select(2, allclose(x, { 1, 2, 3.001 })), "1 of 3", "[2]", "3.001")
    holds(select(2, allclose(array { x }, array { x, x })), "1 tensors", "2 tensors")
    holds(select(2, allclose(array { x, x }, array { x, -x })), "[1]")
  end)

  it("has no fixed atol, and compares integers exactly", function()
    assert.is_false(allclose(tensor { 1, 0 }, { 1, 1e-30 }))
    assert.is_true(allclose(tensor { 1, 1e-17 }, { 1, 0 }))
    assert.is_false(allclose(tensor { 1, 1e-17 }, { 1, 0 }, { rtol = 1e-6 }))
    assert.is_true(allclose(tensor { 1, 0 }, { 1, 1e-30 }, { atol = 1e-20 }))
    assert.is_false(allclose(tensor({ (1 << 62) + 1 }, "int64"), { 1 << 62 }, { rtol = 0.5 }))
  end)

  it("holds NaN and infinity to their places, however wide the tolerance", function()
    local wide = { rtol = 1e300, atol = 1e300 }
    assert.is_true(allclose(tensor { 0 / 0, 1 / 0, -0.0 }, { 0 / 0, 1 / 0, 0 }))
    for _, pair in ipairs { { 0 / 0, 1 }, { 1, 0 / 0 }, { 1, 1 / 0 }, { -1 / 0, 1 / 0 } } do
      assert.is_false(allclose(tensor { pair[1] }, { pair[2] }, wide))
    end
    assert.is_false(allclose(tensor { 1 / 0 }, { 1e308 }, { rtol = 1e-6 }))
    assert.is_false(allclose(tensor({ 1 / 0 }, "float32"), { 1 }, { atol = 1e300 }))
  end)

  it("finds one wrong element anywhere, in every floating dtype", function()
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
      for _, index in ipairs { 0, 511, 512, 16384, 40002 } do
        local x = ones(40003, dtype)
        x:set(index, 1.25)
        holds(select(2, allclose(x, ones(40003, dtype))), "1 of 40003", ("[%d]"):format(index))
      end
    end
  end)

  it("names the pattern of the wrong elements", function()
    local function report(is_wrong)
      return select(2, allclose(where(is_wrong, 2.0, ones { 4, 19 }), ones { 4, 19 }))
    end
    holds(report(arange(19):ge(16)), "only the last 3 of axis 1", "2 times")
    holds(report(arange(4):eq(0):reshape { 4, 1 }), "only the first of axis 0")
    holds(report((arange(19) / 4):floor():eq(arange(19) / 4)), "indices 0, 4, 8 and so on")
  end)

  it("refuses a misspelt or senseless tolerance", function()
    holds(select(2, pcall(allclose, eye(2), eye(2), { rtoll = 1 })), "did you mean 'rtol'")
    holds(select(2, pcall(allclose, eye(2), eye(2), { atol = 0 / 0 })), "finite")
    holds(select(2, pcall(allclose, eye(2))), "argument 2")
  end)
end)

it("an output keeps its dtype without the optional input that could choose it", function()
  local function declare(name, dtypes)
    operator(name) {
      inputs = { { "Codes", dtype = "uint8" }, { "Bias", optional = true } },
      outputs = { "Out" },
      dtypes = dtypes,
      shapes = { Codes = { "N" }, Bias = { "N" }, Out = { "N" } },
      reference = function(t)
        return t.Codes:to "float64" * 100.5 + (t.Bias or 0)
      end,
    }
    return ops[name]
  end
  local out = declare("decode_one", { "float32" })(tensor({ 3 }, "uint8"))
  assert.same({ "float32", 301.5 }, { out:dtype(), out:get(0) })
  local _, raised = pcall(declare("decode_two", { "float32", "float16" }), tensor({ 3 }, "uint8"))
  assert.matches("without Bias, no input decides the dtype of Out", tostring(raised))
end)
