-- The history database: its format, recording a run, and joining histories.

local database = require "opsh.store.database"
local git = require "opsh.store.git"
local machine = require "opsh.store.machine"

local history = {}

-- A run's key is the time of recording in milliseconds, followed by 20 random bits. So the same run has the same key
-- in every file, which makes merging idempotent, and each series lies in the file in the order of time.
---@type opsh.Format
local FORMAT = {
  name = "history",
  application_id = 0x6f707348, -- "opsH"
  version = 1,
  schema = [[
CREATE TABLE runs (
  run INTEGER PRIMARY KEY,        -- grows with time, and survives a merge
  number INTEGER NOT NULL UNIQUE, -- from 1, in the order of arrival in this file
  recorded TEXT NOT NULL,         -- UTC
  git_commit TEXT,
  dirty INTEGER NOT NULL,
  seed INTEGER NOT NULL,
  shard TEXT,
  seconds REAL NOT NULL
);
CREATE TABLE series (
  series INTEGER PRIMARY KEY,
  id TEXT NOT NULL,
  kernel TEXT NOT NULL, -- empty for a case that runs no kernel
  cpu TEXT NOT NULL,
  isa TEXT NOT NULL,
  threads INTEGER NOT NULL,
  UNIQUE (cpu, isa, threads, id, kernel)
);
CREATE TABLE results (
  series INTEGER NOT NULL,
  run INTEGER NOT NULL,
  status TEXT NOT NULL,
  message TEXT,
  worst_error REAL,
  tolerance_used REAL,
  median REAL, -- seconds per call
  spread REAL,
  baseline REAL,
  against TEXT,
  PRIMARY KEY (series, run)
) WITHOUT ROWID;
]],
}

local NEXT_RUN = [[
SELECT max(CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER), coalesce(max(run) >> 20, 0) + 1) << 20
  | (random() & 1048575) FROM runs]]

---@param db opsh.Database
---@param run opsh.Row
local function add_run(db, run)
  local sql = "INSERT INTO runs VALUES (?, (SELECT coalesce(max(number), 0) + 1 FROM runs), ?, ?, ?, ?, ?, ?)"
  db:run(sql, run.run, run.recorded, run.git_commit, run.dirty, run.seed, run.shard, run.seconds)
end

---The number of a case's series, which is added if it is new.
---@param db opsh.Database
---@param id string
---@param kernel string
---@param on opsh.Machine
---@return integer
local function series_of(db, id, kernel, on)
  local find = "SELECT series FROM series WHERE (id, kernel, cpu, isa, threads) = (?, ?, ?, ?, ?)"
  local add = "INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?) RETURNING series"
  return db:value(find, id, kernel, on.cpu, on.isa, on.threads) or db:value(add, id, kernel, on.cpu, on.isa, on.threads)
end

---@param db opsh.Database
---@param series integer
---@param row opsh.Row
local function add_result(db, series, row)
  db:run(
    "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    series,
    row.run,
    row.status,
    row.message,
    row.worst_error,
    row.tolerance_used,
    row.median,
    row.spread,
    row.baseline,
    row.against
  )
end

---@param run integer
---@param outcome opsh.Outcome
---@return opsh.Row
local function result_row(run, outcome)
  local timing = outcome.timing or {}
  return {
    run = run,
    status = outcome.status,
    message = outcome.lines and outcome.lines[1],
    worst_error = outcome.worst_error,
    tolerance_used = outcome.tolerance_used,
    median = timing.median,
    spread = timing.spread,
    baseline = timing.baseline,
    against = timing.against,
  }
end

---@param db opsh.Database
---@param run opsh.Row
---@param on opsh.Machine
---@param results opsh.Result[]
local function append(db, run, on, results)
  run.run, run.recorded = db:value(NEXT_RUN), db:value "SELECT datetime('now')"
  add_run(db, run)
  for _, result in ipairs(results) do
    for _, outcome in ipairs(result.outcomes) do
      if outcome.status ~= "skipped" then
        add_result(db, series_of(db, result.id, outcome.kernel or "", on), result_row(run.run, outcome))
      end
    end
  end
end

---@param golden_path string
---@return string
function history.beside(golden_path)
  return (golden_path:match ".*/" or "") .. "history.db"
end

---A missing file counts as empty.
---@param path string
---@return opsh.Database
function history.read(path)
  return database.read(path, FORMAT)
end

---Appends the run when it ends. Skipped cases are left out.
---@param path string
---@return opsh.Reporter
function history.recorder(path)
  local row, on
  return {
    -- The commit is read before the run can change any file, and an unusable history stops it before it begins.
    start = function(run)
      history.read(path):close()
      row = { seed = run.seed, shard = run.shard and ("%d/%d"):format(run.shard.index, run.shard.count) }
      row.git_commit, row.dirty = git.commit(run.paths[1] or ".")
      on = { cpu = machine.current().cpu, isa = run.isa, threads = run.threads }
    end,
    finish = function(summary)
      row.seconds = summary.seconds
      database.write(path, FORMAT, function(db)
        append(db, row, on, summary.results)
      end)
    end,
  }
end

---@param db opsh.Database
---@param source_path string
---@param runs opsh.Row[] the source's
---@return integer added
local function copy_new_runs(db, source_path, runs)
  local is_new, count, first = {}, 0, math.maxinteger
  for _, run in ipairs(runs) do
    if not db:value("SELECT 1 FROM runs WHERE run = ?", run.run) then
      add_run(db, run)
      is_new[run.run], count, first = true, count + 1, math.min(first, run.run)
    end
  end
  if count == 0 then
    return 0
  end
  local source <close> = history.read(source_path)
  for _, series in ipairs(source:run "SELECT * FROM series") do
    local number = series_of(db, series.id, series.kernel, series)
    for _, row in ipairs(source:run("SELECT * FROM results WHERE series = ? AND run >= ?", series.series, first)) do
      if is_new[row.run] then
        add_result(db, number, row)
      end
    end
  end
  return count
end

---Adds the runs of other histories that this one lacks, in one transaction.
---@param path string
---@param sources string[]
---@return integer added
function history.merge(path, sources)
  -- Read before locking, because a source may be the target itself.
  local runs = {}
  for i, source_path in ipairs(sources) do
    local source <close> = history.read(source_path)
    source:verify()
    runs[i] = source:run "SELECT * FROM runs ORDER BY run"
  end
  return database.write(path, FORMAT, function(db)
    local added = 0
    for i, source_path in ipairs(sources) do
      added = added + copy_new_runs(db, source_path, runs[i])
    end
    return added
  end)
end

return history
