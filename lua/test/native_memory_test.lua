-- Variables, what pointers point to, and what a source does not export.
local shell = require "shell"
local expect = require("specs").expect

local COMPILERS = { "CC=gcc CXX=g++", os.execute "command -v clang >/dev/null" and "CC=clang CXX=clang++" or nil }

local PRELUDE = [[
  function refused(piece, f, ...)
    local ok, message = pcall(f, ...)
    assert(not ok and message:find(piece, 1, true), ("wanted %q, got %s"):format(piece, message))
  end
  function index(library, name) return library[name] end
  function assign(library, name, value) library[name] = value end
]]

local function run(files, script, command)
  local folder <close> = shell.folder(files)
  folder:write("s.lua", PRELUDE:gsub("\n", " ") .. script)
  return folder:sh(command .. " s.lua")
end

local SOURCE = [[
#include <stdio.h>
#include <stdlib.h>
enum { TILE = 4 };
int group = 1;
const double half = 0.5;
_Thread_local int own;
struct config { int width; const float *table; } config;
short taps[3] = { 1, 2, 3 };
int (*chosen)(int), (*printer)(const char *, ...) = printf;
static int calls;
static int twice(int x) { return 2 * x + calls++; }
int negate(int x) { return -x; }
void choose(void) { chosen = twice; }
float total(const struct config *c) { return group + c->width + c->table[1] + taps[2]; }
typedef struct layer { int (*set)(struct layer *, int); int (*forward)(const struct layer *); int bias; } *layer_t;
static int set(layer_t layer, int bias) { return layer->bias += bias + calls++; }
static int forward(const struct layer *layer) { return layer->bias + group + calls; }
layer_t create(void) { layer_t l = malloc(sizeof *l); *l = (struct layer){ set, forward, 0 }; return l; }
void destroy(layer_t layer) { free(layer); }
int (*pick(int which))(int) { return which ? negate : 0; }
]]

local CXX_SOURCE = [[
namespace nn {
struct Shape { int n; };
static int limit = 3;
static int norm(const Shape &shape) { return shape.n + limit; }
int pool(int x) { return x + 1; }
float pool(float x) { return x / 2; }
template <class T, int N> inline T times(T x) { return x * N; }
}
extern "C" double norm(double x) { return x; }
]]

for _, compilers in ipairs(COMPILERS) do
  describe("with " .. compilers, function()
    it("variables are read and written", function()
      local script = [[
        local c = native.load "k.c"
        assert(c.group == 1 and c.half == 0.5 and c.chosen == nil and type(c.printer) == "userdata")
        c.group, c.taps = 32, { 0, 0, 100 }
        c.config = { width = 8, table = tensor({ 0, 0.5 }, "float32") }
        collectgarbage()
        for _ = 1, 100 do full(2, 7, "float32") end
        assert(c.group == 32 and c.total(c.config) == 140.5)
        c.choose()
        assert(c.chosen(4) == 8)
        c.chosen = c.negate
        assert(c.chosen(4) == -4)

        refused("s.lua:1: group (int) must be a number that fits int32, got 1.5", assign, c, "group", 1.5)
        refused("config (struct config), field table, must be a tensor of float32",
          assign, c, "config", { width = 1, table = ones(2) })
        assert(c.total(c.config) == 140.5)
        refused("half is const", assign, c, "half", 1)
        refused("cannot assign to TILE", assign, c, "TILE", 1)
        refused("cannot assign to negate", assign, c, "negate", print)
        refused("did you mean 'group'?", assign, c, "gruop", 1)
        refused("`expose`", assign, c, "calls", 1)
        refused("thread-local", index, c, "own")
        refused("attempt to index a userdata", function() c.config.width = 1 end)]]
      expect(0, {}, run({ ["k.c"] = SOURCE }, script, compilers .. " opsh run"))
    end)

    it("a pointer is read through, and a function pointer called", function()
      local script = [[
        local c = native.load "k.c"
        local layer = c.create()
        local own = c:deref(layer, "layer_t")
        assert(own.set(layer, 5) == 5 and own.bias == 0 and c:deref(layer, "const struct layer *").bias == 5)
        assert(c:deref(c.taps, "short *") == 1 and c:deref(c.taps, "short (*)[3]")[3] == 3)
        assert(c.pick(1)(3) == -3 and c.pick(0) == nil and c.pick(1) == c.pick(1))
        refused("set: argument 2 (int) must be a number", own.set, layer, "5")
        refused("is not the type of a pointer", c.deref, c, layer, "struct layer")
        refused("points to void", c.deref, c, layer, "void *")
        refused("no source or header declares it", c.deref, c, layer, "laier_t")
        refused("a pointer that C gave out, got a Lua nil", c.deref, c, nil, "layer_t")
        refused("a pointer that C gave out", c.deref, c, ones(2), "layer_t")
        c.destroy(layer)]]
      expect(0, {}, run({ ["k.c"] = SOURCE }, script, compilers .. " opsh run"))
    end)

    it("`expose` reaches static, overloaded and templated functions", function()
      local script = [[
        local c = native.load("k.c", { expose = { "twice", "calls", "negate" }, cflags = "-fvisibility=hidden" })
        c.calls = 10
        assert(c.twice(1) == 12 and c.calls == 11 and c.negate(1) == -1)
        local nn = native.load("k.cpp", { expose = { "nn::norm", "nn::limit", "int nn::pool(int x);",
          halve = "float nn::pool(float)", "nn::times<float, 4>" } })
        nn.limit = 4
        assert(nn.norm { n = 2 } == 6 and nn.pool(1) == 2 and nn.halve(1) == 0.5 and nn.times(0.5) == 2)
        refused("k.c does not compile", native.load, "k.c", { expose = { "thrice" } })
        refused("names and prototypes, got 'a b'", native.load, "k.c", { expose = { "a b" } })
        refused("two things named pool", native.load, "k.cpp", { expose = { "a::pool", "b::pool" } })
        refused("needs a C or C++ source", native.load, "libm.so.6", { expose = { "f" } })]]
      expect(0, {}, run({ ["k.c"] = SOURCE, ["k.cpp"] = CXX_SOURCE }, script, compilers .. " opsh run"))
    end)
  end)
end

it("a ready-built library's variable has the type that its header or debug information gives", function()
  local script = [[
    assert(os.execute "cc -shared -fPIC k.c -o bare.so && cc -g -shared -fPIC k.c -o debug.so")
    for _, c in ipairs { native.load("./bare.so", { header = "k.h" }), native.load "./debug.so" } do
      c.group = c.group + 1
      assert(c.group == 2)
    end
    refused("the type of 'group' in ./bare.so is not known", index, native.load "./bare.so", "group")]]
  expect(0, {}, run({ ["k.c"] = SOURCE, ["k.h"] = "extern int group;" }, script, "opsh run"))
end)

it("a traced build gets the variables and the function pointers of loading", function()
  local spec = [[
    local c, coverage = native.load("k.c", { expose = { "calls" } }), require "opsh.native.coverage"
    c.group, c.calls = 30, 4
    local layer = c.create()
    local own = c:deref(layer, "layer_t")
    own.set(layer, 3)
    test "t" (function()
      assert(own.forward(layer) == 42 and coverage.start() and own.forward(layer) == 42)
      c.calls = 6
      assert(own.forward(layer) == 43)
    end)]]
  expect(0, { "1 passed" }, run({ ["k.c"] = SOURCE }, spec, "opsh"))
end)

it("a sweep sees into an exposed function, and meets an edit of its source", function()
  local source = [[
    int step;
    static void negate(const float *x, float *out, long n) {
      for (long i = 0; i < n; i += step)
        out[i] = n == WRONG ? x[i] : -x[i];
    }]]
  local folder <close> = shell.folder {
    ["s.lua"] = [[
      local c = native.load("k.c", { expose = { "negate" } })
      c.step = 1
      operator "negate" { inputs = { "X" }, outputs = { "Out" }, dtypes = { "float32" },
        shapes = { X = { "N" }, Out = { "N" } }, reference = function(t) return -t.X end }
      kernel "negate" { name = "c", run = function(t, _, n) c.negate(t.X, t.Out, n.N) end }
      spec "negate"
      sweep "s" { largest = 800 }]],
  }
  folder:write("k.c", (source:gsub("WRONG", "-1")))
  expect(0, { "3 of 3 lines ran", "under sanitizers" }, folder:sh "opsh -v s.lua")
  folder:write("k.c", (source:gsub("WRONG", "777")))
  expect(1, { "float32 [777]" }, folder:sh "opsh s.lua")
end)
