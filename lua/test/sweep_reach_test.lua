local specs = require "specs"
local expect = specs.expect

-- An operator on X, by default of shape [R, C], with a kernel in Lua.
local function sweep(parts, ...)
  local text = [[
    operator "f" {
      inputs = { "X", $more_inputs }, outputs = { "Out" }, dtypes = { $dtypes },
      attrs = { $attrs },
      $rules,
      reference = function(t, a) $reference end,
    }
    kernel "f" { name = "k", run = function(t, a, n) $kernel end }
    $more
    spec "f"
    sweep "s" { $case }
  ]]
  local defaults = { more_inputs = "", dtypes = '"float32"', attrs = "", more = "", case = "largest = 40" }
  defaults.rules, defaults.reference = 'shapes = { X = { "R", "C" }, Out = { "R", "C" } }', "return t.X * 2"
  return specs.run((text:gsub("%$([%w_]+)", setmetatable(parts, { __index = defaults }))), nil, ...)
end

local VECTOR = 'shapes = { X = { "N" }, Out = { "N" } }'
local function drawn(expression)
  return ("infer = function(s) return s.X end, generate = function(g) return { X = %s } end"):format(expression)
end

describe("a sweep's sizes", function()
  it("show one dropped term in a million", function()
    local kernel = "return (n.N > 1 << 20 and t.X:slice(0, 1) or t.X):sum(0, true)"
    local rules = 'shapes = { X = { "N" }, Out = { 1 } }'
    local parts = { rules = rules, reference = "return t.X:sum(0, true)", kernel = kernel, case = "" }
    expect(1, { "1 of 1 elements differ" }, sweep(parts))
  end)

  it("come with values whose mean changes, which show a wrong merge of partial results", function()
    local variance = "local function squares(x) x = x - x:mean(0, true); return (x * x):sum(0, true) end; "
    local halves = "squares(t.X:slice(0, 0, n.N // 2)) + squares(t.X:slice(0, n.N // 2))"
    local parts =
      { rules = 'shapes = { X = { "N" }, Out = { 1 } }, sizes = { N = { min = 1, max = 1 << 19 } }', case = "" }
    parts.reference = variance .. "return squares(t.X)"
    parts.kernel = variance .. ("return n.N > 1 << 17 and %s or squares(t.X)"):format(halves)
    expect(1, { "1 of 1 elements differ" }, sweep(parts))
  end)

  it("judge a softmax of 2^24 elements, whose sum small integers would leave unbounded", function()
    local softmax = "local x = t.X:to 'float64'; local e = (x - x:max(0, true)):exp(); e = e / e:sum(0, true); "
    local rules = VECTOR .. ", sizes = { N = { min = 1 } }"
    local kernel = softmax .. "return (e * (n.N > 1 << 24 and 1.01 or 1)):to 'float32'"
    local parts = { rules = rules, reference = softmax .. "return e", kernel = kernel }
    parts.case = "largest = 2, sizes = { N = { (1 << 24) + 1 } }"
    expect(1, { "Out (float32 [16777217])" }, sweep(parts))
  end)

  it("pass 2^24, also if the generator computes with its tensors", function()
    local kernel = "local y = t.X * 2; if y:numel() > 1 << 24 then y:set(y:numel() - 1, 77) end; return y"
    expect(
      1,
      { "77" },
      sweep { rules = drawn 'ones({}, "float32") * g:tensor { g:size() }', kernel = kernel, case = "" }
    )
  end)

  it("pass 2^31 under --thorough", function()
    local spec, files = specs.doubling("right(x, y, (int)n);", 'sweep "s" {}')
    expect(1, { "X [2149318656]", "--thorough" }, specs.run(spec, files, "--thorough", "--jobs", 1))
  end)

  it("reach an explicit `max` and a large choice, or say why not", function()
    local kernel = "return t.X * (t.X:numel() == 70001 and 3 or 2)"
    for _, size in ipairs { "g:size { max = 70001 }", "g:choose { 8, 70001 }" } do
      expect(1, { "[70001]" }, sweep { rules = drawn("g:tensor { " .. size .. " }"), kernel = kernel, case = "" })
    end
    local huge = drawn "g:tensor { g:choose { 8, 9, 1 << 33 } }"
    expect(0, { "not tried", "the g:choose at line 4" }, sweep { rules = huge, kernel = kernel, case = "" })
  end)

  it("are long beside the last of every choice", function()
    local parts = { attrs = "", case = "largest = 600" }
    for name in ("abcde"):gmatch "." do
      parts.attrs = parts.attrs .. name .. ' = { type = "int", choices = { 1, 2, 3, 4, 5, 6, 7 } }, '
    end
    parts.kernel = "return t.X * (a.a + a.b + a.c + a.d + a.e == 35 and n.C > 256 and 3 or 2)"
    expect(1, { "differ" }, sweep(parts))
  end)

  it("include an operator's models", function()
    local rules = 'shapes = { X = { "R", "C" }, Out = { "R", "C" } }, sizes = { R = { max = 99 }, C = { max = 99 } }, '
      .. "models = { { R = 77, C = 53, k = 9 } }"
    local kernel = "return t.X * (n.R == 77 and n.C == 53 and a.k == 9 and 3 or 2)"
    local attrs = 'k = { type = "int", default = 1 }'
    expect(1, { "[77, 53]" }, sweep { rules = rules, attrs = attrs, kernel = kernel, case = "" })
  end)

  it("leave out an empty axis on which a declared operator's reference has no value", function()
    local body = "return t.X - t.X:max(1, true)"
    expect(0, { "with an empty axis" }, sweep { reference = body, kernel = body, case = "largest = 3" })
  end)

  it("leave out what a slow reference cannot do, and count it", function()
    local reference = [[for i = 0, t.X:numel() - 1 do
        for _ = 1, 3000 do end
        t.Out:set(i, 2 * t.X:get(i))
      end]]
    local output =
      expect(0, { "not tried" }, sweep { rules = VECTOR, reference = reference, kernel = "return t.X * 2", case = "" })
    assert.is_true(tonumber(output:match "tensors up to (%d+)") < 1 << 20)
  end)
end)

describe("a sweep's values", function()
  it("reach the top binade and the subnormal numbers", function()
    local half = { reference = "return t.X / 2" }
    half.kernel = "return (t.X + t.X) / 4"
    expect(1, { "inf" }, sweep(half))
    half.reference, half.kernel = "return t.X * 2", "return where(t.X:abs():lt(2^-126), t.X:sign(), t.X * 2)"
    expect(1, { "differ" }, sweep(half))
  end)

  it("keep a long product of gates alive", function()
    local parts = { case = "largest = 600", reference = "return (t.X:abs():log():cumsum(0):exp() + 1)" }
    parts.rules = VECTOR .. ", values = { X = { min = -1, max = 1 } }"
    parts.kernel =
      "return where(arange(n.N):lt(200), t.X:to('float64'):abs():log():cumsum(0):exp() + 1, 1):to 'float32'"
    expect(1, { "differ" }, sweep(parts))
  end)

  it("put the extremes of a long row in its tail", function()
    for _, extreme in ipairs { "max", "min" } do
      local parts = { rules = 'shapes = { X = { "N" }, Out = { 1 } }, sizes = { N = { min = 1, max = 1 << 18 } }' }
      parts.case, parts.reference = "", ("return t.X:%s(0, true)"):format(extreme)
      parts.kernel = ("return t.X:slice(0, 0, n.N > 1 << 17 and n.N // 4 * 4 or n.N):%s(0, true)"):format(extreme)
      expect(1, { "1 of 1 elements differ" }, sweep(parts))
    end
  end)

  it("include the powers of two at which integers wrap", function()
    local kernel = "return where(t.X:eq(2 ^ 32), 0, t.X * 2)"
    expect(1, { "1 of 1 elements differ" }, sweep { kernel = kernel })
  end)

  it("wrap a count of 16 bits to 0", function()
    local parts = { rules = 'shapes = { X = { "N" }, Out = { 1 } }, sizes = { N = { min = 1, max = 1 << 17 } }' }
    parts.case, parts.reference = "", "return t.X:max(0, true)"
    parts.kernel = "return t.X:eq(t.X:max()):sum() % 65536 == 0 and t.X:min(0, true) or t.X:max(0, true)"
    expect(1, { "1 of 1 elements differ" }, sweep(parts))
  end)

  it("are all those of a 16-bit dtype", function()
    local kernel = "return where(t.X:eq(1235), 0, t.X)"
    local parts = { dtypes = '"float16"', rules = VECTOR, reference = "return t.X:copy()", kernel = kernel, case = "" }
    expect(1, { "1235" }, sweep(parts))
  end)

  it("mask a long prefix of a row, and not all of it", function()
    local rules = 'shapes = { X = { "N" }, Keep = { "N" }, Out = { "N" } }'
    local kernel = "local is_late = n.N > 512 and t.Keep:any() and not t.Keep:slice(0, 0, 512):any()\n"
      .. "return where(t.Keep, t.X, is_late and 1 or 0)"
    local parts =
      { rules = rules, more_inputs = '{ "Keep", dtype = "bool" }', kernel = kernel, case = "largest = 1100" }
    parts.reference = "return where(t.Keep, t.X, 0)"
    expect(1, { "Keep" }, sweep(parts))
  end)

  it("are NaN in an input that the reference does not read", function()
    local parts = { more_inputs = '"C"', rules = 'shapes = { X = { "N" }, C = { "N" }, Out = { "N" } }' }
    parts.attrs = 'beta = { type = "float", choices = { 0, 1 } }'
    parts.reference = "return a.beta == 0 and t.X * 1 or t.X + t.C"
    parts.kernel = parts.reference
    expect(0, {}, sweep(parts))
    parts.kernel = "return t.X + a.beta * t.C"
    expect(1, { "0/0", "beta = 0" }, sweep(parts))
  end)
end)

describe("a sweep", function()
  it("catches a plan that is cached by the count of elements", function()
    local kernel = [[if count ~= t.X:numel() then count, shape = t.X:numel(), t.X:shape() end
      return t.X:reshape(shape):cumsum(1):reshape(t.X:shape())]]
    expect(1, { "keeps state" }, sweep { reference = "return t.X:cumsum(1)", kernel = kernel })
  end)

  it("shrinks within the generator's domain", function()
    local rules = drawn "g:tensor({ 3 * g:size { min = 2 } }, { min = 0.25, max = 0.5 })"
    local kernel = "assert(t.X:numel() % 3 == 0 and t.X:min() >= 0.25); return t.X * (t.X:numel() > 40 and 3 or 2)"
    expect(1, { "Out (float32 [42])" }, sweep { rules = rules, kernel = kernel, case = "largest = 99" })
  end)

  it("reports a forward fault and a gradient fault once each", function()
    local gradient = 'kernel "f_grad" { name = "k", run = function(t) return t.dOut * 5 end }'
    local output = expect(
      1,
      { "Out (", "also: dX (" },
      sweep { rules = VECTOR .. ", grad = {}", kernel = "return t.X * 3", more = gradient }
    )
    assert.equal(2, select(2, output:gsub("to paste", "")))
  end)

  it("is inconclusive if a dtype never ran, or every case was the same", function()
    local parts = { kernel = "return t.X * 2", dtypes = '"float32", "float64"', rules = drawn "randn { g:size() }" }
    expect(3, { "no case ran in float32" }, sweep(parts))
    expect(3, { "the same inputs" }, sweep { kernel = "return t.X * 2", rules = drawn 'ones({ 3 }, "float32")' })
  end)
end)
