-- The limits here are so far from any ratio that no verdict depends on a time.
local json = require "dkjson"
local shell = require "shell"
local specs = require "specs"
local expect = specs.expect

local function timed(body, fields, name, size)
  local case = 'timing "%s" { kernel = "mine", inputs = { X = randn({ %d }, "float32") }, %s }'
  return specs.doubling(body, case:format(name or "t", size or 64, fields or "limit = 1e9"))
end

local function folder_with(spec, files)
  local folder = shell.folder(files)
  folder:write("a.lua", spec)
  return folder
end

-- A machine that is busy enough may leave any measurement in doubt.
local function expect_settled(settled, pieces, status, output)
  return expect(status == 3 and 3 or settled, pieces, status, output)
end

describe("a timing case", function()
  it("needs a baseline for its own name and inputs, which only --timing --update stores", function()
    local folder <close> = folder_with(timed "right(x, y, n);")
    expect(2, { "1 skipped" }, folder:opsh("a.lua", "--update"))
    local output = expect(1, { "no baseline" }, folder:opsh("a.lua", "--timing"))
    assert.is_nil(folder:read "golden/golden.db")
    expect(0, { "baseline accepted", "median", "GB/s" }, folder:sh(output:match "to accept it: ([^\n]*)"))
    local accepted = folder:read "golden/golden.db"
    expect_settled(0, { "x the baseline" }, folder:opsh("a.lua", "--timing", "--seed", "3"))
    expect(0, { "twice/timing/t [mine]" }, folder:opsh "history")
    expect(1, { "no baseline", "baseline, threads: 1" }, folder:sh "opsh a.lua --timing --isa baseline --threads 1")

    folder:write("a.lua", (timed("", "limit = 1e-9")))
    expect_settled(1, { "as long as the baseline", "to accept it" }, folder:opsh("a.lua", "--timing"))
    folder:write("a.lua", (timed("", nil, "renamed")))
    expect(1, { "no baseline" }, folder:opsh("a.lua", "--timing"))
    folder:write("a.lua", (timed("", nil, "t", 63)))
    expect(1, { "inputs changed since the baseline" }, folder:opsh("a.lua", "--timing"))
    assert.equal(accepted, folder:read "golden/golden.db")
    folder:write("a.lua", (timed("", nil, "renamed")))
    expect(0, { "baseline twice/timing/t", "removed 1" }, folder:opsh("golden", "prune", "a.lua"))
  end)

  it("needs no baseline against another kernel, and --update does not excuse it", function()
    local folder <close> = folder_with(timed("right(x, y, n);", 'against = "reference", limit = 1e9'))
    expect_settled(0, { "x kernel 'reference'" }, folder:opsh("a.lua", "--timing", "--json", "r.json"))
    local timing = json.decode(folder:read "r.json").results[1].outcomes[1].timing
    assert.same({ "reference", 1e9 }, { timing.against, timing.limit })
    assert.near(2 * 64 * 4, timing.bytes_per_second * timing.median, 1e-6)
    folder:write("a.lua", (timed("", 'against = "reference", limit = 1e-9')))
    expect_settled(1, { "as long as kernel 'reference'" }, folder:opsh("a.lua", "--timing", "--update"))
  end)

  it("times no kernel that is wrong, at first or later", function()
    for body, piece in pairs {
      ["right(x, y, n - 1); y[n - 1] = 0;"] = "must be right before it is timed",
      ["static int calls; if (++calls < 100) right(x, y, n);"] = "wrong after many calls",
      ["static int calls; if (++calls > 100) abort(); right(x, y, n);"] = "SIGABRT",
    } do
      local folder <close> = folder_with(timed(body))
      expect(1, { piece }, folder:opsh("a.lua", "--timing", "--update"))
      assert.is_nil(select(2, folder:opsh("golden", "list")):find "twice/timing")
    end
  end)

  it("times the Lua of a kernel that does its work there", function()
    local spec = [[
      kernel "reverse" { name = "copy", run = function(t) return t.X:copy() end }
      spec "reverse"
      timing "t" { kernel = "copy", against = "tuned", limit = 1e9, inputs = { X = eye(1) }, attrs = { axis = 0 } }
    ]]
    expect_settled(0, { "with its Lua" }, specs.run(spec, nil, "--timing"))
  end)

  it("refuses a comparison that means nothing", function()
    for fields, piece in pairs {
      ['against = "mine"'] = "against itself",
      ['against = "referense"'] = "reference",
      ["limit = 0"] = "positive ratio",
      ["limit = 0 / 0"] = "positive ratio",
    } do
      local spec, files = timed("", fields)
      expect(2, { piece }, specs.run(spec, files, "--timing"))
    end
  end)
end)
