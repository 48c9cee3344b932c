local parse = require("opsh.native.prototype").parse
local shell = require "shell"
local expect, holds = require("specs").expect, shell.holds

local function signature(text, typedefs)
  local name, result, parameters = parse(text, typedefs)
  local function brief(parameter)
    local star = parameter.passing == "pointer" and "*" or parameter.passing == "string" and "$" or ""
    return (parameter.const and star ~= "" and "const " or "") .. (parameter.dtypes[1] or "void") .. star
  end
  for i, parameter in ipairs(parameters) do
    parameters[i] = brief(parameter)
  end
  return ("%s %s(%s)"):format(brief(result), name, table.concat(parameters, ", "))
end

describe("a C prototype", function()
  local understood = {
    { "void f(void);", "void f()" },
    { "int f()", "int32 f()" },
    {
      'extern "C" API size_t f(const float *__restrict a, float const* const restrict, double *const b);',
      "uint64 f(const float32*, const float32*, float64*)",
    },
    {
      "/* a (b) */ unsigned f(unsigned char a, // x, y\r\n long unsigned int b, signed c, short int, long long)",
      "uint32 f(uint8, uint64, int32, int16, int64)",
    },
    {
      "__attribute__((nonnull(1), hot)) void *f(const int64_t s[static 4], float m[4][N], float (*p)[4]) __THROW;",
      "void* f(const int64*, float32*, float32*)",
    },
    {
      "const char *f(const char *s, signed char c, enum mode m, struct plan *p, _Bool b)",
      "const int8$ f(const int8$, int8, int32, void*, bool)",
    },
    { "void f(const _Float16 *h, uint16_t *bits, int half)", "void f(const float16*, uint16*, int32)" },
  }
  for _, case in ipairs(understood) do
    local text, expected = table.unpack(case)
    it(text, function()
      assert.equal(expected, signature(text))
    end)
  end

  it("may use a header's own type names", function()
    assert.equal(
      "void f(int64, const float32*)",
      signature("void f(idx n, const real *x)", { idx = "long", real = "float" })
    )
  end)

  it("is refused with the cause", function()
    for text, cause in pairs {
      ["void f(idx n)"] = "unknown type 'idx'",
      ["void f(real *x)"] = "unknown type 'real'",
      ["void f(long double x)"] = "long double",
      ["void f(float complex z)"] = "float complex cannot be passed",
      ["void f(unsigned __int128 n)"] = "unsigned __int128 cannot be passed",
      ["void f(int x" .. ("["):rep(999)] = "cannot read it from '[[",
      ["void f(struct s x)"] = "by value",
      ["void f(_Float16 x)"] = "by value",
      ["int f(const char *, ...)"] = "variable number",
      ["void f(int (*g)(int))"] = "function pointer",
      ["void f(int); void g(int);"] = "one prototype",
      ["void f(int x"] = "not closed",
      ["void *) f((int x)"] = "never opened",
      ["void f(struct (*p)[1])"] = "a name is missing after 'struct'",
      ["void __attribute__((int x)"] = "cannot read it from '__attribute__((",
      ["void f(int x,)"] = "type is missing",
      ["f(int x)"] = "return type",
      ["void f(int x = 1)"] = "cannot read it from '= 1)'",
    } do
      holds(select(2, pcall(parse, text)), cause)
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
