local shell = require "shell"
local expect, holds = require("specs").expect, shell.holds

local libm = native.load "libm.so.6"

-- What the prototype says of `f` must agree with the plain C, and disagree with the other.
local function means(text, plain, other, typedefs)
  local function signature(code)
    return assert(require("opsh.native.probe").ask(nil, code)).signatures.pasted
  end
  local function difference(declaration)
    local pasted = require("opsh.native.prototype").read(text, typedefs or {}, function() end)
    assert.equal("f", pasted.name)
    local compiled = signature(declaration:gsub("f%(", "(*opsh_typeof_pasted)(") .. ";")
    return require("opsh.core.types").contradiction(signature(pasted.code), compiled)
  end
  assert.is_nil(difference(plain))
  assert.is_string(difference(other))
end

describe("a C prototype", function()
  for _, case in ipairs {
    { "void f(void);", "void f(void)", "void f(int)" },
    { "int f()", "int f(void)", "long f(void)" },
    {
      'extern "C" API size_t f(IN const float *__restrict a, float const* const restrict, double &b);',
      "long f(float *, float *, double *)",
      "long f(float *, float *, float *)",
    },
    {
      "/* a (b) */ unsigned f(unsigned char a, // x, y\r\n long unsigned int b, signed c, short int, long long)",
      "unsigned f(unsigned char, long, int, short, long)",
      "unsigned f(signed char, long, int, short, long)",
    },
    {
      "__attribute__((nonnull(1), hot)) void *f(const int64_t s[static 4], float m[4][N], float (*p)[4]) __THROW;",
      "void *f(long *, float *, float *)",
      "void *f(long *, float **, float *)",
    },
    {
      "const char *f(const char *s, enum mode m, struct plan *p, bool b, int (*g)(int n))",
      "char *f(char *, int, void *, _Bool, int (*)(int))",
      "char *f(char *, int, void *, int, int (*)(int))",
    },
    {
      "void f(const _Float16 *h, uint16_t bits, int half, int linux)",
      "void f(unsigned short *, unsigned short, int, int)",
      "void f(float *, unsigned short, int, int)",
    },
  } do
    it(case[1], function()
      means(table.unpack(case))
    end)
  end

  it("may use a header's own type names", function()
    means(
      "void f(idx n, const real *x)",
      "void f(long, float *)",
      "void f(int, float *)",
      { idx = "long", real = "float" }
    )
  end)

  it("tells the half-width floats apart, on any compiler", function()
    local never_called = libm:fn "void cos(_Float16 *h, const __bf16 *b, int last)"
    local half, brain = ones(1, "float16"), ones(1, "bfloat16")
    holds(select(2, pcall(never_called, brain, brain, 0)), "(_Float16 *h) must be a tensor of float16, got bfloat16")
    holds(select(2, pcall(never_called, half, half, 0)), "(const __bf16 *b) must be a tensor of bfloat16, got float16")
    holds(select(2, pcall(never_called, half, brain, nil)), "argument 3 (int last)")
  end)

  it("is refused with the cause", function()
    for text, cause in pairs {
      ["void f(idx n)"] = "unknown type 'idx'",
      ["void f(real *x)"] = "unknown type 'real'",
      ["void f(long double x)"] = "long double",
      ["void f(unsigned __int128 n)"] = "parameter 1, a ",
      ["void f(int x" .. ("["):rep(999)] = "cannot read it from '[[",
      ["void f(struct s x)"] = "by value",
      ["void f(_Float16 x)"] = "by value",
      ["int f(const char *, ...)"] = "variable number",
      ["void f(long char c)"] = "char",
      ["void f(int); void g(int);"] = "one prototype",
      ["void f(int x"] = "not closed",
      ["void *) f((int x)"] = "never opened",
      ["void f(struct (*p)[1])"] = "a name is missing after 'struct'",
      ["void __attribute__((int x)"] = "cannot read it from '__attribute__((",
      ["void f(int x,)"] = "type is missing",
      ["f(int x)"] = "return type",
      ["void f(int x = 1)"] = "cannot read it from '= 1)'",
    } do
      holds(select(2, pcall(libm.fn, libm, text)), cause)
    end
  end)
end)

describe("a native library", function()
  local SOURCE = [[
    #include <stdint.h>
    #include "the factor.h"
    double sum(const int32_t *x, uint8_t n) { double s = 0; while (x && n--) s += x[n]; return FACTOR * s; }
    int8_t negate(int8_t v) { return -v; }
    void fill(float *x, float v) { *x = v; }]]

  local function project()
    return shell.folder {
      ["it's ä/k.c"] = SOURCE,
      ["it's ä/the factor.h"] = "#ifndef FACTOR\n#define FACTOR 1\n#endif\n",
    }
  end

  local function call(folder, code, flags)
    local prelude = [[local lib = native.load("it's ä/k.c", { cflags = %q })
      local sum, fill = lib:fn "double sum(const int32_t *x, uint8_t n)", lib:fn "void fill(float *x, float v)" ]]
    return folder:opsh("-e", prelude:format(flags or "") .. code)
  end

  it("takes tensors, lists and nil, and checks them first", function()
    local folder <close> = project()
    local output = expect(
      0,
      { "3.0\t7.0\t0.0\t-5\n" },
      call(
        folder,
        [[
      print(sum(tensor({ 1, 2 }, "int32"), 2), sum({ 3, 4 }, 2.0), sum(nil, 0), lib:fn "int8_t negate(int8_t)"(5))
      print(pcall(sum, ones(2), 2)) print(pcall(sum, { 1 })) print(pcall(sum, { 1 }, 256))
      print(pcall(sum, { 1.5 }, 1)) print(pcall(sum, {}, "1")) print(pcall(fill, { 1 }, 1))]]
      )
    )
    holds(output, "argument 1 (const int32_t *x) must be a tensor of int32, got float64", "takes 2 arguments, got 1")
    holds(output, "fits uint8, got 256", "fits int32, got 1.5", 'got the string "1"', "only a const pointer")
  end)

  it("is compiled again only when its source, a header or its flags change", function()
    local folder <close> = project()
    local function builds()
      return select(2, folder:sh "ls -i .cache/opsh/kernels/*.so")
    end
    expect(0, { "1.0" }, call(folder, "print(sum({ 1 }, 1))"))
    local first = builds()
    expect(0, { "1.0" }, call(folder, "print(sum({ 1 }, 1))"))
    assert.equal(first, builds())
    expect(0, { "5.0" }, call(folder, "print(sum({ 1 }, 1))", "-DFACTOR='(2 + 3)'"))
    folder:write("it's ä/the factor.h", "#define FACTOR 2\n")
    expect(0, { "2.0" }, call(folder, "print(sum({ 1 }, 1))"))
    folder:write("it's ä/k.c", (SOURCE:gsub("s %+=", "s -=")))
    expect(0, { "-2.0" }, call(folder, "print(sum({ 1 }, 1))"))
  end)

  it("shows compiler errors and missing symbols plainly, and runs no flag as a command", function()
    local folder <close> = project()
    expect(1, { "has no symbol 'summ'" }, call(folder, 'lib:fn "int summ(void)"'))
    expect(1, { "does not compile", "k.c:3" }, call(folder, "", "-DFACTOR=}"))
    expect(1, { "does not compile" }, call(folder, "", "; touch made $(touch made)"))
    assert.is_nil(folder:read "made")
    expect(1, { "nope.c: no such file" }, folder:opsh("-e", 'native.load "nope.c"'))
    expect(1, { "cannot load libnope.so" }, folder:opsh("-e", 'native.load "libnope.so"'))
  end)

  it("works with no home folder, and keeps -ffast-math to itself", function()
    local folder <close> = project()
    folder:write("s.lua", [[native.load("it's ä/k.c", { cflags = "-ffast-math" }) print(tonumber "1e-308" / 4 > 0)]])
    expect(0, { "true" }, folder:sh "env -u HOME -u XDG_CACHE_HOME TMPDIR=$PWD opsh run s.lua")
  end)
end)
