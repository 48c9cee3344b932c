local shell = require "shell"
local specs = require "specs"
local expect = specs.expect

local SPEC = [[
  operator "scale" {
    inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
    attrs = {
      a = { type = "int", choices = { 1, 2, 3, 4, 5, 6, 7 } },
      b = { type = "int", choices = { 1, 2, 3, 4, 5 } },
    },
    shapes = { X = { "R", "C" }, Out = { "R", "C" } },
    values = { X = { special = true } },
    reference = function(t) return t.X * 2 end,
  }
  local scale = native.load("k.c"):fn "void scale(const float *x, float *y, long r, long c, int a, int b)"
  kernel "scale" { name = "c", run = function(t, attrs, n) scale(t.X, t.Out, n.R, n.C, attrs.a, attrs.b) end }
  spec "scale"
  sweep "s" { %s }
]]

-- `body` starts on line 5, after the right result has been written.
local function source(body)
  return {
    ["k.c"] = ([[
      #include <stdlib.h>
      #include <string.h>
      void scale(const float *x, float *y, long r, long c, int a, int b) {
        for (long i = 0; i < r * c; i++) y[i] = 2 * x[i];
        %s
      }]]):format(body),
  }
end

local function sweep(body, fields, ...)
  return specs.run(SPEC:format(fields or "largest = 2000"), source(body), ...)
end

describe("a sweep of a kernel's source", function()
  for condition, shape in pairs {
    ["c == 777"] = "[1, 777]",
    ["c * 4 + 3 == 3111 && r"] = "[1, 777]",
    ["c % 97 == 45 && r % 53 == 21"] = "[21, 45]",
    ["c / 32 == 41"] = "[1, 1312]",
    ["a == 6 && b == 4 && r == 21 && c % 40 == 0 && c"] = "[21, 40]",
  } do
    it("solves " .. condition, function()
      expect(1, { "Out (float32 " .. shape }, sweep(("if (%s && r * c) y[0] = 9;"):format(condition)))
    end)
  end

  it("solves for a draw that a helper makes only after some choice", function()
    local generate = [[
      generate = function(g)
        local function pair()
          local first = g:int(1, 9)
          return { first, g:choose { true, false } and first or g:int(1, 9) }
        end
        local p, q, r = pair(), pair(), pair()
        return { X = g:tensor { 2, 3 } }, { a = p[1] * 100 + q[1] * 10 + r[1], b = p[2] * 100 + q[2] * 10 + r[2] }
      end,]]
    local spec = SPEC:format(""):gsub("values = %b{},", generate):gsub(", choices = %b{}", "")
    local digits = "a % 10 == 3 && b % 10 == 7 && a / 10 % 10 == 6 && b / 10 % 10 == 2 && a / 100 == 4 && b / 100 == 8"
    expect(1, { "a = 463, b = 827" }, specs.run(spec, source(("if (%s) y[0] = 9;"):format(digits))))
  end)

  it("gives a path that it found each value of an attribute that it does not test", function()
    expect(1, { "a = 6, b = 4" }, sweep "if (r == 21 && c == 37 && a == 6) y[0] += (b >> 2 & ~b & 1) * 9;")
  end)

  it("tries the nearest size to a limit that no size meets", function()
    local short = "volatile long k = c * 7; volatile char s[3996]; s[k * (k <= 4000)] = 0;"
    expect(1, { "stack-buffer-overflow", ", 571]" }, sweep(short))
  end)

  it("gives a path that it found its own special values", function()
    expect(1, { "[21, 37]" }, sweep "if (r == 21 && c == 37) for (int i = 0; i < 777; i++) y[i] = y[i] + 0 * y[i];")
  end)

  it("gives a path that it found room along every size, and then tails", function()
    local path = "if (a == 6 && b == 4) for (long i = 0; i < r * c; i++) y[i] += (r / 4 * (c / 4) * (c & 1) + 9) / 10;"
    expect(1, { "elements differ" }, sweep(path))
  end)

  it("gives the limits of a rare path values that rise along a row", function()
    local rising = "long n = 0; for (long i = 1; i < c; i++) n += x[i] > x[i - 1]; y[0] += n / (c - 1) * (r / 5);"
    expect(1, { "[5, 777]" }, sweep(("if (c == 777 && r >= 1 && r <= 5) { %s }"):format(rising)))
  end)

  it("lists the lines that never ran, in each report, and `coverage` holds it to them", function()
    local folder <close> = shell.folder(source "if (a > 99)\n  y[0] = 1 < 2;")
    folder:write("a.lua", SPEC:format "largest = 5")
    expect(0, { "lines ran", "never ran: k.c:6" }, folder:opsh("a.lua", "--html", "r.html", "--json", "r.json"))
    shell.holds(folder:read "r.html", '<span class="missed">    6    y[0] = 1 &lt; 2;</span>')
    assert.truthy(folder:read("r.json"):find '"missed":%s*%[%s*6%s*%]')
    folder:write("a.lua", SPEC:format "largest = 5, coverage = 100")
    expect(1, { "under the 100%", "k.c:6" }, folder:opsh "a.lua")
    expect(0, {}, sweep("", "largest = 5, coverage = 100"))
  end)

  it("finds an overrun of the kernel's own heap, and shrinks it", function()
    local overrun = "volatile char *p = malloc(c + 1); p[c + (c > 10)] = 0; free((void *)p);"
    expect(1, { "heap-buffer-overflow", "k.c:5", "sanitized build", ", 11 }" }, sweep(overrun, "largest = 20"))
  end)

  it("names an overrun of its heap, and not the later case that crashes on it", function()
    local overrun = "static volatile char *p; if (c == 3) (p = malloc(r + 9))[r + 9] = 1; if (c == 9 && p) abort();"
    local output = expect(1, { "heap-buffer-overflow", "k.c:5", ", 3]" }, sweep(overrun, "largest = 12"))
    assert.falsy(output:find "keeps state")
  end)

  it("notes a leak on one path, but not a cache that grows with each new size", function()
    local leak = "static void *volatile p; p = malloc(8); if (c != 5) free(p);"
    expect(0, { "leak: the kernel keeps more memory", ", 5]" }, sweep(leak, "largest = 6"))
    local cache = "static void *volatile plans[7][7]; if (!plans[r][c]) plans[r][c] = malloc(8);"
    assert.falsy(expect(0, { "under sanitizers" }, sweep(cache, "largest = 6")):find "leak")
  end)

  it("has the same cases for any number of workers", function()
    local body = "if (c % 8 == 3 && a == 2) y = memmove(y, y, 0);"
    local _, alone = sweep(body, "largest = 30", "--jobs", 1)
    assert.equal(alone, (select(2, sweep(body, "largest = 30", "--jobs", 4))))
  end)
end)

it("a rare path gets every optional input at once, though none has a branch there", function()
  local spec = [[
    local names, inputs, shapes = {}, { "X" }, { X = { "N" }, Out = { "N" } }
    for i = 1, 8 do
      names[i] = "B" .. i
      inputs[i + 1], shapes[names[i] ] = { names[i], optional = true }, { 1 }
    end
    operator "double" {
      inputs = inputs, outputs = { "Out" }, dtypes = { "float32" }, shapes = shapes,
      reference = function(t) return t.X * 2 end,
    }
    local c = native.load "k.c"
    kernel "double" {
      name = "c",
      run = function(t, _, n)
        local given = 0
        for _, name in ipairs(names) do given = given + (t[name] and 1 or 0) end
        c.twice(t.X, t.Out, n.N, given // #names)
      end,
    }
    spec "double"
    sweep "s" { largest = 800 }
  ]]
  local kernel = [[
    void twice(const float *x, float *y, long n, float error) {
      for (long i = 0; i < n; i++) y[i] = 2 * x[i];
      if (n == 777) y[0] += error;
    }]]
  expect(1, { "Out (float32 [777])" }, specs.run(spec, { ["k.c"] = kernel }))
end)

it("a size is not stretched with a filler that only saturation hides", function()
  local spec = [[
    operator "gate" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
      shapes = { X = { "N" }, Out = { 1 } }, sizes = { N = { min = 1 } }, values = { X = { min = 0, max = 8 } },
      reference = function(t) return (t.X:sum(0, true) / 1e5):maximum(1) end,
    }
    kernel "gate" { name = "k", run = function(t) return (t.X:sum(0, true) / 1e5):maximum(1) end }
    spec "gate"
    sweep "s" {}
  ]]
  expect(0, {}, specs.run(spec))
end)
