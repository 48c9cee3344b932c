local goldens = require "opsh.store.goldens"
local shell = require "shell"
local store = require "store"

describe("opsh golden", function()
  local folder
  before_each(function()
    folder = shell.folder()
  end)
  after_each(function()
    folder:__close()
  end)

  local function at(name)
    return folder.path .. "/" .. name
  end

  local function expect(wanted, words, ...)
    local status, output = folder:sh("opsh " .. words)
    assert.equal(wanted, status, output)
    shell.holds(output, ...)
    return output
  end

  it("lists and shows goldens and baselines", function()
    folder:write("golden/golden.db", store.fixture "golden-v1.db")
    expect(0, "golden list", "golden a/golden/kinds: Floats float32 [2, 2]", "baseline a/timing/t (tuned; Some CPU")
    assert.not_matches("baseline", expect(0, "golden show kinds", "lengths=[[2], [1, 2]]", "nan", "0123"))
    expect(2, "golden show absent", '"absent"')
  end)

  it("dumps every element, whatever the order of the updates", function()
    local a, b = store.golden("a", arange(20, "int32"):reshape { 2, 10 }), store.golden("b\n", { 0.1 + 0.2, -0.0 })
    goldens.update(at "ab.db", { goldens = { a, b } })
    goldens.update(at "ba.db", { goldens = { b, a } })
    local dump =
      expect(0, "golden dump ab.db", "    [0, 8] 8 9\n    [1, 0] 10 11", "op/golden/b\\x0a\n", "0.30000000000000004 -0")
    assert.equal(dump, expect(0, "golden dump --db ba.db"))
  end)

  it("tells by how much and where two databases differ", function()
    goldens.update(at "a.db", {
      goldens = {
        store.golden("moved", { { 1, 2 }, { 3, 4 } }),
        store.golden("big", { math.maxinteger }, "int64"),
        store.golden("gone", { 1 }),
        store.golden("typed", { 1 }),
        store.golden("same", { 0 / 0 }),
      },
      baselines = { store.baseline("t", 1) },
    })
    goldens.update(at "b.db", {
      goldens = {
        store.golden("moved", { { 1.25, 2 }, { 4.5, 4 } }),
        store.golden("big", { math.maxinteger - 1 }, "int64"),
        store.golden("new", { 1 }),
        store.golden("typed", { 1 }, "int8"),
        store.golden("same", { 0 / 0 }),
      },
      baselines = { store.baseline("t", 2) },
    })
    local output = expect(
      1,
      "golden diff a.db b.db",
      "2 of 4 elements differ, by at most 1.5\n    [1, 0] 3.0 -> 4.5 (relative 0.5)",
      "1 of 1 elements differ, by at most 1\n"
    )
    shell.holds(
      output,
      "removed golden op/golden/gone",
      "added golden op/golden/new",
      "float64 [1] -> int8 [1]",
      "2.00x slower"
    )
    assert.not_matches("same", output)
    assert.equal("", expect(0, "golden diff a.db a.db"))
    expect(2, "golden diff a.db misspelt.db", "misspelt.db: No such file")
  end)

  it("merges additions, changes and removals from both sides", function()
    store.put(at "base", { kept = 1, ours = 1, theirs = 1, both = 1, we_drop = 1, they_drop = 1 })
    store.put(at "ours", { kept = 1, ours = 2, theirs = 1, both = 4, they_drop = 1, we_add = 5 })
    store.put(at "theirs", { kept = 1, ours = 1, theirs = 3, both = 4, we_drop = 1, they_add = 6 })
    goldens.update(at "theirs", { baselines = { store.baseline("t", 2) } })
    expect(0, "golden merge base ours theirs")
    assert.same({ kept = 1, ours = 2, theirs = 3, both = 4, we_add = 5, they_add = 6 }, store.contents(at "ours"))
    expect(0, "golden list --db ours", "baseline op/timing/t")
  end)

  it("refuses conflicts by name, unless told which side wins", function()
    store.put(at "base", { a = 1, b = 1 })
    store.put(at "ours", { a = 2, c = 2 })
    store.put(at "theirs", { a = 3, b = 3, c = 3, d = 3 })
    local before = folder:read "ours"
    expect(
      1,
      "golden merge base ours theirs",
      "op/golden/a: changed in ours, changed in theirs",
      "op/golden/b: removed in ours",
      "op/golden/c: added"
    )
    expect(2, "golden merge base ours misspelt", "misspelt")
    assert.is_true(before == folder:read "ours")
    for winner, merged in pairs { ours = { a = 2, c = 2, d = 3 }, theirs = { a = 3, b = 3, c = 3, d = 3 } } do
      folder:write("ours", before)
      expect(0, "golden merge base ours theirs " .. winner)
      assert.same(merged, store.contents(at "ours"))
    end
  end)

  it("takes no damaged golden from the other side", function()
    store.put(at "ours", { a = 1 })
    store.put(at "theirs", { b = 1, c = 1 })
    store.sql(at "theirs", "UPDATE outputs SET data = zeroblob(8) WHERE id = 'op/golden/c'")
    expect(2, "golden merge /dev/null ours theirs", "op/golden/c is damaged")
    assert.same({ a = 1 }, store.contents(at "ours"))
  end)

  it("refuses wrong usage", function()
    for _, words in ipairs { "", "lsit", "diff", "merge a b", "merge a b c mine", "prune", "dump a b" } do
      expect(2, "golden " .. words)
    end
  end)

  describe("prune", function()
    local function spec(...)
      local lines = { 'spec "reverse"' }
      for i, name in ipairs { ... } do
        lines[i + 1] = ('golden "%s" { inputs = { X = arange(3) }, attrs = { axis = { 0 } } }'):format(name)
      end
      return table.concat(lines, "\n")
    end

    local function names()
      return (expect(0, "golden list"):gsub("%a+ reverse/%a+/(%a+)[^\n]*\n", "%1 "))
    end

    before_each(function()
      folder:write("spec/one.lua", spec("a", "b"))
      folder:write("spec/two.lua", spec("c", "d"))
      expect(0, "spec --update")
    end)

    it("lists, then removes, only what the given specs dropped", function()
      folder:write("spec/one.lua", (spec("a"):gsub("inputs =", 'skip = "later", %0')))
      folder:write("spec/two.lua", spec "c")
      expect(0, "golden prune --dry-run spec/one.lua", "reverse/golden/b\nwould remove 1; kept 2")
      assert.equal("a b c d ", names())
      expect(0, "golden prune ./spec/../spec/one.lua", "reverse/golden/b\nremoved 1")
      assert.equal("a c d ", names())
    end)

    it("follows a renamed spec, and removes a deleted one's only with its folder", function()
      folder:sh "rm spec/one.lua spec/two.lua"
      folder:write("spec/renamed.lua", spec "a")
      expect(0, "golden prune spec/renamed.lua")
      assert.equal("a c d ", names())
      expect(0, "golden prune spec/")
      assert.equal("a ", names())
    end)

    it("removes the goldens of a spec that has no case left", function()
      folder:write("spec/one.lua", "")
      expect(0, "golden prune spec")
      assert.equal("c d ", names())
    end)

    it("removes the baselines of a dropped timing case", function()
      local baseline = store.baseline("t", 1)
      baseline.id, baseline.file = "reverse/timing/t", at "spec/one.lua"
      goldens.update(at "golden/golden.db", { baselines = { baseline } })
      expect(0, "golden prune spec/two.lua", "removed 0")
      expect(0, "golden prune spec/one.lua", "baseline reverse/timing/t", "removed 1")
    end)

    it("removes nothing on a partial view", function()
      folder:write("spec/one.lua", spec "a")
      for _, option in ipairs { "--filter a", "--kernel tuned", "--shard 1/2" } do
        expect(2, "golden prune spec " .. option, option:match "%S+")
      end
      folder:write("spec/two.lua", "error 'broken'")
      expect(2, "golden prune spec", "broken")
      assert.equal("a b c d ", names())
    end)
  end)
end)
