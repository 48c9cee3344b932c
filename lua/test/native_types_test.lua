-- Functions, structs and constants, as the compiler describes them.
local shell = require "shell"
local specs = require "specs"
local expect = specs.expect

local COMPILERS = { { "gcc", "g++" }, os.execute "command -v clang >/dev/null" and { "clang", "clang++" } or nil }

local PRELUDE = [[
  function refused(piece, f, ...)
    local ok, message = pcall(f, ...)
    assert(not ok and message:find(piece, 1, true), ("wanted %q, got %s"):format(piece, message))
  end
  function index(library, name) return library[name] end
]]

local function run(files, script, compilers)
  local folder <close> = shell.folder(files)
  folder:write("s.lua", PRELUDE:gsub("\n", " ") .. script)
  local environment = compilers and ("CC=%s CXX=%s "):format(table.unpack(compilers)) or ""
  expect(0, {}, folder:sh(environment .. "opsh run s.lua"))
end

local SOURCE = [[
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define TILE 8
#define AREA (TILE * TILE + RELU + sizeof(pair))
#define DOWN (-1u >> 28)
#define EPSILON 0.1f
#define NAME "text"
#define add_alias add
enum act { NONE, RELU = 200, BACK = -3 };
enum { UNUSED = 1u << 31 };
typedef struct { int32_t w, h; } pair;
typedef struct {
  pair stride; enum act act; const float *bias; int16_t taps[2][2]; unsigned flag : 1; int shift : 5; bool on;
  union { float f; int32_t i; }; const char *name; const int32_t *sizes;
} params;
static double digest(const params *p) {
  return p->stride.w + 10 * p->stride.h + p->act + (p->bias ? p->bias[1] : 0) + 1000 * p->taps[1][0]
    + p->flag * p->shift + p->on + p->f + (p->name ? strlen(p->name) : 0) + (p->sizes ? p->sizes[1] : 0);
}
double by_value(params p) { return digest(&p); }
double by_pointer(const params *p) { return digest(p); }
void configure(params *p) { p->stride.h = 7; p->shift = -9; p->taps[0][1] = 3; p->i = 5; }
pair swap(pair p) { return (pair){ p.h, p.w }; }
int32_t total(const pair *p, int n) { return n ? p->w * p->h + total(p + 1, n - 1) : 0; }
float complex times_i(float complex z) { return z * I; }
typedef struct plan *plan_t;
struct plan { int value; struct plan *self; };
int create(int value, plan_t *plan) { static struct plan all[9]; (*plan = &all[value])->value = value; return 0; }
int value_of(const struct plan *plan) { return plan->self ? plan->self->value : plan->value; }
void link_to_self(struct plan *plan) { plan->self = plan; }
float second_row(const float *const *rows) { return rows[1][0]; }
void old_style() {}
int add(int a, int b) { return a + b; }
int fold(int (*f)(int, int), int x) { return f ? f(x, x) : -1; }
float halves(const uint16_t *h) { return h[0]; }
long double wide(long double x) { return x; }
int some(int n, ...) { return n; }
static __attribute__((used)) int hidden(void) { return 0; }
]]

for _, compilers in ipairs(COMPILERS) do
  describe("with " .. compilers[1], function()
    it("a source gives its functions, structs and constants", function()
      run(
        { ["k.c"] = SOURCE },
        [[
        local c = native.load "k.c"
        assert(c.RELU == 200 and c.BACK == -3 and c.UNUSED == 1 << 31)
        assert(c.TILE == 8 and c.AREA == 272 and c.DOWN == 15)
        assert(c.EPSILON == tensor({ 0.1 }, "float32"):get(0) and c.add_alias(1, 2) == 3 and c:sizeof "pair" == 8)
        local p = { stride = { w = 1, h = 2 }, act = c.RELU, bias = tensor({ 0, 0.5 }, "float32"), flag = 1,
          shift = -16, taps = { {}, { 3 } }, on = true, f = 0.25, name = "four", sizes = { 0, 10000 } }
        assert(c.by_value(p) == 13210.75 and c.by_pointer(p) == 13210.75 and c.by_value {} == 0)

        c.old_style()

        local bias = p.bias
        c.configure(p)
        assert(p.stride.h == 7 and p.stride.w == 1 and p.shift == -9 and p.taps[1][2] == 3 and p.i == 5)
        assert(rawequal(p.bias, bias) and p.name == "four" and c.by_value(p) > 0)
        assert(c.swap { w = 1, h = 2 }.w == 2 and c.swap { 1, 2 }.h == 1 and c.times_i { 1, 2 }.re == -2)
        assert(c.total({ { w = 2, h = 3 }, { w = 4, h = 5 } }, 2) == 26)
        assert(c.total(tensor({ 2, 3 }, "int32"):view "uint8", 1) == 6)

        local box, slot = {}, zeros(1, "uint64")
        local status, plan = c.create(5)
        c.create(6, box) c.create(7, slot)
        assert(status == 0 and c.value_of(plan) == 5 and c.value_of(box[1]) == 6 and c.value_of(slot:get(0)) == 7)
        local own = { value = 8 }
        c.link_to_self(own) collectgarbage() own.value = 9
        assert(c.value_of(own) == 9)
        assert(c.second_row { bias, full(1, 4, "float32") } == 4)
        assert(c.fold(c.add, 4) == 8 and c.fold(nil, 4) == -1 and c.halves(ones(1, "float16")) == 0x3c00)

        refused("by_value: argument 1 (params p), field stride.w, must be a number that fits int32, got 1.5",
          c.by_value, { stride = { w = 1.5 } })
        refused("(const params *p), field stride, has no field 'd'; its fields are w, h",
          c.by_pointer, { stride = { d = 1 } })
        refused("field bias, must be a tensor of float32, got float64", c.by_value, { bias = ones(2) })
        refused("field shift, must be a number that fits 5 bits, got 16", c.by_value, { shift = 16 })
        refused("field taps[1][3], is past the end", c.by_value, { taps = { { 1, 2, 3 } } })
        refused("of a union", c.by_value, { f = 1, i = 1 })
        refused("item [2].h, must be a number", c.total, { {}, { h = "1" } }, 2)
        refused("must be a tensor of uint8, int32, got float32", c.total, bias, 1)
        refused("must be a table or a tensor, got 4096", c.value_of, 4096)
        own.self = own
        refused("does a table hold itself?", c.value_of, own)
        refused("is another type of function", c.fold, c.swap, 1)
        refused("must be a function of a C library", c.fold, print, 1)
        refused("a long double, cannot be passed by value", index, c, "wide")
        refused("pair is a type", index, c, "pair")
        refused("variable number", index, c, "some")
        refused("k.c has no symbol 'hidden'", index, c, "hidden")
        refused("no function or constant 'by_valeu'; did you mean 'by_value'?", index, c, "by_valeu")
        refused("the macro NAME is not an integer constant", index, c, "NAME")]],
        compilers
      )
    end)

    it("a list of sources may mix C and C++", function()
      run(
        {
          ["a.c"] = [[
          #define N 1
          #define TWO (N + N)
          enum { SAME = 1, OWN = 2 };
          extern __attribute__((visibility("hidden"))) int one;
          int from_c(int x) { return x + one; }]],
          ["b.cpp"] = [[
          #define N 2
          enum { SAME = 1, OWN = 3 };
          int one = 1;
          __attribute__((unused)) constexpr int LANES = 4 * 4;
          namespace ns {
            enum class Mode : unsigned char { FAST = 255 };
            struct Base { int a; static int count; };
            struct Args : Base { Mode mode; double b; int sum() const { return a + int(b) + int(mode); } };
            struct Owner { int *p; ~Owner() { delete p; } };
            extern "C" int from_c(int);
            extern "C" int both(const Args &args, Args copy) { return from_c(args.sum()) + copy.a; }
            extern "C" int owning(Owner o) { return *o.p; }
          }
          extern "C" void nothing() {}
          int mangled(int x) { return x; }]],
        },
        [[
        local c = native.load({ "a.c", "b.cpp" }, { cflags = "-std=c11 -std=c++17 -Wall -Werror" })
        assert(c.both({ a = 1, b = 2, mode = c.FAST }, { a = 1000 }) == 1259 and c.SAME == 1 and c.TWO == 2)
        assert(c.LANES == 16)
        c.nothing()
        refused("cannot be passed by value", index, c, "owning")
        refused('C++ without extern "C"', index, c, "mangled")
        refused("several constants named OWN", index, c, "OWN")
        refused("N is 1 in a.c, but 2 in b.cpp", index, c, "N")
        refused("libm.a is not a source", native.load, { "a.c", "libm.a" })]],
        compilers
      )
    end)

    it("a header describes a ready-built library, and may declare more", function()
      local folder <close> = shell.folder {
        ["include/k.h"] = [[
          #include <stddef.h>
          #define VERSION (1 << 4 | 2)
          typedef enum { ROWS = 101 } order;
          struct view { const float *data; size_t count; };
          float last(order o,
                     struct view v, int (*unused)(int depth), float);
          void absent(void);]],
        ["k.c"] = [[#include "include/k.h"
          float last(order o, struct view v, int (*u)(int), float k) { return o + k * v.data[v.count - 1]; }
          void private(void) {}]],
        ["s.lua"] = PRELUDE
          .. [[
          local c = native.load("./libk.so", { header = "k.h", cflags = "-Iinclude" })
          assert(c.last(c.ROWS, { data = { 1, 2 }, count = 2 }, nil, 2) == 105 and c.VERSION == 18)
          assert(c:fn "float last(order, struct view, void *, float)"(0, { data = { 3 }, count = 1 }, nil, 1) == 3)
          refused("argument 2 (struct view v), field count,", c.last, 0, { count = -1 }, nil, 1)
          refused("argument 3 (function *unused)", c.last, 0, {}, 1, 1)
          refused("argument 4 (float) must", c.last, 0, {}, nil, nil)
          refused("it has 1 parameter, but the compiled function has 4", c.fn, c, "float last(int)")
          refused("libk.so has no symbol 'absent'", index, c, "absent")
          refused("the type of 'private' in ./libk.so is not known", index, c, "private")
          refused("nope.h does not compile", native.load, "./libk.so", { header = "nope.h" })]],
      }
      expect(
        0,
        {},
        folder:sh(("export CC=%s; $CC -shared -fPIC -s k.c -o libk.so && opsh run s.lua"):format(compilers[1]))
      )
    end)
  end)
end

it("random structs travel by value as the compiler expects", function()
  local FUNCTION_COUNT, TYPES = 60, { "signed char", "short", "int", "long", "float", "float", "double", "double" }
  math.randomseed(1)
  local function draw_struct(name, code)
    local members, terms, values, sum = {}, {}, {}, 0
    local is_union, only = math.random(6) == 1, math.random(3) == 1 and TYPES[math.random(#TYPES)]
    for i = 1, math.random(4) do
      local type, form, value = only or TYPES[math.random(#TYPES)], math.random(5), math.random(-8, 7)
      local suffix = form == 1 and "[2]" or form == 2 and not type:find "[fd]" and " : 4" or ""
      members[i] = ("%s m%d%s;"):format(type, i, suffix)
      if i == 1 or not is_union then
        terms[i], sum = ("%d * S.m%d%s"):format(i, i, form == 1 and "[1]" or ""), sum + i * value
        values[i] = (form == 1 and "m%d = { 0, %d }" or "m%d = %d"):format(i, value)
      end
    end
    table.insert(code, ("typedef %s { %s } %s;"):format(is_union and "union" or "struct", table.concat(members), name))
    return "(" .. table.concat(terms, " + ") .. ")", "{ " .. table.concat(values, ", ") .. " }", sum
  end
  local code, script = {}, { 'local c = native.load("k.c", { cflags = "-O0" })' }
  for f = 1, FUNCTION_COUNT do
    local parameters, terms, arguments, total = {}, {}, {}, 0
    for p = 1, math.random(12) do
      local type, term, value, sum = TYPES[math.random(#TYPES)], "S", p, p
      if p == 1 or math.random(3) == 1 then
        type = ("s%d_%d"):format(f, p)
        term, value, sum = draw_struct(type, code)
      end
      parameters[p], arguments[p], total = ("%s p%d"):format(type, p), value, total + p * sum
      terms[p] = ("%d * %s"):format(p, term:gsub("S", "p" .. p))
    end
    local definition = "double seen%d; s%d_1 f%d(%s) { seen%d = %s; return p1; } double g%d(void) { return seen%d; }"
    table.insert(code, definition:format(f, f, f, table.concat(parameters, ", "), f, table.concat(terms, " + "), f, f))
    -- The first argument of the second call is what the first returned.
    local rest = table.concat(arguments, ", "):gsub("^%b{}", "")
    local check = "c.f%d(c.f%d(%s%s)%s) assert(c.g%d() == %d, 'f%d')"
    table.insert(script, check:format(f, f, arguments[1], rest, rest, f, total, f))
  end
  run({ ["k.c"] = table.concat(code, "\n") }, table.concat(script, "\n"))
end)

describe("a pasted prototype", function()
  it("is checked against the compiled function", function()
    run(
      { ["k.c"] = SOURCE },
      [[
      local c = native.load "k.c"
      assert(c:fn "unsigned add(const int, int32_t b)"(1, 2) == 3 and c:fn "pair swap(pair p)" { w = 1 }.h == 1)
      c:fn "void total(const void *p, int n)"
      c:fn "float halves(const _Float16 *)"
      c:fn "int create(int value, void **plan)"
      refused("parameter 2, b is int64_t, but int in the compiled function", c.fn, c, "int add(int a, int64_t b)")
      refused("parameter 1, a is float, but int", c.fn, c, "int add(float a, int b)")
      refused("it returns double, but the compiled function returns float", c.fn, c, "double halves(const uint16_t *)")
      refused("is const float *, but const uint16_t *", c.fn, c, "float halves(const float *)")
      refused("it has 3 parameters", c.fn, c, "int add(int, int, int)")
      refused("it returns void", c.fn, c, "void swap(pair p)")]]
    )
  end)
end)

describe("in a kernel", function()
  local SPEC = [[
    operator "twice" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
      infer = function(shapes) return shapes.X end,
      reference = function(t) return t.X * 2 end,
    }
    local c = native.load "k.c"
    kernel "twice" { name = "mine", run = function(t)
      local n = t.X:numel()
      c.twice { x = t.X, y = t.Out, n = n, work = { data = zeros(n, "float32") } }
    end }
    spec "twice"
    forward "eight" { inputs = { X = randn({ 8 }, "float32") } }]]
  local KERNEL = [[
    struct args { const float *x; float *y; long n; struct { float *data; } work; };
    void twice(const struct args *a) {
      for (long i = 0; i < a->n; i++) a->y[i] = a->work.data[i + SLIP] = 2 * a->x[i];
    }]]

  it("a call with a struct is timed without its glue", function()
    local script = [[
      local c, timing = native.load "k.c", require "opsh.core.timing"
      local x, y = ones(4, "float32"), zeros(4, "float32")
      local loop = timing.record(function() c.twice { x = x, y = y, n = 4, work = { data = zeros(4, "float32") } } end)
      y:assign(0) collectgarbage() loop(2)
      assert(y:sum() == 8)
      assert(not timing.record(function() c.advance { n = 1 } end))]]
    run({ ["k.c"] = KERNEL:gsub("SLIP", "0") .. "void advance(struct args *a) { a->n++; }" }, script)
  end)

  it("a tensor in a field is guarded", function()
    expect(0, { "1 passed" }, specs.run(SPEC, { ["k.c"] = KERNEL:gsub("SLIP", "0") }))
    expect(1, { "past the end", "a.work.data" }, specs.run(SPEC, { ["k.c"] = KERNEL:gsub("SLIP", "1") }))
  end)
end)
