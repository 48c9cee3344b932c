-- The golden database's format. A golden and a baseline are both a record: one row, the rows of its parts in a
-- second table, and a checksum of them all. Released versions of this format must open for ever.

local database = require "opsh.store.database"
local sqlite = require "opsh.core.sqlite"

local records = {}

---@type opsh.Format
local FORMAT = {
  name = "golden database",
  application_id = 0x6f707347, -- "opsG"
  version = 1,
  schema = [=[
CREATE TABLE goldens (
  id TEXT NOT NULL PRIMARY KEY,
  inputs TEXT NOT NULL,
  checksum INTEGER NOT NULL,
  spec TEXT -- the file that declared it when it was accepted, from this file's folder. Not under the checksum
) WITHOUT ROWID;
CREATE TABLE outputs (
  id TEXT NOT NULL,
  slot TEXT NOT NULL,
  item INTEGER NOT NULL, -- the position in a tensor array, else 0
  items INTEGER,         -- the length of a tensor array, else NULL. An empty array has one row, with no tensor
  dtype TEXT,
  shape TEXT,            -- such as [5,1]
  lod TEXT,              -- offsets, such as [[0,2,5]], or NULL
  data BLOB,             -- row-major and little-endian
  PRIMARY KEY (id, slot, item)
);
CREATE TABLE baselines (
  id TEXT NOT NULL,
  kernel TEXT NOT NULL,
  cpu TEXT NOT NULL,
  isa TEXT NOT NULL,
  threads INTEGER NOT NULL,
  inputs TEXT NOT NULL,
  seconds REAL NOT NULL,
  spread REAL NOT NULL,
  checksum INTEGER NOT NULL,
  spec TEXT,
  PRIMARY KEY (id, kernel, cpu, isa, threads)
) WITHOUT ROWID;
CREATE TABLE calibrations (
  id TEXT NOT NULL,
  kernel TEXT NOT NULL,
  cpu TEXT NOT NULL,
  isa TEXT NOT NULL,
  threads INTEGER NOT NULL,
  load TEXT NOT NULL,
  load_seconds REAL NOT NULL,
  PRIMARY KEY (id, kernel, cpu, isa, threads, load)
) WITHOUT ROWID;
]=],
}

---@class opsh.Record
---@field kind opsh.RecordKind
---@field row opsh.Row
---@field parts opsh.Row[]

---@class opsh.RecordKind
---@field name string
---@field table string
---@field key string[] the columns that name a record, in both tables
---@field fields string[]
---@field types table<string, string> of the columns that are used before the checksum is known to be right
---@field parts_table string
---@field part_fields string[]
---@field sql table<string, string>

---@param ... string[]
---@return string[]
local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

---@param name string
---@param columns string[]
---@return string
local function insertion(name, columns)
  local list = table.concat(columns, ", ")
  local values = list:gsub("[%w_]+", function(column)
    return column == "data" and "CAST(? AS BLOB)" or "?"
  end)
  return ("INSERT INTO %s (%s) VALUES (%s)"):format(name, list, values)
end

---@param kind table
---@return opsh.RecordKind
local function with_sql(kind)
  local key = table.concat(kind.key, ", ")
  local where = (" WHERE (%s) = (%s)"):format(key, key:gsub("%w+", "?"))
  kind.sql = {
    list = ("SELECT * FROM %s ORDER BY %s"):format(kind.table, key),
    find = "SELECT checksum FROM " .. kind.table .. where,
    -- One query, so that it sees one state of the file.
    load = ("SELECT * FROM %s LEFT JOIN %s USING (%s)"):format(kind.table, kind.parts_table, key) .. where,
    remove = "DELETE FROM " .. kind.table .. where,
    remove_parts = "DELETE FROM " .. kind.parts_table .. where,
    insert = insertion(kind.table, joined(kind.key, kind.fields, { "checksum", "spec" })),
    insert_part = insertion(kind.parts_table, joined(kind.key, kind.part_fields)),
  }
  return kind
end

records.GOLDEN = with_sql {
  name = "golden",
  table = "goldens",
  key = { "id" },
  fields = { "inputs" },
  types = { id = "string", spec = "string nil" },
  parts_table = "outputs",
  part_fields = { "slot", "item", "items", "dtype", "shape", "lod", "data" },
}

records.BASELINE = with_sql {
  name = "baseline",
  table = "baselines",
  key = { "id", "kernel", "cpu", "isa", "threads" },
  fields = { "inputs", "seconds", "spread" },
  types = {
    id = "string",
    kernel = "string",
    cpu = "string",
    isa = "string",
    threads = "integer",
    spec = "string nil",
  },
  parts_table = "calibrations",
  part_fields = { "load", "load_seconds" },
}

records.KINDS = { records.GOLDEN, records.BASELINE }

---The row's values in these columns, followed by the other arguments.
---@param row opsh.Row
---@param columns string[]
---@param ... any
---@return any ...
local function values(row, columns, ...)
  local list = table.move({ ... }, 1, select("#", ...), #columns + 1, {})
  for i, column in ipairs(columns) do
    list[i] = row[column]
  end
  return table.unpack(list, 1, #columns + select("#", ...))
end

---@param row opsh.Row
---@param columns string[]
---@param sum integer
---@return integer
local function hash(row, columns, sum)
  for _, column in ipairs(columns) do
    local value = row[column]
    -- SQLite may hand back 2.0 for 2, and 0 for -0.
    local bytes = type(value) == "number" and string.pack("<d", value + 0.0) or value or ""
    sum = sqlite.checksum(bytes, sqlite.checksum(type(value), sum))
  end
  return sum
end

---It does not depend on the order of the parts.
---@param record opsh.Record
---@return integer
local function checksum(record)
  local head = hash(record.row, record.kind.fields, hash(record.row, record.kind.key, 0))
  local sum = head
  for _, part in ipairs(record.parts) do
    sum = sum + hash(part, record.kind.part_fields, head)
  end
  return sum
end

---Words for a record, such as "golden inverse/golden/8x8".
---@param kind opsh.RecordKind
---@param row opsh.Row
---@return string
function records.title(kind, row)
  local machine = row.cpu and (" (%s; %s, %s, threads %s)"):format(row.kernel, row.cpu, row.isa, row.threads)
  return ("%s %s%s"):format(kind.name, row.id, machine or "")
end

---Every record's own row, in the order of their keys.
---@param db opsh.Database
---@param kind opsh.RecordKind
---@return opsh.Row[]
function records.list(db, kind)
  local rows = db:run(kind.sql.list)
  for _, row in ipairs(rows) do
    db:expect(row, kind.types)
  end
  return rows
end

---Lines up the records of several databases. An entry has a `key`, and at [i] the row from the i-th, if it has one.
---@param kind opsh.RecordKind
---@param databases opsh.Database[]
---@return { key: opsh.Row, [integer]: opsh.Row? }[]
function records.align(kind, databases)
  local titles, entry_of = {}, {}
  for i, db in ipairs(databases) do
    for _, row in ipairs(records.list(db, kind)) do
      local title = table.concat({ values(row, kind.key) }, "\0")
      if not entry_of[title] then
        titles[#titles + 1], entry_of[title] = title, { key = row }
      end
      entry_of[title][i] = row
    end
  end
  table.sort(titles)
  local entries = {}
  for i, title in ipairs(titles) do
    entries[i] = entry_of[title]
  end
  return entries
end

---@param db opsh.Database
---@param kind opsh.RecordKind
---@param key opsh.Row
---@return opsh.Record?
function records.load(db, kind, key)
  local rows = db:run(kind.sql.load, values(key, kind.key))
  if #rows == 0 then
    return nil
  end
  local record = { kind = kind, row = rows[1], parts = rows[1][kind.part_fields[1]] and rows or {} }
  if checksum(record) ~= record.row.checksum then
    db:refuse("the %s is damaged; restore the file from version control", records.title(kind, key))
  end
  return record
end

---@param db opsh.Database
---@param kind opsh.RecordKind
---@param key opsh.Row
function records.remove(db, kind, key)
  db:run(kind.sql.remove, values(key, kind.key))
  db:run(kind.sql.remove_parts, values(key, kind.key))
end

---Adds or replaces a record, unless it is there already.
---@param db opsh.Database
---@param record opsh.Record
---@return boolean changed
function records.save(db, record)
  local kind, row, sum = record.kind, record.row, checksum(record)
  local old = db:run(kind.sql.find, values(row, kind.key))[1]
  if old and old.checksum == sum and records.load(db, kind, row) then
    return false
  end
  records.remove(db, kind, row)
  db:run(kind.sql.insert, values(row, kind.key, values(row, kind.fields, sum, row.spec)))
  for _, part in ipairs(record.parts) do
    db:run(kind.sql.insert_part, values(row, kind.key, values(part, kind.part_fields)))
  end
  return true
end

---@param path string
---@return opsh.Database
function records.read(path)
  return database.read(path, FORMAT)
end

---As `database.write`, and refuses a damaged file.
---@param path string
---@param change fun(db: opsh.Database): any
---@return any
function records.write(path, change)
  return database.write(path, FORMAT, function(db)
    db:verify()
    return change(db)
  end)
end

return records
