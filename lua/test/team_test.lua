-- The recipes of docs/ci.md and docs/goldens.md, run as they are written there.

local dkjson = require "dkjson"
local shell = require "shell"
local store = require "store"

-- The page's block of code that holds the text.
local function recipe(page, text)
  for block in assert(require("opsh.file").read("docs/" .. page)):gmatch "```%a*\n(.-)```" do
    if block:find(text, 1, true) then
      return block
    end
  end
  error(("no recipe in %s holds %q"):format(page, text))
end

local function spec(name, first)
  local case = 'spec "reverse"\ngolden "%s" { inputs = { X = tensor { %d, 1000 } }, attrs = { axis = { 0 } } }\n'
  return case:format(name, first)
end

describe("a team", function()
  local folder
  local function expect(wanted, script, ...)
    local status, output = folder:sh("set -e; export HOME=$PWD/.cache GIT_EDITOR=true\n" .. script)
    assert.equal(wanted, status, output)
    shell.holds(output, ...)
    return output
  end

  local function commit_on(branch, name, first)
    expect(0, "git checkout -q -b " .. branch .. " main")
    folder:write("spec/" .. name .. ".lua", spec(name, first))
    expect(0, "opsh spec --update; git add spec golden; git commit -qm " .. branch)
  end

  before_each(function()
    folder = shell.folder { ["spec/a.lua"] = spec("a", 1), ["spec/b.lua"] = spec("b", 2), [".gitignore"] = ".cache\n" }
    expect(0, "git init -q -b main; git config user.name n; git config user.email e")
    expect(0, recipe("ci.md", ".gitattributes") .. recipe("ci.md", "textconv"))
  end)
  after_each(function()
    folder:__close()
  end)

  it("reviews and merges the goldens of two branches", function()
    commit_on("left", "a", 11)
    commit_on("right", "c", 33)
    expect(0, "git diff main left -- golden", "-    [0] 1000.0 1.0\n+    [0] 1000.0 11.0")
    expect(0, "git merge left; opsh spec --record", "3 passed, 0 failed")
    assert.equal("", expect(0, "git status --porcelain"))
  end)

  it("is told of a conflict by name, and settles it", function()
    commit_on("BRANCH", "a", 11)
    commit_on("right", "a", 22)
    -- The specs agree again, so that only the goldens conflict.
    expect(0, "git checkout BRANCH -- spec; git commit -qm spec")
    expect(1, "git merge BRANCH", "conflict: golden reverse/golden/a", "CONFLICT")
    expect(0, recipe("goldens.md", "--abort"), "2 passed, 0 failed")
    assert.equal("", expect(0, "git status --porcelain"))
  end)

  it("runs every case once with GNU parallel, and fails if a shard does", function()
    folder:write("spec/more.lua", 'spec "reverse"\nfor i = 1, 8 do test("t" .. i)(function() assert(i ~= 5) end) end')
    expect(1, recipe("ci.md", "parallel"))
    local totals = "SELECT count(DISTINCT run) AS runs, count(DISTINCT id) AS ids, count(*) AS results, max(n) AS most"
    local from = " FROM (SELECT *, count(*) OVER (PARTITION BY series) AS n FROM results) JOIN series USING (series)"
    assert.same(
      { { runs = 4, ids = 10, results = 12, most = 1 } },
      store.sql(folder.path .. "/golden/history.db", totals .. from)
    )
    expect(0, "xmllint --noout junit-[1-4].xml; opsh history merge golden/history.db --db all/g.db", "added 4 runs")
  end)

  it("gets every report from a run in which a case crashes", function()
    folder:write("spec/crash.lua", 'spec "reverse"\ntest "dies" (function() os.execute "kill -KILL $PPID" end)')
    local run = "GITHUB_ACTIONS=true opsh spec --junit r.xml --json r.json --html r.html"
    expect(1, run, "::error file=spec/crash.lua,line=2,title=reverse/test/dies failed::", "2 passed, 1 failed")
    expect(0, "xmllint --xpath 'string(//testcase[failure]/@name)' r.xml", "reverse/test/dies")
    assert.equal(1, dkjson.decode(folder:read "r.json").failed)
    shell.holds(folder:read "r.html", "<h3>reverse/test/dies</h3>")
    expect(1, "prove --exec 'opsh --tap' spec/crash.lua spec/a.lua", "Tests=2", "Failed test:  1")
    expect(2, "opsh spec/a.lua --junit /dev/full", "cannot write the report /dev/full")
  end)
end)
