-- What a kernel declares of its precision, and each constant of which the bounds are made.
local specs = require "specs"
local expect = specs.expect

local TEMPLATE = [[
  local rounded, u = require("opsh.core.tensor").rounded, 2 ^ -24
  local function off(x, units) return rounded(x:to "float64" * (1 + units * u), x:dtype()) end
  operator "f" {
    inputs = { "X", $second }, outputs = { $outputs }, dtypes = { "$dtype" },
    shapes = { X = { "N" }, Y = { "N" }, $shapes }, sizes = { N = { min = 1, max = 64 } },
    values = { X = { min = 0.5, max = 2 }, Y = { min = 0.5, max = 2 } },
    reference = function(t) local X, Y = t.X, t.Y; return $reference end,
    $operator
  }
  kernel "f" { name = "mine", $declared run = function(t) local X, Y = t.X, t.Y; return $kernel end }
  spec "f"
  $case
]]

local DEFAULTS = {
  second = '"Y"',
  outputs = '"Out"',
  shapes = 'Out = { "N" }',
  dtype = "float32",
  operator = "",
  declared = "",
  case = 'forward "c" { inputs = { X = rand({ 64 }, "float32") + 0.5, Y = rand({ 64 }, "float32") + 0.5 } }',
}

local function check(parts)
  return specs.run((TEMPLATE:gsub("%$(%a+)", setmetatable(parts, { __index = DEFAULTS }))))
end

local function on(x, y, more)
  return ('forward "c" { inputs = { X = tensor(%s, "float32"), Y = tensor(%s, "float32") }, %s }'):format(
    x,
    y,
    more or ""
  )
end

local SWEEP = 'sweep "s" {}'

describe("the bound of one step", function()
  it("is 4 units of roundoff for arithmetic, and one more to store it", function()
    expect(0, {}, check { reference = "X * Y", kernel = "off(X * Y, 3)" })
    expect(1, {}, check { reference = "X * Y", kernel = "off(X * Y, 8)" })
  end)

  it("is 16 units for a function", function()
    expect(0, {}, check { reference = "X:sqrt()", kernel = "off(X:sqrt(), 15)" })
    expect(1, {}, check { reference = "X:sqrt()", kernel = "off(X:sqrt(), 20)" })
  end)

  it("is one rounding of half width for arithmetic, and two for a function", function()
    local function narrow(reference, units)
      local kernel = ("rounded(rounded(X, 'float64'):%s * (1 + %g * 2 ^ -11), 'float16')"):format(reference, units)
      local case = DEFAULTS.case:gsub("float32", "float16")
      return check { dtype = "float16", reference = "X:" .. reference, kernel = kernel, case = case }
    end
    expect(0, {}, narrow("sqrt()", 2))
    expect(1, {}, narrow("sqrt()", 4))
    expect(0, {}, narrow("maximum(1) * 1.3", 1))
    expect(1, {}, narrow("maximum(1) * 1.3", 3))
  end)

  it("is absolute for tanh, whose fast forms cancel near 0", function()
    local case = on("{ 1e-4, 1 }", "{ 1, 1 }")
    expect(0, {}, check { reference = "X:tanh()", kernel = "1 - 2 / ((2 * X):exp() + 1)", case = case })
    expect(1, {}, check { reference = "X:tanh()", kernel = "X:tanh() + 2e-6", case = case })
  end)

  it("lets a kernel flush what is subnormal, and nothing larger", function()
    local flushed = "where((X * Y):lt(%g), 0, X * Y)"
    local case = on("{ 1e-20, 1e-18, 1 }", "{ 1e-20, 1e-18, 1 }")
    expect(0, {}, check { reference = "X * Y", kernel = flushed:format(1e-38), case = case })
    expect(1, {}, check { reference = "X * Y", kernel = flushed:format(1e-35), case = case })
  end)

  it("lets rounding tip a jump, where it could", function()
    local case = on("{ 0.3, 0.26 }", "{ 0.2, 0.2 }")
    expect(0, {}, check { reference = "(X / Y):round()", kernel = "tensor({ 1, 1 }, 'float32')", case = case })
    expect(0, {}, check { reference = "(X / Y):round()", kernel = "tensor({ 2, 1 }, 'float32')", case = case })
    expect(1, {}, check { reference = "(X / Y):round()", kernel = "tensor({ 2, 2 }, 'float32')", case = case })
  end)
end)

describe("the bound of a sum", function()
  local SUM = { shapes = "Out = { 1 }", reference = "(X * Y):sum(0, true)" }

  it("holds a sum of whole numbers to less than one term, however long", function()
    local case = 'forward "c" { inputs = { X = ones({ 64 }, "float32") * 400, Y = ones({ 64 }, "float32") * 400 } }'
    expect(0, {}, check { shapes = SUM.shapes, reference = SUM.reference, kernel = SUM.reference, case = case })
    local lossy = SUM.reference .. " - 8"
    expect(1, {}, check { shapes = SUM.shapes, reference = SUM.reference, kernel = lossy, case = case })
  end)

  it("lets a running mean drift over a million zeros, and not lose a term", function()
    local spec = [[
      local c = native.load "k.c"
      kernel "mean" { name = "mine", run = function(t) c.mean(t.X, t.Out, t.X:numel() - %d) end }
      spec "mean"
      local x = zeros({ (1 << 20) + 37 }, "float32")
      x:set(0, 3)
      x:set(x:numel() - 1, 1)
      forward "sparse" { inputs = { X = x } }
    ]]
    local source = [[void mean(const float *x, float *m, long n) {
      *m = 0;
      for (long i = 0; i < n; i++) *m += (x[i] - *m) / (float)(i + 1);
    }]]
    expect(0, {}, specs.run(spec:format(0), { ["k.c"] = source }))
    expect(1, {}, specs.run(spec:format(1), { ["k.c"] = source }))
  end)

  it("is not taken for a weak one where its terms happen to cancel", function()
    local case = on("{ 0.3, 0.7, 0.9 }", "{ 0.7, -0.3, 1e-9 }")
    expect(0, {}, check { shapes = SUM.shapes, reference = SUM.reference, kernel = SUM.reference, case = case })
    expect(
      3,
      { "zeros" },
      check { shapes = SUM.shapes, reference = SUM.reference, kernel = "X:sum(0, true) * 0", case = case }
    )
  end)

  it("is not proven by a later rotation of its terms, once the kernel has got one wrong", function()
    local function wrong_if_first_is(first)
      local kernel = ("%s * (math.abs(X:get(0) - %s) < 0.01 and 0 or 1)"):format(SUM.reference, first)
      local case = on("{ 0.3, 0.7, 0.9 }", "{ 0.7, -0.3, 1e-9 }")
      return check { shapes = SUM.shapes, reference = SUM.reference, kernel = kernel, case = case }
    end
    expect(3, { "zeros" }, wrong_if_first_is(0.7))
    expect(0, {}, wrong_if_first_is(0.9))
  end)

  it("leaves out a lean to one side: a sweep finds 1e-5 that each case would pass", function()
    local chain = "local y = X; for _ = 1, 12 do y = y * Y / Y + 0.001 * y - 0.001 * y end; return y"
    local reference = ("(function() %s end)()"):format(chain)
    expect(0, {}, check { reference = reference, kernel = reference, case = SWEEP })
    expect(0, {}, check { reference = reference, kernel = reference .. " * 1.00001" })
    expect(1, { "Out" }, check { reference = reference, kernel = reference .. " * 1.00001", case = SWEEP })
  end)
end)

describe("an input's storage", function()
  it("does not loosen the bound of a float32 result", function()
    local case = DEFAULTS.case:gsub('Y = rand%({ 64 }, "float32"%)', 'Y = rand({ 64 }, "float16")')
    local function scaled(factor)
      local kernel = "X * Y:to 'float32' * " .. factor
      return check { second = '{ "Y", dtype = "float16" }', reference = "X * Y", kernel = kernel, case = case }
    end
    expect(0, {}, scaled(1))
    expect(1, {}, scaled(1.00001))
  end)
end)

describe("a packed input", function()
  it("may have its offsets summed apart from its codes", function()
    local spec = [[
      kernel "linear" {
        name = "mine", dtypes = { "float32" }, buffers = { Weight = { format = "q4_1" } },
        shapes = { X = { "M", 32 }, Weight = { 1, 32 }, Bias = false },
        run = function(t)
          local scales = t.Weight:slice(1, 0, 4):view("float16"):to "float32"
          return (t.X * 15):sum(1, true) * scales:get(0, 0) + t.X:sum(1, true) * scales:get(0, 1) * %s
        end,
      }
      spec "linear"
      local bytes = concat({ tensor({ { 0.1, -1.5 } }, "float16"):view "uint8", full({ 1, 16 }, 255, "uint8") }, 1)
      forward "cancelling" { inputs = { X = rand({ 50, 32 }, "float32"), Weight = bytes } }
    ]]
    expect(0, {}, specs.run(spec:format "1"))
    expect(1, {}, specs.run(spec:format "1.00001"))
  end)
end)

describe("a declaration", function()
  local function declares(declared, parts, too_much)
    expect(1, { ("would pass with `%s`"):format(declared) }, check(parts))
    parts.declared = declared .. ","
    expect(0, {}, check(parts))
    parts.kernel = too_much
    expect(1, {}, check(parts))
  end

  it("of `rounds` allows for that rounding, and for no other", function()
    local parts = { reference = "X * Y", kernel = "X:to 'bfloat16':to 'float32' * Y" }
    declares('rounds = { X = "bfloat16" }', parts, "X:to 'bfloat16':to 'float32' * Y * 1.00001")
  end)

  it("of `compute` allows for arithmetic in that dtype", function()
    local kernel = "((X * Y):to 'float16' + 0.1):to 'float32'"
    declares('compute = "float16"', { reference = "X * Y + 0.1", kernel = kernel }, kernel .. " * 1.01")
  end)

  it("of `normwise` allows each element 8 times the largest bound", function()
    local parts = { reference = "X * Y", case = on("{ 1, 1e-3 }", "{ 1.1, 1e-3 }") }
    parts.kernel = "X * Y + tensor({ 0, 35 * u }, 'float32')"
    declares("normwise = true", parts, "X * Y + tensor({ 0, 60 * u }, 'float32')")
  end)
end)

describe("a tolerance", function()
  it("counts ulps from the exact value", function()
    local function within(ulps, kernel)
      return check { reference = "X / Y", kernel = kernel, declared = ("tolerance = { ulps = %g },"):format(ulps) }
    end
    expect(0, {}, within(0.5, "X / Y"))
    expect(1, {}, within(0.5, "X * (1 / Y)"))
    expect(0, {}, within(60, "off(X / Y, 50)"))
  end)

  it("is shown with enough digits to tell it from the error", function()
    local parts = { reference = "X * 0 + 1", kernel = "X * 0 + 1.25", declared = "tolerance = { atol = 0.2499 }," }
    expect(1, { "0.25   0.2499" }, check(parts))
  end)

  it("in NMSE is on the whole output", function()
    local parts = { reference = "X * Y", kernel = "X * Y * 1.001", declared = "tolerance = { nmse = 2e-6 }," }
    expect(0, {}, check(parts))
    parts.kernel = "X * Y * 1.002"
    expect(1, { "NMSE" }, check(parts))
  end)

  it("holds for the output that it names, an integer one too", function()
    local function off_by(step, factor)
      return check {
        outputs = '{ "Q", dtype = "int32" }, "Out"',
        shapes = 'Q = { "N" }, Out = { "N" }',
        reference = "(X * 50):round(), X * Y",
        kernel = ("((X * 50):round() + %d):to 'int32', X * Y * %g"):format(step, factor),
        declared = "tolerance = { Q = { atol = 1 } },",
      }
    end
    expect(0, {}, off_by(1, 1))
    expect(1, { "Q" }, off_by(2, 1))
    expect(1, { "Out" }, off_by(1, 1.0001))
  end)
end)

describe("an element at which a step overflows", function()
  local PARTS = { reference = "(X * X):sqrt()", kernel = "X:abs()" }

  it("is counted as not judged", function()
    PARTS.case = on("{ 1e30, 1, 2 }", "{ 1, 1, 1 }")
    expect(0, { "1 of 3 elements were not judged" }, check(PARTS))
  end)

  it("is judged all the same in a softplus", function()
    local case = on("{ 92, 1, 40, 1e30 }", "{ 1, 1, 1, 1 }")
    for _, reference in ipairs { "X:exp():log1p()", "(1 + X:exp()):log()" } do
      expect(0, {}, check { reference = reference, kernel = "where(X:gt(20), X, X:exp():log1p())", case = case })
      expect(1, { "inf" }, check { reference = reference, kernel = reference, case = case })
    end
  end)

  it("makes the case inconclusive if most are so", function()
    PARTS.case = on("{ 1e30, 1e31, 2 }", "{ 1, 1, 1 }")
    expect(3, { "2 of 3 elements were not judged" }, check(PARTS))
  end)
end)

describe("a reference", function()
  it("may call another operator, whose roundings count", function()
    local parts = { reference = "ops.squared_l2_distance(X:reshape { 1, -1 }, Y:reshape { 1, -1 }):reshape { 1 }" }
    parts.shapes, parts.kernel, parts.case = "Out = { 1 }", "((X - Y) ^ 2):sum(0, true)", SWEEP
    expect(0, {}, check(parts))
    parts.kernel = parts.kernel .. " * 1.0001"
    expect(1, {}, check(parts))
  end)

  it("is not held to constants that the kernel must round", function()
    local parts = { reference = "X * (arange(X:numel()) * 1000.1):sin()", case = SWEEP }
    parts.kernel = "X * (arange(X:numel(), 'float32') * 1000.1):sin()"
    expect(0, {}, check(parts))
  end)
end)

describe("an intermediate output", function()
  local function saved(statistic, x)
    return check {
      outputs = '"Out", { "Stat", intermediate = true }',
      shapes = 'Out = { "N" }, Stat = { "N" }',
      reference = "X * Y, X * 2",
      kernel = "X * Y, " .. statistic,
      case = on(x, "{ 1, 2, 3 }"),
    }
  end

  it("is judged where it is finite, and only there", function()
    expect(0, {}, saved("where(X:isnan(), 7, X * 2)", "{ 1, 0 / 0, 3 }"))
    expect(1, { "Stat" }, saved("where(X:isnan(), 7, X * 3)", "{ 1, 0 / 0, 3 }"))
  end)
end)

it("no declaration is suggested under which a wrong element would only go unjudged", function()
  local parts = { reference = "X * Y * Y", kernel = "where(X:gt(1e9), 0, X * Y * Y)" }
  parts.case = on("{ 1, 2, 8e11 }", "{ 1, 1, 1e-5 }")
  local status, output = check(parts)
  assert.equal(1, status)
  assert.falsy(output:find "would pass with")
end)

it("a half-width resize may round one weight, and take the other from it", function()
  local spec = [[
    kernel "resize" {
      name = "k",
      run = function(t)
        local later = ((arange(210) + 0.5) / 105 - 0.5):clamp(0, 1):to("float16"):to("float64")
        return ((later - 1) * %s):to("float16"):reshape(t.Out:shape())
      end,
    }
    spec "resize"
    forward "two pixels" {
      inputs = { X = tensor({ { { { -1 }, { 0 } } } }, "float16") },
      attrs = { mode = "bilinear", size = { 210, 1 } },
    }
  ]]
  specs.expect(0, {}, specs.run(spec:format(1)))
  specs.expect(1, { "elements differ" }, specs.run(spec:format(1.01)))
end)

it("a kernel may take a constant out of a divisor, and overflow on the way", function()
  local parts = { reference = "X / (Y * 32 + 1e-8)", kernel = "X / (Y + 1e-8 / 32) / 32", declared = "" }
  local spec = TEMPLATE:gsub("values = %b{},", "")
  local function run(x)
    parts.case = on(("{ 1, 1, %g }"):format(x), "{ 1, 1, 0.125 }")
    return specs.run((spec:gsub("%$(%a+)", setmetatable(parts, { __index = DEFAULTS }))))
  end
  expect(0, { "1 of 3 elements were not judged" }, run(1e38))
  parts.kernel = "X * 16 / (Y + 1e-8 / 32) / 512"
  expect(1, { "inf" }, run(1e37))
end)

it("an AdamW kernel may fold its bias corrections into the rate and eps", function()
  local spec = [[
    kernel "adamw" {
      name = "k",
      run = function(t, a)
        local m, v = t.M * a.beta1 + t.G * (1 - a.beta1), t.V * a.beta2 + t.G * t.G * (1 - a.beta2)
        local root = math.sqrt(1 - a.beta2)
        return t.P * (1 - a.lr * a.weight_decay) - m / (v:sqrt() + a.eps * root) * (a.lr * root / (1 - a.beta1)), m, v
      end,
    }
    spec "adamw"
    local function three(last) return tensor({ 1, 1, last }, "float32") end
    forward "c" { inputs = { P = three(1), G = three(0), M = three(2e34), V = three(4e-10) } }
  ]]
  expect(0, { "1 of 9 elements were not judged" }, specs.run(spec))
end)

it("a kernel may join two factors that the reference reshapes between", function()
  local spec = [[
    kernel "batch_norm" {
      name = "k",
      run = function(t)
        local scale = t.Weight / 1e12
        return t.X * scale * %s
      end,
    }
    spec "batch_norm"
    forward "the scale underflows" {
      inputs = {
        X = tensor({ { 1e12, 1e12 }, { -1e12, -1e12 } }, "float32"), Weight = tensor({ 1e-35, 1e-10 }, "float32"),
      },
    }
  ]]
  expect(0, {}, specs.run(spec:format(1)))
  expect(1, { "2 of 4 elements differ" }, specs.run(spec:format(1.0001)))
end)

it("a gradient is not judged behind an infinite weight, which a kernel may multiply by padding", function()
  local spec = [[
    kernel "conv1d" { name = "k", run = function(t, attrs) return ops.conv1d(t.X, t.Weight, nil, attrs) end }
    kernel "conv1d_grad" {
      name = "k",
      run = function(t) return t.X * (0 * t.Weight:min()), t.dOut * t.X:slice(2, 0, 2) end,
    }
    spec "conv1d"
    gradient "the last input is in no window" {
      inputs = { X = ones({ 1, 1, 3 }, "float32"), Weight = tensor({ { { -math.huge, 1 } } }, "float32") },
      attrs = { stride = 2 },
    }
  ]]
  expect(3, { "not all finite" }, specs.run(spec))
end)

it("a gradient may scale the rounding of a saved output that is subnormal", function()
  local spec = [[
    kernel "softmax_grad" {
      name = "k",
      run = function(t)
        local y, g = t.Out:to "float64", t.dOut:to "float64"
        return (y * (g - (g * y):sum(0, true))):to "float16"
      end,
    }
    spec "softmax_grad"
    local x, g = concat { zeros(300), -arange(200) / 50 - 8 }, concat { full({ 300 }, -2), full({ 200 }, 2) }
    forward "a long tail" { inputs = { X = x:to "float16", Out = ops.softmax(x:to "float16"), dOut = g:to "float16" } }
  ]]
  expect(0, {}, specs.run(spec))
end)
