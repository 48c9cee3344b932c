local shell = require "shell"
local specs = require "specs"
local doubling, expect = specs.doubling, specs.expect

local function sweep(body, fields, ...)
  local spec, files = doubling(body, 'sweep "s" { largest = 5000 }', fields)
  return specs.run(spec, files, ...)
end

local function user_operator(reference, kernel, more)
  return ([[
    operator "f" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "bfloat16", "float16", "float32" },
      infer = function(shapes) return shapes.X end,
      reference = function(t) %s end,
      generate = function(g) return { X = g:tensor { g:size { max = 3 }, g:size { min = 1, max = 300 } } } end,
      %s
    }
    kernel "f" { name = "k", run = function(t) %s end }
    spec "f"
    sweep "s" {}
  ]]):format(reference, more or "", kernel)
end

describe("a sweep", function()
  it("reaches each block edge at any seed, and says how many cases ran", function()
    for seed, size in ipairs { 0, 1, 17, 255, 1024, 4097 } do
      expect(
        1,
        { ("X float32 [%d]"):format(size) },
        sweep(("if (n == %d) abort(); right(x, y, n);"):format(size), nil, "--seed", seed)
      )
    end
    local output = expect(0, {}, sweep("right(x, y, n);", "supports = function(t) return t.X:numel() > 9 end"))
    assert.truthy(output:find ": [1-9]%d+ cases ran, [1-9]%d+ declined by `supports`")
  end)

  it("runs small cases again after the largest", function()
    local spoilt = "static int large; large |= n > 4000; right(x, y, n); if (large && n && n < 99) *y = 7;"
    expect(1, { "differ from the reference" }, sweep(spoilt))
  end)

  it("fails if it ran no case", function()
    expect(1, { "ran no case" }, sweep("right(x, y, n);", "supports = function() return false end"))
  end)

  it("catches a result cached by size or address, and says that it takes earlier calls", function()
    local stale = [[static float *seen, kept[5001]; static long size = -1;
      if (x != seen || n != size) right(x, kept, n);
      seen = x, size = n;
      for (long i = 0; i < n; i++) y[i] = kept[i];]]
    expect(1, { "Alone they pass", "keeps state" }, sweep(stale))
  end)

  for _, size in ipairs { 37, 700 } do
    it(("shrinks a failure to its threshold of %d, as a case that fails when pasted"):format(size), function()
      local spec, files = doubling(("right(x, y, n); if (n >= %d) y[n - 1] = 1e9;"):format(size), 'sweep "s" {}')
      local folder <close> = shell.folder(files)
      folder:write("a.lua", spec)
      local output = expect(1, { ("1 of %d elements"):format(size) }, folder:opsh "a.lua")
      assert.equal(size > 100, output:find "tensor.load" ~= nil)
      folder:write("a.lua", (doubling("", output:match "to paste:\n(.-)  replay:")))
      expect(1, { "found by a sweep", ("1 of %d elements"):format(size) }, folder:opsh "a.lua")
    end)
  end

  it("is inconclusive if zeros would pass it, forward or gradient", function()
    expect(3, { "only zeros" }, specs.run(user_operator("return t.X * 0", "return t.X * 0")))
    local flat = user_operator("return t.X:floor()", "return t.X:floor()", "grad = {},")
    expect(
      3,
      { "only zeros", "float32 dX" },
      specs.run(flat .. 'kernel "f_grad" { name = "k", run = function(t) t.dX:assign(0) end }')
    )
  end)

  it("names a fault of the generator or the reference as that", function()
    expect(1, { "the reference of f failed", "a.lua:4" }, specs.run(user_operator("error 'oops'", "")))
    expect(1, { "`infer` gives Out shape", "returned float64 [2]" }, specs.run(user_operator("return ones(2)", "")))
    local misnamed = user_operator("return t.X", "return t.X"):gsub("X = g", "Y = g")
    expect(1, { "the generator of f drew an invalid case", "'Y'" }, specs.run(misnamed))
  end)
end)

describe("a derived tolerance", function()
  local CENTRED = "return t.X - t.X:mean(-1, true)"
  local LOOP = [[
    for r = 0, t.X:size(0) - 1 do
      local sum = 0
      for c = 0, t.X:size(1) - 1 do sum = sum + t.X:get(r, c) end
      for c = 0, t.X:size(1) - 1 do t.Out:set(r, c, t.X:get(r, c) - sum / t.X:size(1)) end
    end]]
  local WIDE = "local x = t.X:to 'float32'; return ((x - x:mean(-1, true)) * %s):to(t.X:dtype())"

  for name, reference in pairs { ["tensor arithmetic"] = CENTRED, ["a Lua loop"] = LOOP } do
    it("from " .. name .. " passes a sound kernel and fails a slightly wrong one", function()
      local function run(factor, dtype)
        local spec = user_operator(reference, WIDE:format(factor))
        return specs.run((spec:gsub('"s" {}', ('"s" { largest = 130, dtypes = { %q } }'):format(dtype))))
      end
      for dtype, factor in pairs { float32 = 1.0001, float16 = 1.004, bfloat16 = 1.03 } do
        expect(0, {}, run(1, dtype))
        expect(1, { dtype }, run(factor, dtype))
      end
    end)
  end

  it("is nothing for moved data", function()
    local nudged = "return where(t.X:eq(1), 1 + 2^-23, t.X)"
    expect(1, { "1.0000001" }, specs.run(user_operator("return t.X:copy()", nudged)))
  end)

  it("raises no alarm on libm, BLAS and LAPACK", function()
    local folder <close> = shell.folder()
    expect(0, { "19 passed, 0 failed" }, folder:opsh(shell.root .. "/lua/test/libraries"))
  end)
end)

describe("a user's operator", function()
  it("has calls, inference, attributes, optional and typed slots", function()
    operator "pick" {
      inputs = { "X", { "Index", dtype = "int64", optional = true } },
      outputs = { { "Out", lod = "X" }, { "Count", dtype = "int32" } },
      attrs = { scale = { type = "float", default = 1 } },
      dtypes = { "float32" },
      infer = function(shapes)
        return #shapes.X == 1 and shapes.X or fail("InvalidArgument", "X must be a vector"), {}
      end,
      reference = function(t, attrs)
        return (t.Index and t.X:take(0, t.Index) or t.X) * attrs.scale, t.X:numel()
      end,
      grad = { needs = { "X" } },
    }
    local x = tensor({ 1, 2 }, "float32"):with_lengths { { 2 } }
    local out, count = ops.pick(x, tensor({ 1, 0 }, "int64"), { scale = 0.5 })
    assert.same(
      { "float32", { 1, 0.5 }, { { 2 } }, "int32", 2 },
      { out:dtype(), out:totable(), out:lengths(), count:dtype(), count:get() }
    )
    assert.same({ Out = { -1 }, Count = {} }, ops.pick:infer { X = { -1 } })
    assert.same({ dX = { 3 } }, ops.pick_grad:infer { X = { 3 }, dOut = { 3 } })
    assert.equal("InvalidArgument: pick: X must be a vector", tostring(select(2, pcall(ops.pick, eye(2, "float32")))))
    shell.holds(select(2, pcall(ops.pick, x, x)), "Index must be int64")
    shell.holds(select(2, pcall(ops.pick, x, { scale = "2" })), "must be a number")
    shell.holds(select(2, pcall(ops.pick, ones(2))), "Unimplemented")
  end)
end)

describe("a sweep of a user's operator", function()
  it("allows for a mean's rounding, even if the reference is opaque and exact by luck", function()
    local reference = [[local x = tensor(t.X:totable()):reshape(t.X:shape())
      local d = x - x:mean(-1, true)
      return tensor((d / ((d * d):mean(-1, true) + 1e-5):sqrt()):totable()):reshape(x:shape())]]
    local loop = [[for r = 0, t.X:size(0) - 1 do
        local a, b = t.X:get(r, 0), t.X:get(r, 1)
        local mean = (a + b) / 2
        local scale = math.sqrt(((a - mean) ^ 2 + (b - mean) ^ 2) / 2 + 1e-5)
        t.Out:set(r, 0, (a - mean) / scale)
        t.Out:set(r, 1, (b - mean) / scale)
      end]]
    local kernel = "local d = t.X - t.X:mean(-1, true); return d / ((d * d):mean(-1, true) + 1e-5):sqrt()"
    for _, text in ipairs { reference, loop } do
      local spec = user_operator(text, kernel):gsub("g:tensor %b{}", "g:tensor { g:size { max = 70 }, 2 }")
      expect(0, {}, specs.run((spec:gsub('"s" {}', '"s" { dtypes = { "float32" } }'))))
    end
  end)

  it("makes three sizes large and ragged together", function()
    local spec = user_operator(
      "return t.X:copy()",
      "return t.X:size(0) > 4 and t.X:size(1) > 128 and t.X:size(2) > 8 and t.X:size(2) % 8 > 0 and -t.X or t.X"
    ):gsub("g:tensor %b{}", "g:tensor { g:size(), g:size(), g:size() }")
    expect(1, { "[5, 129, 9]" }, specs.run(spec))
  end)
end)
