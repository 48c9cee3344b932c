package.path = "tools/mutate/?.lua;" .. package.path

local Variant = require "variant"
local mutations = require "mutations"
local shell = require "shell"
local tokens = require "tokens"

local function changes(source, kind, macros)
  local found = {}
  for _, mutation in ipairs(mutations.list(source, macros or {})) do
    if not kind or mutation.kind == kind then
      table.insert(found, mutations.show(source, mutation):match "{{(.-)}}")
    end
  end
  return found
end

local function in_function(body, kind, macros)
  return changes("void f(float *p) { " .. body .. " }", kind, macros)
end

describe("the mutation tool", function()
  it("splits C into tokens, without comments and directives", function()
    local texts, source = {}, '#define A \\\n 1 + 2\n/* a\n< b */ x<<=0x1p-3f+1.5e-3-0xe+"a\\"+"; // 1\np->q'
    for i, token in ipairs(tokens.split(source)) do
      texts[i] = token.text
    end
    assert.same({ "x", "<<=", "0x1p-3f", "+", "1.5e-3", "-", "0xe", "+", '"a\\"+"', ";", "p", "->", "q" }, texts)
    assert.equal(5, tokens.split(source)[#texts].line)
  end)

  it("swaps operators, and leaves pointers alone", function()
    assert.same({ "+= => -=", "+= => =", "- => ", "* => +" }, in_function("float *q = p; *q += -a * *p;", "operator"))
    assert.same({ "! => ", "&& => ||", "== => !=" }, in_function("if (!a && b == c) *p = d;", "operator"))
  end)

  it("moves bounds", function()
    assert.same({ "< => <=", ">= => >" }, in_function("x = p->a < b << c; y = d >= e;", "bound"))
  end)

  it("changes constants, in their own type", function()
    assert.same({ "8 => 9", "8 => 7", "0 => 1", "0 => (-1)" }, changes "enum { A = 8 * B, C = 0 };")
    assert.same({ "0x1fu => 0x20u", "0x1fu => 0x1eu", "010 => 9", "010 => 7" }, changes "int a = 0x1fu, b = 010;")
    assert.same({ ".5f => 1.0f", ".5f => 0.5005f", "0. => 1.0" }, changes "float a = .5f, b = 0.;")
  end)

  it("drops statements, but no declaration, returned value or part of a loop's head", function()
    local body = [[i64 n = a; Job *job = p; float v[] = { a, b };
      for (i = a; i < n; i++) if (g(i)) continue; else *p = (T){ i };
      if (a) return; h(a, b); return n;]]
    assert.same(
      { "continue; => ;", "*p = (T){ i }; => ;", "return; => ;", "h(a, b); => ;" },
      in_function(body, "statement")
    )
  end)

  it("does not choose another variant", function()
    assert.same({ "&& => ||" }, in_function("x = IS(A) || a && b && !IS(B);", "operator", { IS = true }))
  end)

  it("keeps each line in its place, and each token apart", function()
    local source = "void f() {\n  x = a+\n-b;\n}"
    local list = mutations.list(source, {})
    assert.equal("void f() {\n   ; \n\n}", mutations.apply(source, list[1]))
    assert.equal("void f() {\n  x = a - \n-b;\n}", mutations.apply(source, list[2]))
  end)

  it("mutates only what a variant reaches, and knows unchanged object code", function()
    local folder <close> = shell.folder {
      ["corpus/manifest.tsv"] = "file\tvariant\tverdict\nk.c\tfast\tsound\tx\nk.c\twrong\tfault\tx\n",
      ["corpus/k.h"] = "static int used(int a) { return a * a; }\nstatic int unused(int a) { return a / a; }\n",
      ["corpus/k.c"] = [[
#include "k.h"
int k(int a, int b) {
#ifdef V_fast
  return sizeof a ? used(a) : a % b;
#else
  return a - b;
#endif
}]],
    }
    local corpus, scratch = folder.path .. "/corpus", folder.path .. "/scratch"
    assert.same({ { name = "k", variant = "plain" }, { name = "k", variant = "fast" } }, Variant.list_sound(corpus))
    local variant = Variant.new(corpus, "k", "fast")
    local dead, live, more = table.unpack(variant.mutants)
    assert.equal("k.c:4: return sizeof a ? used(a) : a {{% => /}} b;", dead.diff)
    assert.equal("k.h:1: static int used(int a) { return a {{* => +}} a; }", live.diff)
    assert.is_nil(more)
    local original = assert(variant:build(variant.original, scratch))
    assert.equal(original, variant:build(dead, scratch))
    assert.not_equal(original, assert(variant:build(live, scratch)))
  end)
end)
