local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local holds, refuses = checks.holds, checks.refuses

local operators = getmetatable(eye(1))
local INTEGERS = { "uint8", "uint16", "uint32", "int8", "int16", "int32", "int64" }

---Asserts that the operation gives on tensors what `expect`, by default itself, gives on their elements.
local function agrees(a, b, operation, expect)
  local left, right, expected = a:totable(), b:totable(), {}
  for i = 1, #left do
    expected[i] = (expect or operation)(left[i], right[i])
  end
  holds(a:dtype(), expected, operation(a, b))
end

local function wrapped(value, dtype)
  local info = core.dtype_info(dtype)
  return (string.unpack((info.kind == "signed" and "<i" or "<I") .. info.size, string.pack("<i8", value)))
end

local function compiled(expression)
  return assert(load("local a, b = ... return " .. expression))
end

describe("bit operators", function()
  it("agree with Lua's in every width", function()
    local generator = core.random "bits"
    checks.everywhere(function()
      for _, dtype in ipairs(INTEGERS) do
        local a, b = generator:bits({ 131 }, dtype), generator:bits({ 131 }, dtype)
        for _, expression in ipairs { "a & b", "a | b", "a ~ b" } do
          agrees(a, b, compiled(expression))
        end
        agrees(a, b, compiled "~a", function(x)
          return wrapped(~x, dtype)
        end)
        local distances = generator:randint(0, 8 * core.dtype_info(dtype).size + 3, { 131 }, dtype)
        agrees(a, distances, compiled "a << b", function(x, distance)
          return wrapped(x << distance, dtype)
        end)
        agrees(a, distances, compiled "a >> b", compiled "a < 0 and ~(~a >> b) or a >> b")
      end
    end)
    holds("uint64", { 1, 0 }, ~zeros({ 2 }, "uint64") >> { 63, 64 })
  end)

  it("are logic on bools", function()
    local a, b = tensor { true, true, false, false }, { true, false, true, false }
    holds("bool", { true, false, false, false }, a & b)
    holds("bool", { true, true, true, false }, b | a)
    holds("bool", { false, true, true, false }, a ~ b)
    assert.equal("\0\0\1\1", (~a):bytes())
    holds("int64", { 4, 4, 0, 0 }, a << 2)
    refuses("bools cannot be shifted", operators.__shl, a, a)
  end)

  it("take numbers and lists in the tensor's dtype", function()
    local bytes = tensor({ { 0xAB }, { 0x12 } }, "uint8")
    holds("uint8", { { 11, 10 }, { 2, 1 } }, bytes >> { 0, 4 } & 2 ^ 4 - 1)
    holds("int32", { 1, 2, 4 }, 1 << arange(3, "int32"))
    refuses("uint8 cannot hold 1.5", operators.__band, bytes, 1.5)
    refuses("uint8 cannot hold 256", operators.__band, bytes, 256)
  end)

  it("refuse what has no meaning", function()
    refuses("operator &: expected integers, got float64", operators.__band, eye(1), 1)
    refuses("complement: expected integers, got float32", operators.__bnot, eye(1, "float32"))
    refuses("no integer dtype holds both uint64 and int8", operators.__bor, eye(1, "uint64"), eye(1, "int8"))
    refuses("operator >>: a negative shift, 1 >> -2, at [1]", operators.__shr, arange(2, "int8"), { 0, -2 })
  end)
end)

describe("// and %", function()
  it("agree with Lua's on integers", function()
    local generator = core.random "floor"
    for _, dtype in ipairs(INTEGERS) do
      local a, b = generator:bits({ 200 }, dtype) | 2, generator:bits({ 200 }, dtype)
      b = b >> generator:randint(0, 8 * core.dtype_info(dtype).size, { 200 }, dtype)
      b = where(b:eq(0), 3, b)
      agrees(a, b, compiled "a // b")
      agrees(a, b, compiled "a % b")
    end
    holds("uint64", { 5 }, tensor({ "18446744073709551615" }, "uint64") % 10)
    holds("int64", { 0 }, tensor({ math.mininteger }, "int64") % -1)
    holds("int8", { 1 }, tensor { true } // true)
  end)

  it("agree with Lua's on floats, to the sign of a zero", function()
    local values = { 0.0, -0.0, 1.0, -1.0, 0.1, 5.5, -5.5, 1e300, 1e-310, math.huge, -math.huge, 0 / 0 }
    checks.everywhere(function()
      for _, operation in ipairs { compiled "a // b", compiled "a % b" } do
        local results = operation(tensor(values):reshape { -1, 1 }, values):totable()
        for i, a in ipairs(values) do
          for j, b in ipairs(values) do
            assert.equal(("%q"):format(operation(a, b)), ("%q"):format(results[i][j]))
          end
        end
      end
      holds("float16", { 1.5, 0.5 }, tensor({ 5.5, -5.5 }, "float16") % 2)
    end)
  end)

  it("refuse an integer result that does not exist", function()
    refuses("operator //: division by zero, 7 // 0, at [0]", operators.__idiv, 7, arange(2, "int32"))
    refuses("operator %: division by zero, 0 % 0, at [0]", operators.__mod, arange(2, "uint8"), 0)
    refuses("int8 cannot hold -128 // -1", operators.__idiv, tensor({ -128 }, "int8"), -1)
  end)
end)

describe("view and detach", function()
  it("share the bytes", function()
    local t = ones({ 2, 1 }, "float32")
    holds("uint16", { { 0, 0x3f80 }, { 0, 0x3f80 } }, t:view "uint16")
    t:view("uint8"):set(1, 3, 0xbf)
    holds("float32", { { 1 }, { -1 } }, t:view("uint8"):view "float32")
    holds("int64", 1 << 62, tensor(2):view "int64")
    assert.same({ 3, 0 }, zeros({ 3, 0 }, "uint8"):view("float64"):shape())
    local sequences = t:with_lengths({ { 1, 1 } }):detach()
    assert.same({ { { 1, 1 } }, t:bytes() }, { sequences:lengths(), sequences:bytes() })
  end)

  it("refuse bytes that make no such elements", function()
    local t = full({ 2, 3 }, 2, "uint8")
    refuses("view: uint8 of shape [2, 3] has no last axis that divides into elements of int16", t.view, t, "int16")
    refuses("float64 of shape [] has no last axis", t.view, tensor(1), "uint8")
    refuses("a bool must be 0 or 1", t.view, t, "bool")
  end)
end)
