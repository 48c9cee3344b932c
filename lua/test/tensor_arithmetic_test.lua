local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local holds, refuses = checks.holds, checks.refuses

local NAN = 0 / 0
local operators = getmetatable(eye(1))

local function broadcast_get(source, indices)
  local own = {}
  for axis, size in ipairs(source:shape()) do
    own[axis] = size == 1 and 0 or indices[#indices - source:rank() + axis]
  end
  return source:get(table.unpack(own))
end

describe("arithmetic", function()
  it("broadcasts in every pattern", function()
    local generator = core.random "broadcast"
    local function operand(shape, kept)
      local own = {}
      for axis, size in ipairs(shape) do
        own[axis] = kept >> (axis - 1) & 1 == 1 and size or 1
      end
      return generator:randint(-99, 99, own, ({ "float64", "float32", "int16" })[generator:int(1, 3)])
    end
    checks.everywhere(function()
      for _, shape in ipairs { { 2, 3, 4 }, { 700, 2, 3 }, { 3, 5, 1100 }, { 41, 37, 43 } } do
        for pattern = 0, 63 do
          local a, b = operand(shape, pattern & 7), operand(shape, pattern >> 3)
          local difference, wrong = a - b, 0
          checks.sample(generator, difference:shape(), function(at)
            wrong = wrong + math.abs(broadcast_get(a, at) - broadcast_get(b, at) - difference:get(table.unpack(at)))
          end)
          assert.equal(0, wrong)
        end
      end
    end)
    refuses("operator +: shapes [2, 3] and [2] do not broadcast", operators.__add, zeros { 2, 3 }, zeros { 2 })
    assert.same({ 0, 3 }, (zeros { 0, 1 } + zeros { 3 }):shape())
  end)

  it("takes numbers and lists on either side", function()
    local t = tensor { 1, 2, 4 }
    holds("float64", { 3, 1, 0 }, 4 / t - 1)
    holds("float64", { -2, -4, -16 }, -2 ^ t)
    holds("float64", { 1, 0, 8 }, { 1, 0, 2 } * t)
    refuses('expected a tensor or a number, got the string "1"', operators.__add, t, "1")
    refuses("round: too many arguments", t.round, t, 2)
  end)

  it("gives exact powers exactly", function()
    checks.everywhere(function()
      for exponent = 0, 9 do
        local exact = arange(41, "int64") - 20
        assert.same((exact ^ exponent):totable(), (exact:to "float64" ^ exponent):totable())
      end
      holds("float64", { 0, 3 }, tensor { 0, 9 } ^ 0.5)
    end)
  end)

  it("promotes as NumPy does", function()
    for row in
      ([[uint8 int8 int16; uint32 int16 int64; uint8 int32 int32; uint64 int8 float64; bool uint16 uint16;
      int8 float16 float16; int16 float16 float32; int32 float32 float64; float16 bfloat16 float32]]):gmatch "[^;]+"
    do
      local a, b, both = row:match "(%w+) (%w+) (%w+)"
      holds(both, { { 2 } }, eye(1, a) + eye(1, b))
      holds(both, { { 1 } }, eye(1, b) * eye(1, a))
    end
    holds("float16", { { 1.5 } }, eye(1, "float16") + 0.5)
    holds("uint8", { { 3 } }, eye(1, "uint8") * 3)
    holds("float64", { { 1.5 } }, eye(1, "uint8") + 0.5)
    holds("float64", { { 0.001 } }, eye(1, "uint8") / 1000)
    holds("int64", { { 2 } }, eye(1, "bool") + 1)
    holds("bool", { { true } }, eye(1, "bool") + eye(1, "bool"))
  end)

  it("never wraps an integer", function()
    local bytes = tensor({ { 1, 200 } }, "uint8")
    refuses("operator +: uint8 cannot hold 200 + 100, at [0, 1]", operators.__add, bytes, 100)
    refuses("uint8 cannot hold 1 - 2", operators.__sub, bytes, 2)
    refuses("uint8 cannot hold 200 ^ 3", operators.__pow, bytes, 3)
    refuses("int8 cannot hold 2 ^ -1", operators.__pow, tensor(2, "int8"), -1)
    refuses("abs: int8 cannot hold -(-128)", bytes.abs, tensor(-128, "int8"))
    refuses("lt: uint8 cannot hold 300", bytes.lt, bytes, 300)
    refuses("bools have no difference", operators.__unm, tensor(true))
  end)

  it("compares and selects", function()
    local t = tensor { 1, 2, 3, NAN }
    for name, expected in pairs { lt = "1000", le = "1100", gt = "0010", ge = "0110", eq = "0100", ne = "1011" } do
      assert.equal(expected, table.concat(t[name](t, 2):to("uint8"):totable()))
    end
    holds("bool", { true }, tensor({ math.maxinteger }, "int64"):lt(tensor({ "9223372036854775808" }, "uint64")))
    holds("float64", { 0, 2, 3, 0 }, where(t:gt(1), t, 0))
    holds("int64", { 7, 8 }, where({ 0.5, 0 }, 7, 8))
    for _, result in ipairs { t:maximum(2), full({}, 2):minimum(t), t:clamp(0, 1), t:sign() } do
      holds("bool", { false, false, false, true }, result:isnan())
    end
    holds("int8", { -1, 0, 1 }, tensor({ -5, 0, 5 }, "int8"):clamp(-1, 1))
    holds("float64", { -5, 1 }, tensor({ -5, 5 }):clamp(nil, 1))
    refuses("low must not be above high", t.clamp, t, 2, 1)
  end)
end)

describe("reductions", function()
  local function by_loop(run)
    local found = { sum = 0, max = run[1], min = run[1], argmax = 0, argmin = 0 }
    for i, value in ipairs(run) do
      found.sum = found.sum + value
      if value > found.max then
        found.max, found.argmax = value, i - 1
      elseif value < found.min then
        found.min, found.argmin = value, i - 1
      end
    end
    return found
  end

  local function check_middle_axis(source, outer, inner)
    local expected = by_loop(source:take(0, outer):take(1, inner):totable())
    checks.everywhere(function()
      for name, value in pairs(expected) do
        assert.equal(value, source[name](source, 1):get(outer, inner), name)
      end
      assert.equal(expected.sum, source:cumsum(1):get(outer, source:size(1) - 1, inner))
    end)
  end

  it("agree with a loop", function()
    local generator = core.random "reductions"
    for _, shape in ipairs {
      { 2, 1, 3 },
      { 70, 3, 1 },
      { 40, 67, 1 },
      { 2, 1301, 1 },
      { 3, 701, 3 },
      { 2, 9, 1100 },
      { 1, 20011, 7 },
    } do
      for _, dtype in ipairs { "float64", "float32", "int16", "int64" } do
        local source = generator:randint(-999, 999, shape, dtype)
        check_middle_axis(source, shape[1] - 1, shape[3] - 1)
        check_middle_axis(source, 0, generator:int(0, shape[3] - 1))
      end
    end
  end)

  it("give Lua values without an axis, and keep axes on request", function()
    local t = tensor({ { 100, 0 }, { 100, 120 } }, "int8")
    assert.same({ 320, 80, 120, 3, true, false }, { t:sum(), t:mean(), t:max(), t:argmax(), t:any(), t:all() })
    assert.equal("integer", math.type(t:sum()))
    holds("float64", { { 50 }, { 110 } }, t:mean(-1, true))
    holds("int64", { { 320 } }, t:sum(nil, true))
    holds("float16", { 100, 0 }, t:to("float16"):min(0))
    holds("bool", { true, false }, t:all(0))
  end)

  it("find a NaN anywhere", function()
    checks.everywhere(function()
      for position = 0, 299, 7 do
        local t = arange(300, position % 2 == 0 and "float32" or "float64")
        t:set(position, NAN)
        t:set(299, NAN)
        local results = tensor { t:max(), t:min(), t:slice(0, 0, position + 1):max(), t:sum() }
        assert.same({ true, position, position }, { results:isnan():all(), t:argmax(), t:argmin() })
      end
    end)
    holds("float64", { 1, math.huge, math.huge }, tensor({ 1, math.huge, 1 }):cumsum())
  end)

  it("lose little in long sums, whatever the threads", function()
    local tenths = full({ 200000, 2 }, 0.1)
    checks.everywhere(function()
      assert.near(40000, tenths:sum(), 1e-10)
      assert.near(20000, tenths:sum(0):get(1), 1e-10)
      assert.near(20000, tenths:cumsum(0):get(199999, 0), 1e-10)
    end)
  end)

  it("handle no elements, and refuse overflow", function()
    local none = zeros { 2, 0 }
    assert.same({ 0, false, true }, { none:sum(), none:any(), none:all() })
    holds("bool", { true, true }, none:mean(1):isnan())
    refuses("max: axis 1 of shape [2, 0] has no elements", none.max, none, 1)
    for _, name in ipairs { "sum", "cumsum" } do
      refuses("the sum overflows int64", none[name], tensor({ math.maxinteger, 1 }, "int64"))
    end
  end)
end)

describe("matmul", function()
  it("broadcasts batches and takes vectors", function()
    local generator = core.random "matmul"
    for _, dtype in ipairs { "float64", "float32", "float16", "int32" } do
      local a, b = generator:randint(-5, 5, { 2, 1, 3, 4 }, dtype), generator:randint(-5, 5, { 5, 4, 6 }, dtype)
      holds(dtype, (a:reshape { 2, 1, 3, 4, 1 } * b:reshape { 5, 1, 4, 6 }):sum(-2):totable(), a:matmul(b))
    end
    local m = tensor { { 1, 2 }, { 3, 4 } }
    holds("float64", { 1, 3 }, m:matmul { 1, 0 })
    holds("float64", { 1, 2 }, tensor({ 1, 0 }):matmul(m))
    holds("float64", 11, tensor({ 1, 2 }):matmul { 3, 4 })
    holds("float64", { { 0 } }, zeros({ 1, 0 }):matmul(zeros { 0, 1 }))
    refuses("matmul: shape [2, 2] has 2 columns, but shape [3, 3] has 3 rows", m.matmul, m, eye(3))
  end)

  it("is exact for integers", function()
    local large = tensor({ (1 << 31) + 1, 1 }, "int64")
    holds("int64", (1 << 62) + (1 << 32) + 2, large:matmul(large))
    refuses("the product overflows int64", large.matmul, large, large * 2)
  end)
end)
