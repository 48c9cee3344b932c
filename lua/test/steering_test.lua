local specs = require "specs"
local expect = specs.expect

local LINEAR = [[
  operator "affine" {
    inputs = { "X", "W", { "Bias", optional = true } },
    outputs = { "Out" },
    attrs = { scale = { type = "float", default = 1, choices = { 1, 0.5 } } },
    dtypes = { "float32" },
    shapes = { X = { "M", "K" }, W = { "N", "K" }, Bias = { "N" }, Out = { "M", "N" } },
    reference = function(t, a) return t.X:matmul(t.W:transpose()) * a.scale + (t.Bias or 0) end,
  }
  function right(t, a) return t.X:matmul(t.W:transpose()) * a.scale + (t.Bias or 0) end
  spec "affine"
]]

-- Its generator knows nothing of steering, and makes one axis from two draws.
local GROUPED = [[
  operator "grouped" {
    inputs = { "X", { "Shift", optional = true } },
    outputs = { "Out" },
    attrs = { groups = { type = "int" }, step = { type = "ints" }, gain = { type = "float", default = 2 } },
    dtypes = { "float32" },
    infer = function(s, a) return s.X[2] % a.groups == 0 and s.X or fail("InvalidArgument", "uneven groups") end,
    reference = function(t, a) return t.X * a.gain + (t.Shift or 0) end,
    generate = function(g)
      local groups, step = g:choose { 1, 2, 3 }, { g:int(1, 3), g:int(1, 3) }
      local shape = { g:size(), groups * g:size { min = 1 } }
      return { X = g:tensor(shape, { special = true }), Shift = g:choose { true, false } and g:tensor(shape) or nil },
        { groups = groups, step = step, gain = g:choose { 2, 4 } }
    end,
  }
  function right(t, a) return t.X * a.gain + (t.Shift or 0) end
  spec "grouped"
]]

-- The kernel is right unless `wrong` holds, and complains of any call for which `allowed` does not.
local function sweep(operator, fields, allowed, wrong, case)
  local kernel = [[kernel %q { name = "k", %s run = function(t, a, n)
    assert(%s, "outside the contract")
    return right(t, a) + (%s and 100 or 0)
  end }
  sweep "s" { %s }]]
  local name = operator:match 'operator "(%w+)"'
  return specs.run(operator .. kernel:format(name, fields, allowed, wrong or false, case or "largest = 40"))
end

describe("an operator with `shapes`", function()
  it("infers its outputs, and says which axis is wrong", function()
    local op = operator "rows_of" {
      inputs = { "Table", { "Index", dtype = "int64" } },
      outputs = { "Out", "Padding" },
      attrs = { P = { type = "int", default = 2 } },
      dtypes = { "float32" },
      shapes = { Table = { "V", "D" }, Index = { "..." }, Out = { "...", "D" }, Padding = { "P", 1 } },
      sizes = { D = { multiple = 2 } },
      values = { Index = { below = "V" } },
      reference = function(t, a)
        return t.Table:take(0, t.Index), zeros { a.P, 1 }
      end,
    }
    assert.same({ Out = { 5, -1, 4 }, Padding = { 2, 1 } }, op:infer { Table = { 3, 4 }, Index = { 5, -1 } })
    for message, table_shape in pairs {
      ["Table must have shape [V, D], got [3]"] = { 3 },
      ["D must be a multiple of 2, got 5"] = { 3, 5 },
      ["V must be at least 1, got 0"] = { 0, 2 },
    } do
      assert.equal(message, select(2, pcall(op.infer, op, { Table = table_shape, Index = {} })).message)
    end
  end)

  it("is swept with and without an optional input, and over an attribute's choices", function()
    expect(0, {}, sweep(LINEAR, "", "n.K == t.W:size(1)"))
    expect(1, { "scale = 0.5" }, sweep(LINEAR, "", "true", "not t.Bias and a.scale == 0.5"))
    expect(1, { "Bias = " }, sweep(LINEAR, "", "true", "t.Bias and a.scale == 1"))
  end)
end)

describe("a kernel's domain", function()
  it("gets a size above 0 even if `largest` is below its `multiple`", function()
    local fields, allowed = "sizes = { K = { multiple = 32 } },", "math.max(n.K, n.M, n.N) <= 32"
    expect(0, { "1 passed" }, sweep(LINEAR, fields, allowed, false, "largest = 4"))
    expect(1, { "differ from the reference" }, sweep(LINEAR, fields, allowed, "n.K > 0", "largest = 4"))
  end)

  local NARROW = [[shapes = { X = { 3, "C" }, Shift = false }, sizes = { C = { multiple = 4, min = 8 } },
    attrs = { groups = 3, step = { 2, 1 }, gain = 0.25 }, values = { X = { min = -2, max = 7, special = false } },]]
  local INSIDE = [[t.X:size(0) == 3 and n.C % 12 == 0 and not t.Shift and a.groups == 3 and a.step[1] == 2
    and a.step[2] == 1 and a.gain == 0.25 and t.X:ge(-2):all() and t.X:le(7):all()]]

  it("steers a generator that knows nothing of it, and loses no case", function()
    local output = expect(0, { " 0 declined" }, sweep(GROUPED, NARROW, INSIDE, nil, "largest = 300"))
    assert.equal("NaN and infinity", output:match "not tried: ([^\n]*)")
    expect(1, { "X float32 [3, 204]" }, sweep(GROUPED, NARROW, INSIDE, "n.C == 17 * 12", "largest = 300"))
  end)

  it("is kept while a failure shrinks", function()
    expect(1, { "Out (float32 [3, 12])" }, sweep(GROUPED, NARROW, INSIDE, "true"))
  end)

  it("makes two independent sizes equal", function()
    local square = [[shapes = { X = { "S", "S" }, Shift = { "S", "S" } },]]
    expect(1, { "[17, 17]" }, sweep(GROUPED, square, "t.Shift and t.X:size(1) == n.S", "n.S == 17"))
  end)

  it("declines other cases, with the reason", function()
    for why, inputs in pairs {
      ["K must be a multiple of 4, got 2"] = "X = f { 1, 2 }, W = f { 3, 2 }",
      ["X must have shape [1, K], got [2, 4]"] = "X = f { 2, 4 }, W = f { 3, 4 }",
      ["Bias must be left out"] = "X = f { 1, 4 }, W = f { 3, 4 }, Bias = f { 3 }",
      ["W holds a value below 0"] = "X = f { 1, 4 }, W = -f { 3, 4 }",
    } do
      local text = [[function f(shape) return ones(shape, "float32") end
        kernel "affine" { name = "k", run = right, shapes = { X = { 1, "K" }, Bias = false },
          sizes = { K = { multiple = 4 } }, values = { W = { min = 0 } } }
        forward "f" { kernel = "k", inputs = { %s } }]]
      expect(1, { why }, specs.run(LINEAR .. text:format(inputs)))
    end
  end)

  it("is an error at load if it contradicts itself or the operator", function()
    for message, fields in pairs {
      ["X is not optional"] = "shapes = { X = false },",
      ["unknown slot of affine: 'Y'"] = "shapes = { Y = {} },",
      ["X must have shape [M, K], got [?]"] = 'shapes = { X = { "A" } },',
      ["with K = 4"] = 'shapes = { X = { "A", 4 }, W = { "B", 5 } },',
      ["unknown size 'Q'"] = "sizes = { Q = { min = 1 } },",
      ["no whole number satisfies"] = "sizes = { K = { min = 1, max = 7, multiple = 8 } },",
      ["must be a number"] = 'attrs = { scale = "big" },',
      ["need min <= max"] = "values = { X = { min = 1, max = 0 } },",
    } do
      expect(2, { "a.lua:11", message }, sweep(LINEAR, fields, "true"))
    end
    expect(
      2,
      { "scale must be 1, got 2" },
      sweep(LINEAR, "attrs = { scale = 1 },", "true", nil, "attrs = { scale = 2 }")
    )
  end)
end)

describe("a sweep's fields", function()
  it("`attrs` fixes attributes, and `largest` every axis", function()
    local allowed = "a.gain == 5 and a.groups == 2 and t.X:size(0) <= 12 and t.X:size(1) <= 12"
    expect(0, {}, sweep(GROUPED, "", allowed, nil, "attrs = { gain = 5, groups = 2 }, largest = 12"))
  end)

  it("`sizes` adds sizes, and one that cannot be drawn is no pass", function()
    local named = 'shapes = { X = { "R", "C" } }, attrs = { groups = 3 },'
    expect(1, { "777]" }, sweep(GROUPED, named, "true", "n.C == 777", "largest = 4, sizes = { C = { 777 } }"))
    expect(3, { "C = 778" }, sweep(GROUPED, named, "true", nil, "largest = 4, sizes = { C = { 778 } }"))
    expect(3, { "Z = 3" }, sweep(GROUPED, named, "true", nil, "largest = 4, sizes = { Z = { 3 } }"))
  end)

  it("`against` holds a kernel to another, exactly or within a tolerance", function()
    local text = [[kernel "affine" { name = "old", run = function(t, a) return right(t, a) * 3 end }
      kernel "affine" { name = "new", run = function(t, a) return right(t, a) * %s end }
      sweep "s" { against = "old", largest = 5, %s }]]
    expect(0, {}, specs.run(LINEAR .. text:format(3, "")))
    expect(1, { "kernel 'old'" }, specs.run(LINEAR .. text:format(3.00001, "")))
    expect(1, { "kernel 'old'" }, specs.run(LINEAR .. text:format(3.1, "tolerance = { rtol = 1e-3 }")))
  end)
end)

describe("the sizes that a sweep finds for a kernel", function()
  local function range_of(op_name, contract, key)
    local kernel = require("opsh.fields").merge(contract, { name = "narrow" })
    local domain = require("opsh.op.domain").of(ops[op_name], kernel)
    local space = require("opsh.search.space").new(ops[op_name], "float32", { domain })
    space:survey()
    return space.ranges[key]
  end

  it("start at the least of any window", function()
    local range = range_of("max_pool2d", { attrs = { padding = { 1, 1 } }, sizes = { H = { multiple = 2 } } }, "H")
    assert.same({ 2, 2 }, { range.low, range.step })
  end)

  it("stay open where two must be equal, though only one may be 0", function()
    local shape = { "B", "H", "L", "D" }
    assert(range_of("attention", { shapes = { Q = shape, K = shape, V = shape } }, "L").high > 1 << 24)
  end)

  it("stay short if all are likely ones", function()
    assert.equal(33, range_of("conv2d", {}, "KH").high)
  end)
end)

it("a shape past every limit, met on the way to a kernel's sizes, is no fault of the generator", function()
  local spec = [[
    kernel "resize" {
      name = "k", dtypes = { "float32" },
      shapes = { X = { 1, "C", "H", "W" } }, sizes = { H = { min = 2 }, W = { min = 2 } },
      run = function(t, attrs) attrs.kernel = "reference"; return ops.resize(t.X, attrs) end,
    }
    spec "resize"
    sweep "s" { largest = 3 }
  ]]
  expect(0, {}, specs.run(spec))
end)

describe("what an operator leaves unsaid", function()
  local function spec(fields, run)
    local text = [[
      operator "shift" {
        inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" }, shapes = { X = { "N" }, Out = { "N" } },
        attrs = { by = { type = "float", default = 1 }, twice = { type = "bool", default = false } }, %s
        reference = function(t, a) return t.X + a.by * (a.twice and 2 or 1) end,
      }
      local function right(x, a) return x + a.by * (a.twice and 2 or 1) end
      kernel "shift" { name = "k", run = function(t, a) %s end }
      spec "shift"
      sweep "s" { largest = 8 }
    ]]
    return specs.run(text:format(fields, run or "return right(t.X, a)"), {}, "-v")
  end
  local GENERATE = "generate = function(g) return { X = g:tensor { g:size() } } end,"

  it("is tried both ways, if it is a flag", function()
    expect(1, { "twice = true" }, spec("", "return t.X + a.by"))
  end)

  it("is listed as not tried", function()
    expect(0, { "not tried: by other than its default; NaN and infinity" }, spec "")
    expect(0, { "not tried: by other than its default\n" }, spec "values = { X = { special = true } },")
  end)

  it("is suggested when only special values fail", function()
    local run = "return right(where(t.X:isnan(), 0, t.X), a)"
    expect(1, { "`values = { X = { special = false } }`" }, spec("values = { X = { special = true } },", run))
  end)

  it("lets `values` narrow a generator, but not widen it", function()
    local run = "assert(t.X:ge(2):all()) return right(t.X, a)"
    expect(0, {}, spec(GENERATE .. "values = { X = { min = 2 } },", run))
    expect(2, { "can only narrow X" }, spec(GENERATE .. "values = { X = { special = true } },"))
  end)
end)
