local shell = require "shell"
local expect = require("specs").expect

local function scaling(factor, x, extra)
  return ([[
    operator "scale" {
      inputs = { "X" }, outputs = { "Out" }, dtypes = { "float64" },
      infer = function(shapes) return shapes.X end,
      reference = function(t) return t.X * %s end,
    }
    spec "scale"
    golden "g" { inputs = { X = %s } }
    %s]]):format(factor, x or "randn { 5 }", extra or "")
end

describe("a golden case", function()
  it("fails until it is accepted, and writes only then", function()
    local folder <close> = shell.folder { ["a.lua"] = scaling(2) }
    local output = expect(1, { "no golden" }, folder:opsh "a.lua")
    assert.is_nil(folder:read "golden/golden.db")
    expect(0, { "golden accepted" }, folder:sh(output:match "to accept it: ([^\n]*)"))
    local accepted = folder:read "golden/golden.db"
    expect(0, { "1 passed" }, folder:opsh("a.lua", "--seed", "5"))
    expect(0, { "1 passed" }, folder:opsh("a.lua", "--update"))
    assert.equal(accepted, folder:read "golden/golden.db")
    assert.equal("golden.db\n", select(2, folder:sh "ls -A golden"))
  end)

  it("tells a changed result from changed inputs, and allows for rounding in both", function()
    local folder <close> = shell.folder { ["a.lua"] = scaling(2) }
    expect(0, {}, folder:opsh("a.lua", "--update"))
    local function with(spec)
      folder:write("moved/b.lua", spec)
      return folder:opsh "moved"
    end
    expect(0, {}, with(scaling "(2 + 2^-51)"))
    expect(0, {}, with(scaling(2, "randn { 5 } * (1 + 2^-52)")))
    expect(1, { "5 of 5 elements differ from the golden", "--update" }, with(scaling "2.000001"))
    expect(1, { "inputs changed", "other values" }, with(scaling(2, "randn { 5 } + 1e-9")))
    expect(1, { "inputs changed", "[5]", "[6]" }, with(scaling(2, "randn { 6 }")))
    expect(1, { "inputs changed" }, with(scaling(2, "randn({ 5 }):with_lengths { { 5 } }")))
  end)

  it("accepts nothing from a case in which a kernel disagrees with the reference", function()
    local wrong = 'kernel "scale" { name = "k", run = function(t) return t.X * 3 end }'
    local folder <close> = shell.folder { ["a.lua"] = scaling(2, nil, wrong) }
    expect(1, { "differ from the reference", "not updated" }, folder:opsh("a.lua", "--update"))
    assert.is_nil(folder:read "golden/golden.db")
  end)

  it("stores the reference's result, and not a kernel's", function()
    local rounded = 'kernel "scale" { name = "k", compute = "float16", run = function(t) return t.X * 2.0001 end }'
    local folder <close> = shell.folder { ["a.lua"] = scaling(2, nil, rounded), ["b/a.lua"] = scaling(2) }
    expect(0, { "golden accepted" }, folder:opsh("a.lua", "--update", "--kernel", "k"))
    expect(0, { "1 passed" }, folder:opsh "b")
  end)

  it("keeps an intended NaN, and notices when it goes", function()
    local folder <close> = shell.folder { ["a.lua"] = scaling("tensor { 0.5, 0/0, 1/0 }", "ones(3)") }
    expect(0, {}, folder:opsh("a.lua", "--update"))
    expect(0, {}, folder:opsh "a.lua")
    folder:write("a.lua", scaling("tensor { 0.5, 0, 1/0 }", "ones(3)"))
    expect(1, { "1 of 3", "[1]" }, folder:opsh "a.lua")
  end)

  it("refuses a file that is no database, and leaves it alone", function()
    local folder <close> = shell.folder { ["a.lua"] = scaling(2), ["notes.txt"] = ("my notes\n"):rep(200) }
    expect(2, { "notes.txt" }, folder:opsh("a.lua", "--db", "notes.txt"))
    expect(2, { "notes.txt" }, folder:opsh("a.lua", "--db", "notes.txt", "--update"))
    assert.equal(("my notes\n"):rep(200), folder:read "notes.txt")
  end)
end)
