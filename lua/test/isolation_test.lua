-- Each spec loads in a process of its own, and its verdict is the same alone and in any company.

local shell = require "shell"
local specs = require "specs"
local expect, run = specs.expect, specs.run

local RIGHT = "right(x, y, n);"
local PASSING = 'test "%s" (function() end)\n'

local function with_preamble(preamble, files)
  return { ["k.c"] = files["k.c"]:gsub("static void right", function(start)
    return preamble .. "\n" .. start
  end) }
end

describe("an accident while a spec loads", function()
  for body, words in pairs {
    ["_exit(0);"] = "exit(0)",
    ["raise(SIGSEGV);"] = "crashed with SIGSEGV",
    ["for (;;) pause();"] = "timed out",
  } do
    it("is reported as that: " .. words, function()
      local spec, files = specs.doubling(RIGHT)
      files = with_preamble(("__attribute__((constructor)) static void start(void) { %s }"):format(body), files)
      expect(2, { "a.lua did not load", words }, run(spec, files, "--timeout", words == "timed out" and "0.3" or "10"))
    end)
  end

  it("may be an endless loop in Lua, even under --list", function()
    expect(2, { "did not load", "timed out" }, run("while true do end", nil, "--list", "--timeout", "0.2"))
  end)
end)

describe("specs in company", function()
  it("share no globals and no library's state", function()
    local spec = 'local next = native.load("k.c"):fn "int next(void)" assert(next() == 1 and not G) _G.G = 1 '
      .. PASSING
    local folder <close> = shell.folder {
      ["k.c"] = "int next(void) { static int count; return ++count; }",
      ["a.lua"] = spec:format "a",
      ["b.lua"] = spec:format "b",
    }
    expect(0, { "2 passed" }, folder:opsh ".")
  end)

  it("are reported in order for any --jobs, however many they are", function()
    local files = {}
    for i = 1, 40 do
      files[("s/%02d.lua"):format(i)] = ('print "loads %d" '):format(i) .. PASSING:format(i)
    end
    local folder <close> = shell.folder(files)
    local serial = expect(0, { "loads 1\nloads 2\n", "40 passed" }, folder:opsh("s", "-v", "--jobs", "1"))
    assert.equal(serial, expect(0, {}, folder:opsh("s", "-v", "--jobs", "7")))
  end)

  it("may not repeat an id", function()
    local files = { ["b.lua"] = PASSING:format "t" }
    expect(2, { "b.lua:1", "first declared at a.lua:1" }, run(PASSING:format "t", files, "b.lua"))
  end)

  it("wait for a library, whose output is shown once", function()
    local folder <close> = shell.folder { ["lib.lua"] = '_G.N = 1 print "lib"', ["a.lua"] = "N = N + 1 " .. PASSING }
    assert.equal("lib\n1 passed, 0 failed\n", expect(0, {}, folder:opsh("lib.lua", "a.lua", "--jobs", "2")))
  end)

  it("may come from a pipe, and follow -e", function()
    local folder <close> = shell.folder()
    local command = [[echo 'test "t" (function() return N == 2 end)' | opsh -e N=1 /dev/stdin]]
    expect(1, { "replay: opsh -e N=1 /dev/stdin" }, folder:sh(command))
  end)

  it("keep a sanitizer to the spec that needs it", function()
    local spec, files = specs.doubling(RIGHT)
    local is_sanitized = require("opsh.core.native").has_symbol(nil, "__asan_init")
    files["b.lua"] = ([[test "t" (function()
      return require("opsh.core.native").has_symbol(nil, "__asan_init") == %s
    end)]]):format(is_sanitized)
    expect(0, { "2 passed" }, run(spec:gsub('os.getenv "KERNEL_FLAGS"', '"-fsanitize=address"'), files, "b.lua"))
  end)
end)

describe("under AddressSanitizer", function()
  local files = {
    ["k.cpp"] = 'extern "C" int caught(int n) { try { throw n; } catch (int thrown) { return thrown; } }',
  }
  local LOAD = 'native.load("k.cpp", { cflags = "-fsanitize=address" }):fn "int caught(int)"'

  it("C++ catches its exceptions, in a spec, inside a case and at the prompt after it", function()
    local folder <close> = shell.folder(files)
    folder:write("a.lua", ('_G.f = %s test "t" (function() return f(3) == 3 end)'):format(LOAD))
    folder:write("b.lua", ('test "u" (function() return %s(3) == 3 end)'):format(LOAD))
    expect(0, { "2 passed" }, folder:opsh("a.lua", "b.lua"))
    expect(0, { "1 passed", "41" }, folder:sh "echo 'f(41)' | opsh -i a.lua")
  end)
end)

describe("a variant of a spec", function()
  it("is a fresh process, which is given the same unit", function()
    local spec = [[
      package.loaded.probe = { look = function(unit, argument)
        local has_runtime = require("opsh.core.native").has_symbol(nil, "__asan_init")
        return { unit.case.id, argument.x:sum(), require("opsh.native").variant, has_runtime }
      end }
      assert(not (os.getenv "BROKEN" and require("opsh.native").variant), "no such build")
      test "t" (function()
        local found, _, _, why = require("opsh.sandbox.fresh").call("sanitized", "probe", "look", { x = ones(3) })
        print(why or table.unpack(found))
        print(table.unpack(found or {}))
      end)]]
    local folder <close> = shell.folder { ["a.lua"] = spec }
    expect(0, { "general/test/t\t3.0\tsanitized\ttrue" }, folder:opsh "a.lua")
    expect(0, { "no such build" }, folder:sh "BROKEN=1 opsh a.lua")
  end)
end)

describe("a pool of threads that starts while the spec loads", function()
  local POOL = [[
    #include <pthread.h>
    #include <semaphore.h>
    static sem_t go, done;
    static void *serve(void *unused) { for (;;) sem_wait(&go), sem_post(&done); }
    __attribute__((constructor)) static void start(void) {
      pthread_t thread;
      sem_init(&go, 0, 0), sem_init(&done, 0, 0), pthread_create(&thread, 0, serve, 0);
    }]]
  local function pooled(body, cases)
    local spec, files = specs.doubling("sem_post(&go); sem_wait(&done); " .. body, cases)
    return spec, with_preamble(POOL, files)
  end
  local CALL = 'ops.twice(ones(2, "float32"), { kernel = "mine" })'

  it("serves every kind of case", function()
    local spec, files = pooled(RIGHT, [[
      local inputs = { X = randn({ 8 }, "float32") }
      forward "f" { inputs = inputs }
      sweep "s" { largest = 9 }
      timing "t" { inputs = inputs, kernel = "mine", against = "reference", limit = 1e9 }
      test "u" (function() return allclose(]] .. CALL .. [[, { 2, 2 }) end)]])
    expect(0, { "4 passed" }, run(spec, files, "--timing"))
  end)

  it("lets a sweep's failure be found and shrunk", function()
    local spec, files = pooled(RIGHT .. "if (n > 4) y[n] = 0;", 'sweep "s" { largest = 9 }')
    expect(1, { "past the end of Out", "index 5 of 5" }, run(spec, files))
  end)

  it("serves a script and the prompt", function()
    local spec, files = pooled(RIGHT, ("print(%s:sum())"):format(CALL))
    local folder <close> = shell.folder(files)
    folder:write("a.lua", (spec:gsub('spec "twice"', "")))
    expect(0, { "4.0" }, folder:opsh("run", "a.lua"))
    folder:write("typed", 'dofile "a.lua"\nspec "twice"\nforward "f" { inputs = { X = ones(2, "float32") } }\n')
    expect(0, { "1 passed" }, folder:sh "opsh <typed")
  end)
end)

describe("what forks would share", function()
  local CASES = 'for n = 1, 4 do forward("n" .. n) { inputs = { X = randn({ n }, "float32") } } end'

  for what, start in pairs {
    ["a file's position"] = "static int count; if (!count) count = lseek(file, 1, SEEK_CUR);",
    ["shared memory"] = "static int count; if (!count) count = ++*page;",
  } do
    it("is each case's own: " .. what, function()
      local spec, files = specs.doubling(start .. RIGHT .. "if (count != 1) y[0] = 9;", CASES)
      local preamble = what == "shared memory"
          and "static int *page; CONSTRUCTOR { page = mmap(0, 4, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0); }"
        or 'static int file; CONSTRUCTOR { file = open("k.c", O_RDONLY); }'
      preamble = "#include <fcntl.h>\n#include <sys/mman.h>\n"
        .. preamble:gsub("CONSTRUCTOR", "__attribute__((constructor)) static void start(void)")
      expect(0, { "4 passed" }, run(spec, with_preamble(preamble, files)))
    end)
  end
end)

describe("memory that a library keeps from forks", function()
  it("is there in nested workers too", function()
    local case =
      'timing "t" { inputs = { X = ones(2, "float32") }, kernel = "mine", against = "reference", limit = 1e9 }'
    local spec, files = specs.doubling(RIGHT .. "++*page;", case)
    local preamble = [[
      #include <sys/mman.h>
      static int *page;
      __attribute__((constructor)) static void start(void) {
        page = mmap(0, 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(page, 4, MADV_DONTFORK);
      }]]
    expect(0, { "1 passed" }, run(spec, with_preamble(preamble, files), "--timing"))
  end)
end)

describe("as the first process of a container", function()
  it("opsh obeys SIGTERM", function()
    local folder <close> = shell.folder { ["a.lua"] = 'test "t" (function() os.execute "kill 1; sleep 5" end)' }
    local CONTAINER = "unshare --user --map-root-user --pid --fork "
    if folder:sh(CONTAINER .. "true") ~= 0 then
      return pending "this system allows no namespaces"
    end
    expect(143, {}, folder:sh(CONTAINER .. "opsh a.lua"))
  end)
end)

describe("a kernel that forks", function()
  local CASES = 'for n = 1, 7 do forward("n" .. n) { inputs = { X = randn({ n }, "float32") } } end'

  for _, child in ipairs { "return;", "exit(0);", "abort();" } do
    it("is judged alone when its child does " .. child, function()
      local body = ("if (!fork()) { %s } right(x, y, n); if (n == 7) y[0] = 9;"):format(child)
      expect(1, { "twice/forward/n7", "6 passed, 1 failed" }, run(specs.doubling(body, CASES)))
    end)
  end

  it("is timed alone", function()
    local body = "static int own; if (!own) own = getpid(); if (own != getpid()) kill(own, SIGKILL); "
      .. "if (!fork()) return; int wait(int *); wait(0); right(x, y, n);"
    local case =
      'timing "t" { inputs = { X = ones(2, "float32") }, kernel = "mine", against = "reference", limit = 1e9 }'
    local spec, files = specs.doubling(body, case)
    expect(0, { "1 passed" }, run(spec, files, "--timing"))
  end)

  it("can wait for a helper that it started while it loaded", function()
    local spec, files = specs.doubling(RIGHT .. "if (waitpid(helper, 0, WNOHANG) < 0) y[0] = 9;", CASES)
    local preamble = [[
      #include <sys/wait.h>
      static pid_t helper;
      __attribute__((constructor)) static void start(void) { if (!(helper = fork())) for (;;) pause(); }]]
    expect(0, { "7 passed" }, run(spec, with_preamble(preamble, files)))
  end)
end)
