local history = require "opsh.store.history"
local shell = require "shell"
local store = require "store"
local trends = require "opsh.store.trends"

describe("the history", function()
  local folder, path
  before_each(function()
    folder = shell.folder()
    path = folder.path .. "/history.db"
  end)
  after_each(function()
    folder:__close()
  end)

  local function record(target, id, outcome, specs)
    store.report(history.recorder(target), { store.result(id, outcome) }, specs)
  end

  local function run_history(...)
    return folder:opsh("--db", "golden.db", "history", ...)
  end

  -- The changes in one series, as "RUN:BEFORE". Each run is a time or a verdict.
  local function changes(runs, limit)
    os.remove(path)
    history.merge(path, {})
    local statements = { "BEGIN", "INSERT INTO series VALUES (1, 'a', '', 'cpu', 'isa', 1)" }
    for i, run in ipairs(runs) do
      local result = "INSERT INTO results (series, run, status, median, spread) VALUES (1, %d, '%s', %s, 0.01)"
      statements[#statements + 1] = ("INSERT INTO runs VALUES (%d, %d, '', NULL, 0, 0, NULL, 0)"):format(i, i)
      statements[#statements + 1] = result:format(i, tonumber(run) and "passed" or run, tonumber(run) or "NULL")
    end
    statements[#statements + 1] = "COMMIT"
    store.sql(path, table.unpack(statements))
    local found = {}
    trends.each(path, "", limit or 20, function(trend)
      for i, change in ipairs(trend.changes) do
        found[i] = ("%d:%s"):format(change.point.run.number, change.status or ("%g"):format(change.median))
      end
    end)
    return table.concat(found, " ")
  end

  it("lies beside the golden database", function()
    assert.same({ "a/b/history.db", "history.db" }, { history.beside "a/b/g.db", history.beside "g.db" })
  end)

  it("records verdicts, errors and times, but not skips", function()
    local timing = { median = 2e-6, spread = 0.01, baseline = 1e-6 }
    record(
      path,
      "a/timing/'x'",
      { kernel = "k", status = "failed", lines = { "slow", "more" }, worst_error = math.huge, timing = timing }
    )
    record(path, "a/timing/'x'", { status = "skipped" })
    local sql =
      "SELECT id, kernel, isa, status, message, worst_error, median, baseline FROM results JOIN series USING (series)"
    local expected = {
      id = "a/timing/'x'",
      kernel = "k",
      isa = "avx2",
      status = "failed",
      message = "slow",
      worst_error = math.huge,
      median = 2e-6,
      baseline = 1e-6,
    }
    assert.same({ expected }, store.sql(path, sql))
  end)

  it("records the commit of the specs' repository, and whether it was dirty", function()
    local specs = { folder.path .. "/it's/a.lua" }
    folder:write("it's/a.lua", "")
    record(path, "a/test/t", { status = "passed" }, specs)
    local _, commit = folder:sh [[cd "it's" && git init -q && git add . && touch untracked &&
      git -c user.name=n -c user.email=e commit -qm m && git rev-parse HEAD | tr -d '\n']]
    record(path, "a/test/t", { status = "passed" }, specs)
    folder:write("it's/a.lua", "-- changed")
    record(path, "a/test/t", { status = "failed", lines = { "wrong\27[2J" } }, specs)
    assert.same(
      { { dirty = 0 }, { git_commit = commit, dirty = 0 }, { git_commit = commit, dirty = 1 } },
      store.sql(path, "SELECT git_commit, dirty FROM runs ORDER BY run")
    )
    shell.holds(
      select(2, run_history()),
      "..F  failed",
      ("run 3, commit %.7s (dirty)"):format(commit),
      "passed -> failed: wrong\\x1b[2J"
    )
  end)

  it("finds steps in time, and not noise or an outlier", function()
    assert.equal("4:100", changes { 100, 99, 101, 130, 131, 129 })
    assert.equal("3:100 5:50", changes { 100, 100, 50, 50, 100 })
    assert.equal("", changes { 100, 104, 900, 97, 100 })
    assert.equal("", changes({ 100, 100, 900, 100, 100, 100 }, 4))
  end)

  it("finds the last change however old it is", function()
    assert.equal("3:failed", changes({ "passed", "failed", "passed", "passed", "passed", "passed" }, 2))
    assert.equal("4:100", changes({ 100, 100, 100, 200, 200, 900, 200, 200, 200, 200 }, 3))
    assert.equal("3:100", changes({ 100, 100, 200, 200, 200 }, 4))
    assert.equal("2:100", changes({ 100, 200 }, 2))
  end)

  it("shows version 1, filtered by plain text", function()
    folder:write("history.db", store.fixture "history-v1.db")
    local status, output = run_history "timing/t"
    assert.equal(0, status)
    shell.holds(
      output,
      "Some CPU, avx2, 2 threads",
      "▁█  failed",
      "a/timing/t [tuned]",
      "run 2, 2025-03-02 09:30: 250 ms -> 500 ms (2.00x slower)"
    )
    shell.holds(select(2, run_history "%"), "has no runs")
  end)

  it("merges each run once, in the order of time", function()
    record(folder.path .. "/early.db", "a/test/t", { status = "passed" })
    record(path, "a/test/t", { status = "failed" })
    record(folder.path .. "/other.db", "b/test/t", { status = "passed" })
    assert.same(
      { 0, "added 2 runs to history.db\n" },
      { run_history("merge", "other.db", "early.db", "history.db", "other.db") }
    )
    local before = folder:read "history.db"
    assert.same({ 0, "added 0 runs to history.db\n" }, { run_history("merge", "early.db", "other.db") })
    assert.is_true(before == folder:read "history.db")
    shell.holds(select(2, run_history()), ".F  failed", "b/test/t")
  end)

  it("merges nothing if a source is missing or no history", function()
    folder:write("good.db", store.fixture "history-v1.db")
    folder:write("bad.db", store.fixture "golden-v1.db")
    for _, source in ipairs { "missing.db", "bad.db" } do
      local status, output = run_history("merge", "good.db", source)
      assert.equal(2, status)
      shell.holds(output, source)
      assert.is_nil(folder:read "history.db")
    end
  end)

  it("refuses a foreign file before the run begins", function()
    folder:write("history.db", "notes")
    shell.holds(store.refusal(history.recorder(path).start, {}), path, "not a database")
  end)

  it("becomes a page with charts", function()
    folder:write("history.db", store.fixture "history-v1.db")
    assert.same({ 0, "" }, { folder:opsh("report", "--html", "h.html", "--db", "golden.db") })
    shell.holds(folder:read "h.html", "0 passed, 1 failed", "<polyline", "Dashed: baseline, 250 ms", "too slow")
    assert.equal(2, (folder:opsh "report"))
  end)
end)
