-- The traced and the sanitized builds of a source.
local shell = require "shell"
local expect = require("specs").expect

local COMPILERS = { "gcc", os.execute "command -v clang >/dev/null" and "clang" or nil }

local function run(files, environment, ...)
  local folder <close> = shell.folder(files)
  return folder:sh(environment .. " opsh " .. table.concat({ ... }, " "))
end

describe("a traced build", function()
  local SOURCE = [[
#include "k.h"
#include <stdlib.h>
static int never(int n) {
  return n * 3;
}
static int (*const table[])(int) = { never };
int other_kernel(int n) {
  return n + 1;
}
int f(long n, int mode) {
  int sum = 0;
  for (long i = 0; i < n; i++)
    sum += twice(1);
  if (n == 777 && mode > -5)
    sum += 1;
  switch (mode) {
  case 40:
    sum += table[n](sum);
    break;
  case 41:
    abort();
  case 42:
    sum += 2;
  }
  return sum;
}]]
  local HEADER = "static inline int twice(int x) {\n  return 2 * x;\n}"
  local SCRIPT = [[
    local coverage, workers = require "opsh.native.coverage", require "opsh.sandbox.worker"
    local f = native.load "k.c":fn "int f(long n, int mode)"
    local function find(trace, constant)
      for _, c in ipairs(trace.comparisons) do if c.is_constant and c.constant == constant then return c end end
    end
    local function missed(seen)
      local lines = coverage.lines(seen)
      assert(#lines.files == 2 and lines.files[2].path:find "k.h$" and lines.ran < lines.total)
      return table.concat(lines.files[1].missed, " ")
    end
    local recorder = coverage.recorder()
    assert(coverage.prepare())
    workers.isolate(function() assert(coverage.start(recorder)) f(3, 41) end, 60)
    local crashed, seen = coverage.take({}, recorder), {}
    assert(find(crashed, 41).equal)

    assert(coverage.start())
    assert(f(3, 0) == 6)
    local first = coverage.take(seen)
    assert(first.new == #first.edges and first.edges[1] == crashed.edges[1])
    local c = find(first, 777)
    assert(c.operand == 3 and c.below and not c.equal and not c.above and find(first, 42).operand == 0)
    print("missed " .. missed(seen) .. ".")
    f(300, 0)
    local second = coverage.take(seen)
    assert(second.new == 0 and second.steps > 50 * first.steps / 2)
    f(777, 42) f(800, 42)
    local third = coverage.take(seen)
    c = find(third, 777)
    assert(third.new > 0 and c.equal and c.above and c.nearest == 777 and (find(third, -5) or find(third, -4)))
    print("then " .. missed(seen) .. ".")]]

  for _, compiler in ipairs(COMPILERS) do
    it("gives edges, comparisons and lines, even after a crash, with " .. compiler, function()
      local files = { ["k.c"] = SOURCE, ["k.h"] = HEADER, ["s.lua"] = SCRIPT }
      local output = expect(0, {}, run(files, "CC=" .. compiler, "run s.lua"))
      assert.matches("missed 3 4 15 18 19 21 23%.\nthen 3 4 18 19 21%.", output)
    end)
  end

  it("has the state that the spec set while it loaded", function()
    local source = [[
      #include <stdlib.h>
      struct plan { int (*step)(void); };
      static int mode; static const float *kept;
      static int step(void) {
        return mode + kept[0];
      }
      void set(int m, float *table) { mode += m; table[1] *= 2; kept = table; }
      struct plan *create(void) { struct plan *p = malloc(sizeof *p); p->step = step; return p; }
      void destroy(struct plan *p) {
        if (!p)
          abort();
        free(p);
      }
      int run(struct plan *p) { return p->step(); }]]
    local spec = [[
      local lib, coverage = native.load "k.c", require "opsh.native.coverage"
      local create, run, numbers = lib:fn "void *create(void)", lib:fn "int run(void *)", ones(2, "float32")
      lib:fn "void set(int, float *)"(30, numbers)
      numbers:set(0, 12)
      lib:fn "void destroy(void *)"(create())
      local plan = create()
      test "t" (function()
        local seen = {}
        assert(coverage.start())
        assert(run(plan) == 42 and numbers:get(1) == 2)
        coverage.take(seen)
        assert(#coverage.lines(seen).files[1].missed == 0)
      end)]]
    expect(0, { "1 passed" }, run({ ["k.c"] = source, ["s.lua"] = spec }, "", "s.lua"))
  end)

  it("counts no line of code that the linker discarded", function()
    local files = {
      ["k.c"] = "volatile int v; static __attribute__((used)) void dead(void) {\n"
        .. ("v++;\n"):rep(2000)
        .. "}\nint f(void) { return v; }",
      ["s.lua"] = [[
        local c, coverage = native.load("k.c", { cflags = "-Wl,--gc-sections" }), require "opsh.native.coverage"
        local seen = {}
        assert(coverage.start()) c.f() coverage.take(seen)
        print("total " .. coverage.lines(seen).total .. ".")]],
    }
    expect(0, { "total 1." }, run(files, "", "run s.lua"))
  end)

  it("records threads, and is optimised if it must be", function()
    local source = [[
      inline int odd(int i) { return i % 2; }
      int f(int n) {
        int sum = 0;
        #pragma omp parallel for reduction(+ : sum) num_threads(4)
        for (int i = 0; i < n; i++) sum += i == 12345 ? n : odd(i);
        return sum;
      }]]
    local script = [[
      local module = require "opsh.native"
      assert(not module.has_sources() and not module.uses_threads())
      local f = native.load("k.c", { cflags = "-fopenmp" }):fn "int f(int)"
      assert(module.has_sources() and module.uses_threads())
      assert(module.coverage.start())
      assert(f(20000) == 29999)
      for _, c in ipairs(module.coverage.take().comparisons) do
        if c.constant == 12345 then print(c.below, c.equal, c.above) end
      end]]
    expect(0, { "true\ttrue\ttrue" }, run({ ["k.c"] = source, ["s.lua"] = script }, "CC=gcc", "run s.lua"))
  end)

  it("that does not build is a reason, not an error", function()
    local files = {
      ["k.c"] = "int f(void) { return 1; }",
      ["mycc"] = 'case "$*" in *coverage*) echo "no such option"; exit 1;; esac; exec cc "$@"',
      ["s.lua"] = [[local f = native.load "k.c":fn "int f(void)"
        print(require("opsh.native.coverage").start()) assert(f() == 1)]],
    }
    expect(0, { "nil\tthe traced build failed", "no such option" }, run(files, "CC='sh mycc'", "run s.lua"))
  end)
end)

describe("the sanitized build", function()
  local SOURCE = [[
    #include <stdint.h>
    #include <stdlib.h>
    #include <string.h>
    int harmless(int zero, float big) {
      char bytes[16] = { 0 }, *nothing = zero ? bytes : NULL;
      float rows[2][2] = { { 0 } }, empty[zero];
      memcpy(nothing + zero, empty, zero);
      int unused = (int)big;
      return *(int32_t *)(bytes + 1 + zero) + rows[0][3 + zero] + (zero ? unused : 0) + ((zero - 1) << 31 < 0)
        + (1.0f / zero > 0);
    }
    int heap(int n) { volatile char *p = malloc(n); return p[n]; }
    int stack(int n) { volatile char a[8] = { 0 }; return a[n]; }
    int product(int n) { return n * (1 << 28); }
    int shift(int n) { return 1u << 4 * n; }]]

  for _, compiler in ipairs(COMPILERS) do
    it("stops at faults and at nothing else, with " .. compiler, function()
      local folder <close> = shell.folder { ["k.c"] = SOURCE }
      local function call(code)
        local start = 'CC=%s LD_PRELOAD="$(gcc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0:symbolize=0 '
        local script = 'require("opsh.native").variant = "sanitized" print(native.load "k.c":fn ' .. code .. ")"
        return folder:sh(start:format(compiler) .. "opsh -e " .. shell.quote(script))
      end
      local output = expect(0, {}, call '"int harmless(int, float)"(0, 1e30)')
      assert.matches("%f[^\n%z]2\n$", output)
      assert.falsy(output:find "runtime error")
      for name, report in pairs {
        heap = "heap-buffer-overflow",
        stack = "stack-buffer-overflow",
        product = "signed integer overflow",
        shift = "shift exponent 32",
      } do
        local status, printed = call(('"int %s(int)"(8)'):format(name))
        assert.not_equal(0, status)
        shell.holds(printed, report)
      end
    end)
  end
end)
