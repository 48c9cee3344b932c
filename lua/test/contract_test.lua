-- For each key of `buffers`: a sound kernel that uses all of its freedom, and faults that show only through it.

local shell = require "shell"
local specs = require "specs"

local expect = specs.expect
local FIXTURES = shell.root .. "/lua/test/contracts/"

-- One folder for all, so that the C files are compiled once.
local folder

setup(function()
  folder = shell.folder()
  assert.equal(0, folder:sh(("cp %s* ."):format(shell.quote(FIXTURES))))
end)

teardown(function()
  folder:__close()
end)

local function sweep(kernel, fault, file)
  return folder:sh(("FAULT=%d opsh %s --kernel %s --filter sweep"):format(fault, file or "kernels.lua", kernel))
end

-- One written case meets every layout. Only a fault that needs particular values takes a sweep.
local function check(kernel, fault)
  if kernel == "dtype" or kernel == "format" then
    return sweep(kernel, fault)
  end
  return folder:sh(("FAULT=%d opsh kernels.lua --kernel %s --filter written"):format(fault, kernel))
end

-- The fixture's operators and kernels, with other cases.
local function run_cases(cases, fault, options)
  local declarations = folder:read("kernels.lua"):match "^(.*)\nfor _, name in ipairs"
  folder:write("cases.lua", declarations .. "\n" .. cases)
  return folder:sh(("FAULT=%d opsh cases.lua %s"):format(fault or 0, options or ""))
end

describe("a sound kernel", function()
  it("passes with every freedom of its contract", function()
    expect(0, { "14 passed, 0 failed" }, folder:opsh "kernels.lua")
  end)

  it("passes though its rounding depends on the number of threads", function()
    expect(0, { "1 passed" }, sweep("threaded", 0, "threads.lua"))
  end)
end)

describe("a fault is caught, with the layout that shows it:", function()
  for _, fault in ipairs {
    { "a batch stride derived from the rows'", "rows", 1, "only when X has strides" },
    { "one buffer's stride used for another", "rows", 4, "Out has strides", " and X has strides" },
    { "matching strides taken for dense ones", "rows", 5, "and X has strides", "and Y has strides" },
    { "padding read after the last row", "rows", 7, "past the end of X", "when X has strides" },
    { "padding multiplied by zero", "rows", 8, "only when X has strides" },
    { "padding in a maximum", "rows", 9, "only when X has strides" },
    { "padding zeroed", "rows", 10, "wrote the padding after row [0, 0] of Out", "only when Out has strides" },
    { "an input's padding copied to an output's", "rows", 11, "wrote the padding after row" },
    { "an input's padding written", "rows", 12, "wrote the padding after row [0, 0] of X" },
    { "an inner stride ignored", "any", 2, "only when X has strides" },
    { "a strided path that is not safe in place", "any", 6, "only when Out is X and Out has strides" },
    { "a stride of 0 taken for an error", "any", 3, "when Y has strides [4, 0, 1]" },
    { "the second input overwritten before it is read", "aliases", 1, "only when Out is Y" },
    { "working only in place", "aliases", 2, "left Out unwritten" },
    { "a tail that overlaps the last vector", "aliases", 3, "Out (float32 [9])", "only when Out is X" },
    { "state read after its update", "updates", 1, "MOut is the memory of M" },
    { "= for +=", "accumulates", 1, "it overwrites Out, to which it must add" },
    { "= for += in the tail", "accumulates", 2, "Out (float32 [9])" },
    { "a sum taken to be positive", "accumulates", 3, "Out started with values" },
    { "more alignment than was promised", "alignment", 1, "assumes alignment" },
    { "another buffer's alignment", "alignment", 2, "assumes alignment" },
    { "a read beyond the allowance", "overread", 1, "past the end of X", "`overread` allows 12 bytes" },
    { "the allowance multiplied by zero", "overread", 2, "the bytes beside its buffers" },
    { "the allowance written", "overread", 3, "wrote out of bounds" },
    { "a bit of a float16 lost", "dtype", 1, "Out (float64" },
    { "a subnormal float16 flushed", "dtype", 2, "Out (float64" },
    { "a scale's sign dropped", "format", 1, '"uint8")' },
    { "a subnormal scale flushed", "format", 2, '"uint8")' },
    { "one code misread", "format", 3, '"uint8")' },
    { "packed rows taken to be dense", "format", 4, "only when Weight has strides" },
    { "scratch read before it is written", "scratch", 1, "its scratch" },
    { "scratch overrun", "scratch", 2, "past the end of scratch" },
    { "scratch assumed to be better aligned", "scratch", 3, "assumes alignment" },
    { "an over-read in `prepare`", "prepare", 1, "past the end of X", "in plan_create" },
    { "a stray write in `release`", "prepare", 2, "before the start of Out", "in plan_destroy" },
    { "saved state that the gradient misreads", "opaque", 1, "dX (float32" },
    { "a gradient that assumes a dense dOut", "opaque", 2, "when dOut has strides [0]" },
    { "= for += in a gradient", "opaque", 3, "it overwrites dX" },
  } do
    it(fault[1], function()
      expect(1, { table.unpack(fault, 4) }, check(fault[2], fault[3]))
    end)
  end

  it("a read between an aligned buffer's end and its guard, by AddressSanitizer", function()
    local command = "KERNEL_FLAGS=-fsanitize=address FAULT=%d opsh kernels.lua --filter total/forward"
    expect(0, {}, folder:sh(command:format(0)))
    expect(
      1,
      { "read out of bounds, 1 element (4 bytes) past the end of X" },
      folder:sh(command:format(3) .. " --kernel alignment")
    )
  end)

  it("work divided unevenly among more than two threads", function()
    expect(1, { "only when it has 3 OpenMP threads" }, sweep("threaded", 1, "threads.lua"))
  end)

  it("no more threads than cores assumed", function()
    expect(1, {}, sweep("threaded", 2, "threads.lua"))
  end)
end)

describe("a sweep", function()
  it("finds a size that matters only with strides, and gives it more than one row", function()
    local source = [[
      void copy(const float *x, long stride, float *out, long rows, long n) {
        if (stride != n && n == 77) stride = n;
        for (long r = 0; r < rows; r++)
          for (long i = 0; i < n; i++) out[r * n + i] = x[r * stride + i];
      }]]
    local spec = [[
      local c = native.load "k.c"
      operator "same" {
        inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
        shapes = { X = { "M", "N" }, Out = { "M", "N" } },
        reference = function(t) return t.X end,
      }
      kernel "same" {
        name = "mine", buffers = { X = { strides = "rows" } },
        run = function(t, _, n) c.copy(t.X, t.X:stride(0), t.Out, n.M, n.N) end,
      }
      spec "same"
      sweep "all" { largest = 80 }]]
    expect(1, { "Out (float32 [2, 77])", "only when X has strides" }, specs.run(spec, { ["k.c"] = source }))
  end)
end)

describe("a failure", function()
  for _, fault in ipairs { { "rows", 5 }, { "aliases", 3 }, { "accumulates", 2 }, { "format", 2 } } do
    it("of " .. fault[1] .. " replays as the case that is printed", function()
      local output = expect(1, {}, sweep(fault[1], fault[2]))
      local case, option = output:match "\n    (spec .-\n    })\n", "--kernel " .. fault[1]
      expect(1, { output:match "\n  ([^\n]*)" }, run_cases(case, fault[2], option))
      expect(0, { "1 passed" }, run_cases(case, 0, option))
    end)
  end
end)

describe("a timing case", function()
  local function timed(op, inputs, kernel)
    local case = 'spec %q timing "t" { inputs = { %s }, kernel = %q, against = "reference", limit = 1e9 }'
    return expect(0, { "1 passed" }, run_cases(case:format(op, inputs, kernel), 0, "--timing --kernel " .. kernel))
  end
  local VECTOR = 'randn({ 64 }, "float32")'

  it("honours every contract, and times no glue", function()
    for _, output in ipairs {
      timed("step", ("P = %s, M = %s, G = %s"):format(VECTOR, VECTOR, VECTOR), "updates"),
      timed("twice", "X = " .. VECTOR, "accumulates"),
      timed("twice", "X = " .. VECTOR, "scratch"),
      timed("twice", "X = " .. VECTOR, "prepare"),
      timed("total", "X = " .. VECTOR, "alignment"),
      timed("blend_flat", ("X = %s, Y = %s"):format(VECTOR, VECTOR), "dtype"),
      timed("gemv", 'Weight = randn({ 3, 64 }, "float32"), X = ' .. VECTOR, "format"),
    } do
      assert.falsy(output:find "with its Lua")
    end
  end)

  it("prepares once a round, and gives an in-place kernel the same values each time", function()
    local spec = [[
      local prepared = 0
      kernel "reverse" {
        name = "mine", buffers = { Out = { updates = "X" } },
        prepare = function() prepared = prepared + 1 return { first = 0 } end,
        run = function(t, attrs)
          assert(t.X:get(0) == t.first and prepared < 20)
          t.Out:assign(t.X:flip(0))
        end,
      }
      spec "reverse"
      timing "t" { inputs = { X = arange(4) }, attrs = { axis = 0 }, kernel = "mine", against = "tuned", limit = 1e9 }]]
    expect(0, { "1 passed" }, specs.run(spec, nil, "--timing"))
  end)
end)
