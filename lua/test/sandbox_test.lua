local shell = require "shell"
local specs = require "specs"
local doubling, expect = specs.doubling, specs.expect

local function run(body, cases, fields, ...)
  local spec, files = doubling(body, cases, fields)
  return specs.run(spec, files, ...)
end

local THREE_CASES = [[
  for n = 1, 3 do forward("n = " .. n) { inputs = { X = ones(n, "float32") } } end]]

-- Spoils the size of a freed block, so that malloc aborts from then on, even while the crash is being recorded.
local DAMAGE_HEAP = "volatile long *volatile a = malloc(9000), *volatile b = malloc(9000); free((void *)a); a[-1] = 0;"

describe("an accident fails its case alone", function()
  local accidents = {
    { "*(volatile int *)0 = 1;", "SIGSEGV", "null pointer", "in twice at k.c:9" },
    { "void (*volatile nowhere)(void) = 0; nowhere();", "SIGSEGV", "null pointer" },
    { 'printf("last words"); abort();', "SIGABRT", "| last words" },
    { "exit(0);", "exit(0)", "in twice at k.c:9" },
    { "_exit(0);", "exit(0)", "in twice" },
    { "raise(SIGKILL);", "SIGKILL" },
    { "volatile char deep[999]; deep[0] = 1; twice(x, y, n); y[0] = deep[0];", "SIGSEGV", "in twice" },
    { DAMAGE_HEAP .. " abort();", "SIGABRT", "in twice" },
    { "for (;;) {}", "timed out", "in twice at k.c:9" },
    { "sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); for (;;) pause();", "timed out" },
  }
  for _, accident in ipairs(accidents) do
    it(accident[1], function()
      local body = ("if (n == 2) { %s } right(x, y, n);"):format(accident[1])
      local timeout = accident[2] == "timed out" and "1" or "60"
      expect(
        1,
        { "n = 2 [mine]", "2 passed, 1 failed", table.unpack(accident, 2) },
        run(body, THREE_CASES, nil, "--timeout", timeout)
      )
    end)
  end

  it("as does a test that never ends", function()
    expect(
      1,
      { "the test timed out" },
      specs.run('test "t" (function() while true do end end)', nil, "--timeout", "0.1")
    )
  end)

  it("with the same report for any number of workers", function()
    local body = "static int calls; if (n == 2) abort(); right(x, y, n); if (++calls > 9) y[0] = 0;"
    local one = expect(1, { "2 passed, 1 failed" }, run(body, THREE_CASES, nil, "--jobs", "1"))
    assert.equal(one, expect(1, {}, run(body, THREE_CASES, nil, "--jobs", "5")))
  end)

  it("or, through `ops`, raises an error and lets the script go on", function()
    local script, files = doubling(
      "if (n == 2) abort(); right(x, y, n);",
      [[
      print(pcall(ops.twice, ones(2, "float32"), { kernel = "mine" }))
      print(ops.twice(ones(1, "float32"), { kernel = "mine" }):get(0))]]
    )
    local folder <close> = shell.folder(files)
    folder:write("s.lua", (script:gsub('spec "twice"', "")))
    expect(0, { "false\tkernel 'mine' of twice crashed with SIGABRT", "\n2.0\n" }, folder:opsh("run", "s.lua"))
  end)

  for _, signal in ipairs { "TERM", "KILL" } do
    it("and SIG" .. signal .. " to the supervisor leaves no process, not even the kernel's child", function()
      local spec, files =
        doubling 'FILE *f = fopen(fork() ? "worker" : "child", "w"); fputs("up", f); fclose(f); for (;;) pause();'
      local folder <close> = shell.folder(files)
      folder:write("a.lua", spec)
      -- Every process of the run holds the pipe, so `cat` ends only when none is left.
      local command = "{ opsh a.lua --timeout 1000 3>&1 & until [ -s worker -a -s child ]; do sleep 0.01; done; "
        .. "kill -%s $!; } | timeout 100 cat"
      expect(0, {}, folder:sh(command:format(signal)))
    end)
  end
end)

describe("with no rebuild, a kernel is caught", function()
  local faults = {
    { "right(x, y, n); y[n + 2] = 0;", "wrote out of bounds, 3 elements (12 bytes) past the end of Out" },
    { "right(x, y, n); y[-1] = 0;", "wrote out of bounds, 1 element (4 bytes) before the start of Out" },
    { "right(x, y, n); (void)((volatile float *)x)[n];", "read out of bounds, 1 element (4 bytes) past the end of X" },
    { "right(x, y, n); (void)((volatile float *)x)[-99999];", "99999 elements (399996 bytes) before the start of X" },
    { "right(x, y, n); volatile long widened = ((int *)x)[n];", "read out of bounds" },
    { "right(x, y, n); x[3] = 0;", "changed its input X", "element 3" },
    { "volatile float *v = x, kept = x[1]; v[1] = 0; v[1] = kept; right(x, y, n);", "changed its input X" },
    { "right(x, y, n - 3);", "left Out unwritten: 3 of 8", "only the last 3 of axis 0" },
    { "right(x + 1, y, n);", "read out of bounds, 1 element (4 bytes) past the end of X" },
    { "right(x - 1, y, n);", "before the start of X" },
    { "for (long i = 0; i < n; i++) y[i] += 2 * x[i];", "reads Out before it is written" },
    { "for (long i = 0; i < n; i++) y[i] = 0 * y[i] + 2 * x[i];", "reads Out before it is written" },
    { "volatile float local[99]; right(x, y, n); y[0] += 0 * local[n + 1];", "uninitialised memory" },
    { "right(x, y, n); if ((uintptr_t)y % 16) y[0] = 0;", "assumes alignment" },
    {
      "if ((uintptr_t)x % 16 == 0 && (uintptr_t)y % 16) raise(SIGBUS); right(x, y, n);",
      "SIGBUS",
      "assumes alignment",
    },
    { "static int called; right(x, y, n); y[0] += called; called = 1;", "keeps state between calls" },
    {
      "static int calls; right(x, y, n); y[0] *= 1 + 1.2e-7f * (calls++ % 2);",
      "different results for identical calls",
    },
    { "right(x, y, n); fesetround(FE_UPWARD);", "floating-point control state", "rounding mode" },
  }
  for _, fault in ipairs(faults) do
    it(fault[1], function()
      expect(1, { table.unpack(fault, 2) }, run(fault[1]))
    end)
  end

  it("overrunning a workspace or a list", function()
    local spec, files = doubling "right(x, y, n); (void)((volatile float *)x)[n];"
    expect(1, { "past the end of argument 1, x" }, specs.run((spec:gsub("twice%(t.X,", "twice(t.X:copy(),")), files))
  end)

  it("but not for what it declares", function()
    expect(0, {}, run("if ((uintptr_t)x % 64 || (uintptr_t)y % 64) abort(); right(x, y, n);", nil, "alignment = 64"))
    local wobbly = "static int calls; right(x, y, n); y[0] *= 1 + 1.2e-7f * (calls++ % 2);"
    expect(0, {}, run(wobbly, nil, "deterministic = false"))
  end)

  it("by a sanitizer, if it was built with one", function()
    local function sanitized(flag, body)
      local spec, files = doubling(body)
      local folder <close> = shell.folder(files)
      folder:write("a.lua", spec)
      return folder:sh(("KERNEL_FLAGS=-fsanitize=%s opsh a.lua"):format(flag))
    end
    expect(
      1,
      { "sanitizer", "signed integer overflow" },
      sanitized("undefined", "volatile int i = INT32_MAX; i += (int)n; right(x, y, n);")
    )
    expect(
      1,
      { "heap-buffer-overflow" },
      sanitized("address", "volatile char *p = malloc(n); p[n] = 1; right(x, y, n);")
    )
  end)
end)
