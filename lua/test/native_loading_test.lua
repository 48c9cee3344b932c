-- The code that runs is the code on disk, and the user's own.
local shell = require "shell"
local expect = require("specs").expect

local ASAN = 'LD_PRELOAD="$(gcc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0 '

local function answer(folder, path, cflags, environment)
  local code = ('print("=" .. native.load(%q, { cflags = %q }):fn "int answer(void)"() .. ".")'):format(path, cflags)
  return folder:sh((environment or "") .. "opsh -e " .. shell.quote(code))
end

describe("a build is not stale after a change to", function()
  local ARCHIVE = "echo 'int v(void) { return %d; }' | cc -fPIC -c -xc - -o v.o && mkdir -p %s && ar rcs %s/libv.a v.o"
  local FROM_HEADER = "#include <v.h>\nint answer(void) { return V; }"
  local FROM_LIBRARY = "int v(void); int answer(void) { return v(); }"
  local function define(value, place)
    return ("mkdir -p %s && echo '#define V %d' >%s/v.h"):format(place, value, place)
  end

  for _, case in ipairs {
    { "a header, under -MD -MF", FROM_HEADER, "-Ib -MD -MF k.d -MP -dM", define(1, "b"), define(2, "b") },
    {
      "a header that was precompiled",
      FROM_HEADER,
      "-Ib",
      define(1, "b") .. " && cc -O2 -g -fPIC b/v.h -o b/v.h.gch",
      define(2, "b"),
    },
    { "the header that is found first", FROM_HEADER, "-Ia -I b", define(1, "b"), define(2, "a") },
    {
      "what __has_include finds",
      '#if __has_include("v.h")\n#define V 2\n#else\n#define V 1\n#endif\nint answer(void) { return V; }',
      "",
      "true",
      "touch v.h",
    },
    { "a nested response file", "int answer(void) { return V; }", "@a", "echo @b >a; echo -DV=1 >b", "echo -DV=2 >b" },
    { "a static library", FROM_LIBRARY, "-Lb -lv", ARCHIVE:format(1, "b", "b"), ARCHIVE:format(2, "b", "b") },
    {
      "the library found first",
      FROM_LIBRARY,
      "-La -Lb -lv",
      ARCHIVE:format(1, "b", "b"),
      ARCHIVE:format(2, "a", "a"),
    },
    {
      "a source among the flags",
      FROM_LIBRARY,
      "v.c -Werror",
      "echo 'int v(void) { return 1; }' >v.c",
      "sed -i s/1/2/ v.c",
    },
    {
      "a file that the assembler includes",
      [[__asm__(".data; v: .incbin \"v.bin\"; .text"); extern char v __attribute__((visibility("hidden")));
        int answer(void) { return v - '0'; }]],
      "",
      "echo 1 >v.bin",
      "echo 2 >v.bin",
    },
  } do
    local title, source, cflags, first, second = table.unpack(case)
    it(title, function()
      local folder <close> = shell.folder { ["k.c"] = source }
      expect(0, {}, folder:sh(first))
      expect(0, { "=1." }, answer(folder, "k.c", cflags))
      expect(0, {}, folder:sh(second))
      expect(0, { "=2." }, answer(folder, "k.c", cflags))
      assert.is_nil(folder:read "k.d")
    end)
  end

  it("a script that stands for the compiler", function()
    local folder <close> = shell.folder { ["k.c"] = "int answer(void) { return (char)200 < 0; }" }
    for value, flag in pairs { [0] = "-funsigned-char", [1] = "-fsigned-char" } do
      folder:write("mycc", ('exec cc %s "$@"'):format(flag))
      expect(0, { ("=%d."):format(value) }, answer(folder, "k.c", "", "CC='sh mycc' "))
    end
  end)
end)

it("a link is not stale after a change to a library that the compiler's script adds", function()
  local folder <close> = shell.folder { ["k.c"] = "int v(void); int answer(void) { return v(); }" }
  folder:write("mycc", '#!/bin/sh\ncase "$*" in *-shared*) exec cc "$@" v.o;; esac; exec cc "$@"')
  for value = 1, 2 do
    expect(
      0,
      {},
      folder:sh(("chmod +x mycc; echo 'int v(void) { return %d; }' | cc -fPIC -c -xc - -o v.o"):format(value))
    )
    expect(0, { ("=%d."):format(value) }, answer(folder, "k.c", "", "CC=./mycc "))
  end
end)

describe("the function that runs", function()
  local NAMESAKES = [[
    #include <stdlib.h>
    #include <string.h>
    float tanhf(float x) { return 30; }
    float lgammaf(float x) { return 10; }
    int crc32(void) { return 2; }
    static int early;
    __attribute__((constructor)) static void start(void) { early = tanhf(1); }
    int answer(void) { free(strdup("one allocator")); return early + lgammaf(1) + crc32(); }]]

  it("is the library's own, also under a sanitizer and in a constructor", function()
    local folder <close> = shell.folder { ["k.c"] = NAMESAKES }
    expect(0, {}, folder:sh "cc -shared -fPIC -fno-builtin k.c -o k.so")
    expect(0, { "=42." }, answer(folder, "./k.so", ""))
    expect(0, { "=42." }, answer(folder, "./k.so", "", ASAN))
    expect(0, { "=42." }, answer(folder, "k.c", "-fno-builtin -fsanitize=address", ASAN))
  end)

  it("is an error where only a dependency, or opsh, has one of the name", function()
    local folder <close> = shell.folder {
      ["k.c"] = "float expf(float); float tanhf(float x) { return expf(x); }",
      ["z.c"] = "int zlibCompileFlags(void); int answer(void) { return zlibCompileFlags(); }",
    }
    local code = 'native.load("k.c", { cflags = "-fvisibility=hidden" }):fn "float tanhf(float)"'
    expect(1, { "has no symbol 'tanhf'" }, folder:opsh("-e", code))
    expect(1, { "z.c does not link: nothing defines zlibCompileFlags." }, answer(folder, "z.c", ""))
  end)

  local BOTH =
    [[for _, path in ipairs { "1/k.so", "2/k.so" } do io.write(native.load(path):fn "int answer(void)"()) end]]
  local function both(files, commands)
    local folder <close> = shell.folder(files)
    expect(0, {}, folder:sh(("for V in 1 2; do mkdir $V && %s || exit; done"):format(commands)))
    expect(0, { "12" }, folder:opsh("-e", BOTH))
  end

  it("is from the library's own dependency, not a loaded one of that soname", function()
    both(
      { ["v.c"] = "int v(void) { return V; }", ["k.c"] = "int v(void); int answer(void) { return v(); }" },
      [[cc -shared -fPIC -DV=$V v.c -Wl,-soname,libz.so.1 -o $V/libz.so.1 &&
        cc -shared -fPIC k.c $V/libz.so.1 -Wl,-rpath,'$ORIGIN' -o $V/k.so]]
    )
  end)

  it("is from the shared library that the flags name, not the system's", function()
    local folder <close> = shell.folder {
      ["lib/z.c"] = "int zlibCompileFlags(void) { return 7; }",
      ["k.c"] = "int zlibCompileFlags(void); int answer(void) { return zlibCompileFlags(); }",
    }
    expect(0, {}, folder:sh "cd lib; cc -shared -fPIC z.c -Wl,-soname,libz.so.1 -o libz.so.1; ln -s libz.so.1 libz.so")
    expect(0, { "=7." }, answer(folder, "k.c", "-Llib -lz"))
    expect(0, { "=7." }, answer(folder, "k.c", "lib/libz.so.1"))
  end)

  it("is the library's own when a shared dependency calls back", function()
    both({
      ["d.c"] = "int v(void); int relay(void) { return v(); }",
      ["k.c"] = "int relay(void); int v(void) { return V; } int answer(void) { return relay(); }",
    }, "cc -shared -fPIC d.c -o libd.so && cc -shared -fPIC -DV=$V k.c -L. -ld -Wl,-rpath,$PWD -o $V/k.so")
  end)

  it("reads its own C++ table", function()
    both(
      { ["k.cc"] = 'inline volatile int table[] = { V }; extern "C" int answer() { return table[0]; }' },
      "g++ -std=c++17 -shared -fPIC -DV=$V k.cc -o $V/k.so"
    )
  end)

  it("and the reference of inverse do not share a BLAS", function()
    local folder <close> = shell.folder { ["k.c"] = "int answer(void) { return 7; } void dgetrf_(void) {}" }
    expect(0, {}, folder:sh "cc -shared -fPIC k.c -Wl,-soname,liblapack.so.3 -o liblapack.so.3")
    local user = [[assert(native.load("liblapack.so.3"):fn "int answer(void)"() == 7) ]]
    local ours = [[assert(ops.inverse(tensor { { 0, 2 }, { 4, 0 } }, { kernel = "reference" }):sum() == 0.75) ]]
    expect(0, {}, folder:opsh("-e", user .. ours))
    expect(0, {}, folder:opsh("-e", ours .. user))
  end)
end)

describe("an uninitialised heap block fails a kernel", function()
  local specs = require "specs"
  for _, allocation in ipairs { "malloc(16)", "realloc(calloc(1, 1), 64) + 32", "aligned_alloc(64, 64)" } do
    it("from " .. allocation, function()
      local body = "void *volatile a = malloc(16); free(a); volatile float *p = %s; right(x, y, n); y[0] += 0 * p[2];"
      expect(1, {}, specs.run(specs.doubling(body:format(allocation))))
    end)
  end

  it("from a sanitizer's `new`", function()
    local spec = specs.doubling "":gsub("k%.c", "k.cc")
    local source = [[extern "C" void twice(float *x, float *y, long n) {
      volatile float *p = new float[8];
      for (long i = 0; i < n; i++) y[i] = 2 * x[i] + 0 * p[3];
      delete[] p;
    }]]
    local folder <close> = shell.folder { ["a.lua"] = spec, ["k.cc"] = source }
    expect(1, { "uninitialised" }, folder:sh "KERNEL_FLAGS=-fsanitize=address opsh a.lua")
  end)

  it("under a preloaded allocator, which a sound kernel survives", function()
    local spec, files = specs.doubling [[
      float *volatile p = realloc(malloc(8), 16), *volatile q = malloc(16);
      right(x, y, n); if (getenv("FAULT")) y[0] += 0 * q[2];
      free(p); free(q);]]
    files["a.lua"], files["bump.c"] =
      spec, [[
      #include <stddef.h>
      #include <string.h>
      static _Alignas(64) char pool[1 << 30]; static _Atomic size_t used;
      void *malloc(size_t n) {
        size_t bytes = (n + 127) / 64 * 64, *block = (size_t *)(pool + (used += bytes) - bytes) + 8;
        return block[-2] = n, block[-1] = 1 << 28 | 2, block;
      }
      void *calloc(size_t n, size_t size) { return malloc(n * size); }
      void free(void *p) {}
      void *realloc(void *p, size_t n) {
        size_t old = p ? ((size_t *)p)[-2] : 0;
        return memcpy(malloc(n), p ? p : pool, old < n ? old : n);
      }]]
    local folder <close> = shell.folder(files)
    expect(0, {}, folder:sh "cc -shared -fPIC -fno-builtin bump.c -o bump.so")
    -- A sanitized opsh has an allocator already.
    if not require("opsh.core.native").has_symbol(nil, "__asan_init") then
      expect(0, { "1 passed" }, folder:sh "LD_PRELOAD=$PWD/bump.so opsh a.lua")
      expect(1, { "1 failed" }, folder:sh "FAULT=1 LD_PRELOAD=$PWD/bump.so opsh a.lua")
    end
  end)
end)
