local checks = require "tensor_checks"
local core = require "opsh.core.tensor"
local holds, refuses = checks.holds, checks.refuses

describe("making tensors", function()
  it("reads nested lists in every dtype", function()
    for _, dtype in ipairs(core.dtypes) do
      local made = tensor({ { 1, 0, 1 }, { 0, 0, 1 } }, dtype)
      assert.same(
        { dtype, { 2, 3 }, 2, 6, 3 },
        { made:dtype(), made:shape(), made:rank(), made:numel(), made:size(-1) }
      )
      holds("int8", { { 1, 0, 1 }, { 0, 0, 1 } }, made:to "int8")
    end
    holds("bool", { true, false }, tensor { true, false })
    holds("float64", 2.5, tensor(2.5))
    assert.same({ 2, 0 }, tensor({ {}, {} }):shape())
  end)

  it("keeps every integer", function()
    holds("int64", { math.mininteger, (1 << 53) + 1 }, tensor({ math.mininteger, (1 << 53) + 1 }, "int64"))
    assert.equal("integer", math.type(tensor({ 3.0 }, "uint8"):get(0)))
    assert.equal("18446744073709551615", core.element_text(tensor({ "18446744073709551615" }, "uint64"), 0))
  end)

  it("refuses what a dtype cannot hold", function()
    refuses("tensor: uint8 cannot hold 256, at [1]", tensor, { 1, 256 }, "uint8")
    refuses("uint64 cannot hold -1", tensor, { -1 }, "uint64")
    refuses("uint64 cannot hold the string", tensor, { "18446744073709551616" }, "uint64")
    refuses("int32 cannot hold 1.5", tensor, { 1.5 }, "int32")
    refuses("float32 cannot hold 1e+39", tensor, { 1e39 }, "float32")
    refuses('float64 cannot hold the string "1"', tensor, { "1" })
    refuses("full: int8 cannot hold 128", full, { 0 }, 128, "int8")
    refuses("arange: uint8 cannot hold 256", arange, 257, "uint8")
    refuses("to: float16 cannot hold 70000.0, the element at [1, 0]", eye(1).to, tensor { { 1 }, { 7e4 } }, "float16")
    holds("float16", { math.huge, 1 }, core.rounded(tensor { 7e4, 1 }, "float16"))
  end)

  it("refuses tables that are no box", function()
    local cyclic = {}
    cyclic[1] = cyclic
    refuses("expected a list of 2 at [1], got a list of 1", tensor, { { 1, 2 }, { 3 } })
    refuses("expected a list of 1 at [1], got 2", tensor, { { 1 }, 2 })
    refuses("expected a number, got a table, at [1]", tensor, { 1, { 2 } })
    refuses("contains itself", tensor, cyclic)
    refuses("no gaps or other keys", tensor, { [0] = 1, 2, 3 })
    refuses("cannot hold nil, at [1]", tensor, { 1, nil, 3 })
    refuses("zeros: shape [4294967296, 4294967296] is too large", zeros, { 1 << 32, 1 << 32 })
  end)

  it("fills regular ones", function()
    holds("float64", { { 0, 0 } }, zeros { 1, 2 })
    holds("bool", { true }, ones({ 1 }, "bool"))
    holds("int8", { { 1, 0 }, { 0, 1 } }, eye(2, "int8"))
    assert.equal(7 * 100003, full({ 100003 }, 7, "uint16"):sum())
    assert.equal(100002 * 100003 / 2, arange(100003):sum())
  end)

  it("reads and writes bytes", function()
    holds("uint16", { 0x0302 }, core.from_bytes("\1\2\3\4", "uint16", { 1 }, 1))
    assert.equal("\1\0\255\255", tensor({ 1, -1 }, "int16"):bytes())
    refuses("takes 2 bytes, got 3", core.from_bytes, "abc", "uint16", { 1 })
    refuses("a bool must be 0 or 1, got 2", core.from_bytes, "\1\2", "bool", { 2 })
  end)

  it("writes elements in the fewest digits that read back", function()
    local texts = { ["0.1"] = "float16", ["100.0"] = "bfloat16", ["-0.0"] = "float32", ["5e-324"] = "float64" }
    for text, dtype in pairs(texts) do
      assert.equal(text, core.element_text(tensor(tonumber(text), dtype), 0))
    end
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
      local drawn = core.random(dtype):bits({ 200 }, dtype)
      for i = 0, 199 do
        local value = tonumber(core.element_text(drawn, i))
        assert.equal(drawn:isfinite():get(i) and drawn:get(i) or nil, value and tensor(value, dtype):get())
      end
    end
  end)
end)

describe("elements", function()
  it("count from 0 and are checked", function()
    local t = zeros({ 2, 3 }, "int8")
    t:set(1, 2, 5)
    assert.equal(5, t:get(1, 2))
    refuses("get: index 3 is out of range for axis 1 of shape [2, 3]", t.get, t, 0, 3)
    refuses("index -1 is out of range", t.get, t, -1, 0)
    refuses("takes 2 indices, got 1", t.get, t, 0)
    refuses("set: int8 cannot hold 200", t.set, t, 0, 0, 200)
    refuses("size: axis 2 is out of range", t.size, t, 2)
  end)

  it("are shared by reshape and LoD views, and by nothing else", function()
    local t = zeros { 4 }
    local views = { t:reshape { -1, 2 }, t:with_lengths { { 4 } } }
    local copies = { t:copy(), t:to "float64", t:slice(0, 0), tensor(t) }
    t:set(0, 1)
    assert.same({ 2, 0 }, { views[1]:sum() + views[2]:sum(), concat(copies):sum() })
    refuses("the 4 elements of shape [4] do not make shape [-1, 3]", t.reshape, t, { -1, 3 })
  end)

  it("are assigned all or not at all", function()
    local t = zeros({ 2, 2 }, "uint8")
    holds("uint8", { { 1, 2 }, { 1, 2 } }, t:assign(tensor { 1, 2 }))
    refuses("uint8 cannot hold -1.0", t.assign, t, tensor { 9, -1 })
    refuses("shape [3, 1, 1] does not broadcast to [2, 2]", t.assign, t, zeros { 3, 1, 1 })
    holds("uint8", { { 1, 2 }, { 1, 2 } }, t:assign(t))
  end)
end)

describe("moves", function()
  it("permute any shape", function()
    local generator = core.random "permute"
    checks.everywhere(function()
      for _, shape in ipairs { { 2, 3, 4 }, { 67, 1, 131 }, { 3, 5000, 2 }, { 9, 17, 5, 70 }, { 300, 290 } } do
        for _, dtype in ipairs { "uint8", "int16", "float32", "int64" } do
          local source, order = generator:randint(0, 250, shape, dtype), generator:permutation(#shape):totable()
          local moved = source:permute(order)
          checks.sample(generator, moved:shape(), function(indices)
            local origin = {}
            for axis, from in ipairs(order) do
              origin[from + 1] = indices[axis]
            end
            assert.equal(source:get(table.unpack(origin)), moved:get(table.unpack(indices)))
          end)
        end
      end
    end)
  end)

  it("slice, take, join and repeat", function()
    local t = arange(6, "int8"):reshape { 2, 3 }
    holds("int8", { { 0, 3 }, { 1, 4 }, { 2, 5 } }, t:transpose(0, -1))
    holds("int8", { { 1 }, { 4 } }, t:slice(1, 1, 2))
    holds("int8", { { 2, 2, 0 }, { 5, 5, 3 } }, t:take(-1, { 2, 2, 0 }))
    holds("int8", { 3, 4, 5 }, t:take(0, 1))
    holds("float32", { { 0, 1, 2, 1 }, { 3, 4, 5, 1 } }, concat({ t, ones({ 2, 1 }, "float32") }, 1))
    holds("float64", { { 1, 1 }, { 2, 2 } }, tensor({ { 1 }, { 2 } }):broadcast_to { 2, 2 })
    refuses("slice: 2 up to 4 is out of range", t.slice, t, 1, 2, 4)
    refuses("take: index 3 is out of range", t.take, t, 1, { 3 })
    refuses("permute: axis 0 is repeated", t.permute, t, { 0, -2 })
    refuses("concat: shapes [2, 3] and [2, 2] may differ only along axis 0", concat, { t, eye(2) })
  end)
end)

describe("sequences", function()
  it("have lengths and offsets, which elementwise results keep", function()
    local t = zeros({ 5, 1 }):with_lengths { { 1, 2 }, { 2, 0, 3 } }
    for _, kept in ipairs { t, t:copy(), t:to "int8", 1 + t, ones { 1 } * t, t:exp(), t:gt(0) } do
      assert.same({ { 0, 1, 3 }, { 0, 2, 2, 5 } }, kept:offsets())
    end
    assert.same({ { 2, 3 } }, t:with_offsets({ { 0, 2, 5 } }):lengths())
    assert.is_nil((t + ones { 2, 5, 1 }):lengths())
    refuses("with_lengths: the last LoD level must end at the 5 rows", t.with_lengths, t, { { 2, 2 } })
    refuses("length -1", t.with_lengths, t, { { 6, -1 } })
    refuses("must be a list, got 2", t.with_lengths, t, { 2, 3 })
  end)

  it("come from UTF-8", function()
    local t = tokens { "aé", "", "€😀" }
    holds("int64", { { 97 }, { 0xe9 }, { 0x20ac }, { 0x1f600 } }, t)
    assert.same({ { 2, 0, 2 } }, t:lengths())
    for _, invalid in ipairs { "\x80", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82x", "\xff" } do
      refuses("tokens: sequence 1 is not UTF-8 at byte 1", tokens, { "ok", "a" .. invalid })
    end
  end)

  it("of tensors make arrays", function()
    local a = array { eye(1), eye(2) }
    assert.same({ 2, 4, true, false }, { #a, a:get(1):numel(), core.is_array(a), core.is_tensor(a) })
    refuses("index 2 is out of range for an array of 2", a.get, a, 2)
    refuses("array: item 0 must be a tensor", array, { 1 })
  end)
end)

describe("any function of the library", function()
  it("answers odd arguments with a result or a message", function()
    local generator = core.random "odd arguments"
    local pool =
      table.pack(nil, true, 0, 1, -1, 2, 0.5, 0 / 0, math.mininteger, math.maxinteger, "", "uint8", print, io.stdout)
    for _, value in ipairs {
      {},
      { {} },
      { 1, 0 },
      { -1, 2 },
      { { 1, 1 } },
      { x = 1 },
      { eye(2), eye(2, "bool") },
      generator,
      array {},
      eye(2),
      eye(2, "bool"),
      eye(2, "uint64"),
      eye(2, "bfloat16"),
      tensor(1, "int8"),
      zeros { 2, 0 },
      zeros { 0, 2 },
      tokens { "ab" },
      ones { 1, 1, 1, 1, 1, 1, 1, 1, 2 },
    } do
      pool.n = pool.n + 1
      pool[pool.n] = value
    end
    local function pick(from)
      return pool[generator:int(from, pool.n)]
    end
    local metatable = getmetatable(eye(1))
    for _, functions in ipairs { core, metatable, metatable.__index, getmetatable(generator).__index } do
      for name, action in pairs(functions) do
        generator:seed(name)
        for sample = 1, type(action) == "function" and 200 or 0 do
          local arguments = { pick(sample % 2 == 0 and 1 or pool.n - 8), pick(1), pick(1), pick(1) }
          local ok, message = pcall(action, table.unpack(arguments, 1, sample // 2 % 4 + 1))
          if not ok and type(message) ~= "string" then
            error(name)
          end
        end
      end
    end
    assert.equal(2, eye(2):sum())
  end)
end)
