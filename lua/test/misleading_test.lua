-- No file, message or command says what is not so.

local shell = require "shell"
local specs = require "specs"
local expect, run = specs.expect, specs.run

local PASSING = 'test "t" (os.time)\n'

describe("a report", function()
  it("does not outlive a run that stops early", function()
    local folder <close> = shell.folder { ["a.lua"] = PASSING, ["bad.lua"] = "error()", ["k.c"] = "int x;" }
    for _, rest in ipairs { "bad.lua", "missing.lua", "a.lua --filter no", "a.lua --seed x", "a.lua --html k.c", "" } do
      expect(0, {}, folder:sh "opsh a.lua --junit x --json=j")
      expect(2, {}, folder:sh("opsh --junit x --json=j " .. rest))
      assert.equal("", folder:read "x" .. folder:read "j", rest)
    end
  end)

  it("replaces only a report", function()
    local others = { ["k.c"] = "int x;", ["index.html"] = "<!DOCTYPE html>\n<title>mine</title>", ["c.json"] = "{}" }
    local folder <close> = shell.folder(others)
    folder:write("a.lua", PASSING)
    for name, text in pairs(others) do
      expect(2, { name, "would replace" }, folder:opsh("--html", name, "a.lua"))
      assert.equal(text, folder:read(name))
    end
    expect(0, {}, folder:sh "opsh a.lua --html r && opsh a.lua --json r && opsh a.lua --junit r && opsh a.lua --html r")
    expect(0, {}, folder:sh "echo log >log && opsh a.lua --json /dev/stdout >>log")
    expect(2, { "two reports" }, folder:sh "opsh a.lua --json r --junit ./r")
  end)

  it("is written by an empty shard, which passes", function()
    local folder <close> = shell.folder { ["a.lua"] = PASSING }
    expect(0, { "0 passed" }, folder:opsh("a.lua", "--shard", "2/2", "--junit", "x", "--html", "h", "--record"))
    shell.holds(folder:read "x", 'tests="0"')
  end)
end)

describe("--update", function()
  local GOLDEN = 'spec "inverse" golden "g" { inputs = { Input = eye(2) } }'

  it("says 'accepted' only of what it has stored", function()
    local folder <close> = shell.folder { ["a.lua"] = GOLDEN, ["file"] = "" }
    assert.falsy(expect(2, {}, folder:opsh("a.lua", "--update", "--db", "file/g.db")):find "accepted")
    folder:write("b.lua", 'kernel "inverse" { name = "k", run = function(t) return t.Input * 2 end }' .. GOLDEN)
    assert.falsy(expect(1, { "not stored" }, folder:opsh("b.lua", "--update")):find "accepted")
    expect(0, { "golden accepted" }, folder:opsh("a.lua", "--update"))
  end)

  it("stores no baseline whose rounds disagree", function()
    local spec = [[
      require("opsh.timing.measure").until_settled = function()
        return { rounds = 9, spread = 0.3, loads = {}, seconds = { low = 1e-6, median = 2e-6, high = 3e-6 } }
      end
      spec "inverse" timing "t" { inputs = { Input = eye(2) }, kernel = "tuned" }]]
    local folder <close> = shell.folder { ["a.lua"] = spec }
    expect(3, { "the rounds disagree" }, folder:opsh("a.lua", "--timing", "--update"))
    assert.equal("", expect(0, {}, folder:opsh("golden", "list")))
  end)
end)

describe("the replay command", function()
  it("sets what the spec and the case read from the environment, but no secret", function()
    local folder <close> = shell.folder {
      ["a.lua"] = [[
        local function read(name) return os.getenv(name) end
        local first, _ = read "FIRST", os.getenv "API_TOKEN"
        test "t ##[x]" (function() if first == "a 'b'\n" and os.getenv "SECOND" then os.exit(0) end end)]],
    }
    local output = expect(
      1,
      {},
      folder:sh [[FIRST="a 'b'
" SECOND= API_TOKEN=hidden opsh a.lua]]
    )
    assert.falsy(output:find "hidden")
    expect(1, { "exit(0)" }, folder:sh("bash -c " .. shell.quote(output:match "replay: ([^\n]*)")))
  end)
end)

describe("a spec's and a kernel's words", function()
  it("cannot be a workflow command", function()
    local words = [["\n  ::error::a\r::b\n\u{a0}::c ##[error]d"]]
    for _, text in ipairs {
      ("print(%s) test(%s)(function() print(%s) error(%s) end)"):format(words, words, words, words),
      ("error(%s)"):format(words),
    } do
      for _, option in ipairs { "-v", "--tap", "--list" } do
        local _, output = run(text, nil, option)
        assert.falsy(output:find "##%[" or ("\n" .. output):find "[\r\n][%s\xc2\xa0]*::", output)
      end
    end
  end)
end)

describe("a long case", function()
  it("tells the reporters how far it has come", function()
    local folder <close> = shell.folder {
      ["a.lua"] = [[test "long" (function()
        require("opsh.sandbox.worker").isolate(function()
          local until_then = clock() + 0.3
          repeat require("opsh.sandbox.notes").progress(1, 4) until clock() > until_then
          require("opsh.sandbox.notes").progress(1, 4)
        end)
      end)]],
    }
    expect(0, { "25% of general/test/long" }, folder:sh "TERM=xterm script -qec 'opsh a.lua' /dev/null")
    assert.equal("1 passed, 0 failed\n", expect(0, {}, folder:opsh "a.lua"))
  end)
end)
