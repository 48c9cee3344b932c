-- Wrong kernels and empty checks that could pass, and sound kernels that could fail.
local shell = require "shell"
local specs = require "specs"
local expect, run = specs.expect, specs.run

local TEMPLATE = [[
  local MEAN = tensor { 0.485 }
  operator "f" {
    inputs = { "X" }, outputs = { $output }, dtypes = { "$dtype" },
    infer = function(shapes) return shapes.X end,
    reference = function(t) $reference end,
    grad = $has_gradient and { needs = { "X" } } or nil,
    generate = function(g) return { X = g:tensor { g:size { max = 40 } } } end,
  }
  kernel "f" { name = "mine", run = function(t) $kernel end }
  if $has_gradient then kernel "f_grad" { name = "$gradient_name", run = function(t) $gradient end } end
  spec "f"
  $case
]]

-- An operator from the bodies of its functions. By default its kernel is its reference, and it is swept.
local function check(parts)
  local defaults = { output = '"Out"', dtype = "float32", gradient = "", gradient_name = "mine", case = 'sweep "s" {}' }
  defaults.kernel, defaults.has_gradient = parts.reference, tostring(parts.gradient ~= nil)
  return run((TEMPLATE:gsub("%$([%w_]+)", setmetatable(parts, { __index = defaults }))))
end

local function on(kind, x)
  return ('%s "c" { inputs = { X = %s }, kernel = "mine" }'):format(kind, x)
end

local EIGHT = on("gradient", 'randn({ 8 }, "float32")')

describe("a gradient", function()
  it("must hold for huge and tiny output gradients", function()
    local function doubling(gradient)
      return check { reference = "return t.X * 2", gradient = gradient, case = EIGHT }
    end
    expect(0, {}, doubling "return t.dOut * 2")
    expect(1, { "with a dOut of about 2e+07" }, doubling "return t.dOut:clamp(-1e4, 1e4) * 2")
    expect(1, { "with a dOut of about 9e-10" }, doubling "return where(t.dOut:abs():lt(1e-6), 0, t.dOut * 2)")
  end)

  for _, dtype in ipairs { "float32", "float64" } do
    it("must not be lost beside outputs that have nothing to do with it, in " .. dtype, function()
      local function cumsum(gradient)
        return check { dtype = dtype, reference = "return t.X:cumsum(0)", gradient = gradient }
      end
      expect(0, {}, cumsum "return ops.reverse(ops.reverse(t.dOut, { axis = 0 }):cumsum(0), { axis = 0 })")
      expect(
        1,
        { "of about 1 in places and 2e+07 in others" },
        cumsum "return t.dOut:sum(0, true) - t.dOut:cumsum(0) + t.dOut"
      )
    end)
  end

  it("may take either side of a kink, but not NaN", function()
    local case = on("gradient", 'tensor({ 1, 0, -2 }, "float32")')
    local function absolute(gradient)
      return check { reference = "return t.X:abs()", gradient = gradient, case = case }
    end
    expect(0, {}, absolute "return where(t.X:lt(0), -t.dOut, t.dOut)")
    expect(1, { "dX", "[1]", "nan" }, absolute "return t.dOut * t.X / t.X:abs()")
    local root = "return t.dOut * t.X:sign() / (t.X:abs():sqrt() * 2)"
    expect(0, {}, check { reference = "return t.X:abs():sqrt()", gradient = root, case = case })
  end)

  it("is checked beside outputs of minus infinity", function()
    local masked = "return where(arange(t.X:numel()):eq(1), -math.huge, t.X * 2)"
    expect(0, {}, check { reference = masked, gradient = "return t.dOut * 2" })
    local wrong_later = "return t.dOut * (t.X:numel() > 4 and 3 or 2)"
    expect(1, { "the reference's gradient" }, check { reference = masked, gradient = wrong_later })
  end)

  it("is inconclusive if NaN outputs hide it in most of a sweep", function()
    expect(3, { "went unchecked" }, check { reference = "return t.X:log()", gradient = "return t.dOut / t.X" })
  end)

  it("cannot go unchecked under a misspelt name", function()
    local parts = { reference = "return t.X * 2", gradient = "return t.dOut", gradient_name = "myne" }
    expect(2, { "no case checks kernel 'myne' of f_grad" }, check(parts))
  end)
end)

describe("a derived bound", function()
  it("does not pass truncation to half width", function()
    local reference = "return t.X:to('float64') * 1.7"
    local function narrowing(kernel)
      return check { dtype = "bfloat16", reference = reference, kernel = kernel }
    end
    expect(0, {}, narrowing "return t.X * 1.7")
    local truncating = [[
      for i = 0, t.X:numel() - 1 do
        local bits = string.unpack("I4", string.pack("f", t.X:get(i) * 1.7))
        t.Out:set(i, (string.unpack("f", string.pack("I4", bits & 0xffff0000))))
      end]]
    expect(1, { "bfloat16 Out is truncated" }, narrowing(truncating))
  end)

  it("does not pass truncation on a path that few sizes take", function()
    local spec = [[
      kernel "mul" {
        name = "k", dtypes = { "bfloat16" }, shapes = { X = { "N" }, Y = { "N" } },
        run = function(t, _, n)
          local wide = t.X:to "float32" * t.Y:to "float32"
          return (n.N < 400 and wide or (wide:view "int32" & -65536):view "float32"):to "bfloat16"
        end,
      }
      spec "mul"
      sweep "s" { largest = 2000 }]]
    expect(1, { "Out is truncated at some sizes" }, run(spec))
  end)

  it("does not take a factor of almost 1 for truncation", function()
    local reference = "return t.X * 1.001"
    expect(0, {}, check { dtype = "bfloat16", reference = reference, kernel = "return t.X:copy()" })
  end)

  it("does not take copies of one value that was rounded down for truncation", function()
    local exact = full({ 64 }, 1 + 2 ^ -9)
    local expectation = { value = exact, tolerance = { bound = exact }, bias = 0 }
    assert.is_nil(require("opsh.verdict.bias").measure(exact:to "bfloat16", expectation).truncated)
  end)

  it("lets a kernel store each product of a stack before it adds them up for a gradient", function()
    local text = [[
      kernel "matmul" { name = "mine", dtypes = { "float16" }, run = function(t) return t.A:matmul(t.B) end }
      kernel "matmul_grad" {
        name = "mine", wrt = "A",
        run = function(t) return t.dOut:matmul(t.B:transpose()):sum(0) end,
      }
      spec "matmul"
      gradient "stack" { inputs = { A = randn({ 6, 6 }, "float16"), B = randn({ 2, 6, 1 }, "float16") } }
    ]]
    expect(0, { "1 passed" }, run(text))
  end)

  it("lets a gradient of 0 meet slopes whose product overflows", function()
    local text = [[
      spec "rsqrt_grad"
      local x, out = tensor({ 2 ^ -120, 4 }, "float32"), tensor({ 2 ^ 60, 0.5 }, "float32")
      local call = ops.rsqrt_grad:plan({ X = x, Out = out, dOut = tensor({ 0, 0 }, "float32") }, {})
      local bound = require("opsh.oracle").consult(call, { name = "mine" }).expectations.dX.tolerance.bound
      test "bounds" (function() return bound:get(0) == math.huge and bound:get(1) < 1e-30 end)
      local minus, one = tensor({ -1 }, "float32"), tensor({ 1 }, "float32")
      local power = ops.pow_grad:plan({ X = minus, Y = one, Out = minus, dOut = one * 0 }, {})
      local expected = require("opsh.oracle").consult(power, { name = "mine" }).expectations.dY
      test "or a slope of NaN" (function() return expected.tolerance.bound:get(0) == math.huge end)
    ]]
    expect(0, { "2 passed" }, run(text))
  end)

  it("lets a product take infinity times a subnormal for NaN, and no other number", function()
    local text = [[
      kernel "matmul" { name = "mine", run = function(t) t.Out:assign(0 / 0) end }
      spec "matmul"
      local function bound(factor)
        local call = ops.matmul:plan({ A = full({ 1, 1 }, 1 / 0, "bfloat16"),
          B = full({ 1, 1 }, factor, "bfloat16") }, {})
        return require("opsh.oracle").consult(call, { name = "mine" }).expectations.Out.tolerance.bound:get(0, 0)
      end
      test "subnormal" (function() return bound(1e-40) == math.huge end)
      forward "normal" { inputs = { A = full({ 1, 1 }, 1 / 0, "bfloat16"), B = full({ 1, 1 }, 1e-30, "bfloat16") } }
    ]]
    expect(1, { "FAIL", "matmul/forward/normal", "1 passed, 1 failed" }, run(text))
  end)

  it("allows for the rounding of a constant", function()
    local case = on("forward", 'tensor({ 0.4851, 3 }, "float32")')
    expect(0, {}, check { reference = "return t.X - 0.485", case = case })
    expect(0, {}, check { reference = "return t.X - tensor({ 0.485 }, t.X:dtype())", case = case })
    expect(0, {}, check { reference = "return t.X - MEAN", kernel = "return t.X - 0.485", case = case })
    expect(1, {}, check { reference = "return t.X - 0.485", kernel = "return t.X - 0.48501", case = case })
  end)

  it("allows for rounding in a Lua loop that reads only integers", function()
    local parts =
      { dtype = "int64", output = '{ "Out", dtype = "float32" }', case = on("forward", "arange(99, 'int64')") }
    parts.reference = "for i = 0, 98 do t.Out:set(i, math.sqrt(t.X:get(i)) / 3) end"
    parts.kernel = "return t.X:to('float32'):sqrt() / 3"
    expect(0, {}, check(parts))
  end)

  it("allows for an overflow that a Lua loop hides", function()
    local function silu(kernel)
      local loop = "for i = 0, 2 do t.Out:set(i, t.X:get(i) / (1 + math.exp(-t.X:get(i)))) end"
      return check { reference = loop, kernel = kernel, case = on("forward", 'tensor({ -88.8, -70, 1 }, "float32")') }
    end
    expect(0, {}, silu "return t.X / (1 + (-t.X):exp())")
    expect(1, {}, silu "return where(t.X:lt(-60), 0, t.X / (1 + (-t.X):exp()))")
  end)

  it("lets rounding tip an integer, but not at an exact tie or from afar", function()
    local function quantize(x, kernel)
      local case = on("forward", ('tensor({ %s, 1 }, "float32")'):format(x))
      local reference = "return (t.X * 10):round():to 'int32'"
      return check { output = '{ "Out", dtype = "int32" }', reference = reference, kernel = kernel, case = case }
    end
    expect(0, {}, quantize(99.05))
    expect(1, {}, quantize(0.25, "return (t.X * 10 + 0.5):floor():to 'int32'"))
    expect(1, {}, quantize(0.251, "return (t.X * 10):floor():to 'int32'"))
  end)
end)

describe("a spec that checks less than it seems to", function()
  local FORWARD = 'spec "inverse" forward "c" { inputs = { Input = eye(2) } }\n'
  local IDLE = 'kernel "inverse" { name = "mine", dtypes = { "float32" }, run = print }\n'

  for text, message in pairs {
    ['spec "inverse" forward "c" { inputs = {}, expect = { Output = misspelt } }'] = "an empty `expect`",
    [IDLE .. 'spec "inverse" sweep "c" { kernel = "mine", dtypes = { "float32", "float64" } }'] = "is not among",
  } do
    it("exits with 2: " .. message, function()
      expect(2, { message }, run(text))
    end)
  end

  it("is not one that uses its verdicts, or only mentions them", function()
    local text = [[
      -- allclose(a, b) returns its verdict
      test "c" (function()
        assert( -- on the next line
          allclose(eye(1), eye(1)), "but allclose(a, b) is false")
        return true and allclose(eye(1), eye(1))
      end)]]
    expect(0, {}, run(text))
  end)

  it("fails if a test returns nil and a message", function()
    expect(1, { "no such file" }, run 'test "c" (function() return nil, "no such file" end)')
  end)

  it("is refused if its library comes too late", function()
    local folder <close> = shell.folder { ["a.lua"] = FORWARD, ["lib.lua"] = IDLE }
    expect(2, { "lib.lua: no case would run its kernels" }, folder:opsh("a.lua", "lib.lua"))
  end)

  it("cannot end a failed run green from a finalizer", function()
    local text = [[
      local kept = setmetatable({}, { __gc = function() os.exit(0) end })
      package.loaded.kept = kept
      test "c" (function() return false end)]]
    expect(1, { "1 failed" }, run(text))
  end)
end)

describe("at a tie between two pieces", function()
  local AT_TIES = on("gradient", 'tensor({ -1, 0, 0.5, 1, 3 }, "float32")')

  it("a gradient that is the same on both sides must be that one", function()
    local huber =
      { reference = "local d = t.X:abs(); return where(d:le(1), 0.5 * d * d, d - 0.5)", case = 'sweep "s" {}' }
    huber.gradient = "return t.dOut * t.X:clamp(-1, 1)"
    expect(0, {}, check(huber))
    huber.gradient = "return t.dOut * where(t.X:abs():eq(1), 0, t.X:clamp(-1, 1))"
    expect(1, { "the same on both sides of this tie" }, check(huber))
  end)

  it("any slope is right where only one comparison alone, or only all together, would change it", function()
    for reference, slope in pairs {
      ["where(x:le(0), 0, x) + where(x:ge(0), 0, -x)"] = "where(t.X:ge(0), 1, -1)",
      ["where(x:gt(0), where(x:gt(0), x, 0), 0)"] = "where(t.X:ge(0), 1, 0)",
    } do
      local gradient = ('return (t.dOut * %s):to "float32"'):format(slope)
      expect(0, {}, check { reference = "local x = t.X; return " .. reference, gradient = gradient, case = AT_TIES })
    end
  end)
end)

describe("a reference that takes exponentials as they stand", function()
  local LARGE = 'tensor({ { 100, 98, 101 }, { -200, -201, -199 }, { 1000, 999, 0 }, { 1, 2, 3 } }, "float32")'
  local SHIFT = "local x = t.X - t.X:max(-1, true); "

  for name, formula in pairs {
    softmax = "return x:exp() / x:exp():sum(-1, true)",
    log_softmax = "return x - x:exp():sum(-1, true):log()",
  } do
    it("excuses no " .. name .. " that overflows", function()
      local reference, case = "local x = t.X; " .. formula, on("forward", LARGE)
      expect(1, { "elements differ" }, check { reference = reference, case = case })
      expect(0, {}, check { reference = reference, kernel = SHIFT .. formula, case = case })
    end)
  end

  it("excuses none along the first axis, whose sums need not keep it", function()
    local formula, case = "return x:exp() / x:exp():sum(0)", on("forward", LARGE .. ":transpose()")
    local reference = "local x = t.X; " .. formula
    expect(1, { "elements differ" }, check { reference = reference, case = case })
    expect(0, {}, check { reference = reference, kernel = "local x = t.X - t.X:max(0); " .. formula, case = case })
  end)

  it("is no softmax where a row is divided by another row's sum", function()
    local reference = "return t.X:exp() / t.X:exp():sum(-1):reshape { 1, 2 }"
    local case = on("forward", 'tensor({ { 50, 49 }, { 60, 58 } }, "float32")')
    expect(0, {}, check { reference = reference, case = case })
  end)

  it("still has its gradient", function()
    local softmax = "local y = x:exp() / x:exp():sum(-1, true); "
    local parts = { reference = "local x = t.X; " .. softmax .. "return y", kernel = SHIFT .. softmax .. "return y" }
    parts.case = on("gradient", 'tensor({ { 100, 98, 101 }, { -200, -201, -199 } }, "float32")')
    parts.gradient = SHIFT .. softmax .. "return y * (t.dOut - (y * t.dOut):sum(-1, true))"
    expect(0, {}, check(parts))
    parts.gradient = SHIFT .. softmax .. "return y * t.dOut"
    expect(1, { "dX" }, check(parts))
  end)
end)

it("a variance may overflow where the squares of its terms do, though they are all equal", function()
  local reference = "local d = t.X - t.X:mean(-1, true); return t.X + d * d"
  local kernel = "local d = t.X - t.X:mean(-1, true); return t.X + d * d + t.X * t.X * 0"
  local x = 'tensor({ { 3e22, 3e22 }, { 1, 2 }, { 4, 3 } }, "float32")'
  expect(0, {}, check { reference = reference, kernel = kernel, case = on("forward", x) })
end)
