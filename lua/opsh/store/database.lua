-- An SQLite file that is known to be ours. Every failure raises a problem that names the file.

local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local problem = require "opsh.problem"
local sqlite = require "opsh.core.sqlite"

local database = {
  -- How long to wait for another process's lock.
  busy_timeout_seconds = 20,
}

-- SQLite's own words for damage.
local MALFORMED = "database disk image is malformed"

---@class opsh.Format
---@field name string what messages call such a file
---@field application_id integer
---@field version integer
---@field schema string statements, each ending with a semicolon

---@param path string
---@param format opsh.Format
---@param cause string?
local function refuse(path, format, cause)
  problem.raise("cannot use %s as the %s: %s", path, format.name, cause)
end

---@class opsh.Database
---@field path string
---@field format opsh.Format
---@field connection opsh.Connection
---@field statements table<string, opsh.Statement> by their SQL
local Database = {}
Database.__index = Database

---@param cause string
---@param ... any
function Database:refuse(cause, ...)
  refuse(self.path, self.format, cause:format(...))
end

---@generic T
---@param value T?
---@param cause? string
---@return T
function Database:check(value, cause)
  return value or self:refuse("%s", cause)
end

---@param sql string
---@param ... nil|boolean|number|string
---@return opsh.Row[]
function Database:run(sql, ...)
  local statement = self.statements[sql] or self:check(self.connection:prepare(sql))
  self.statements[sql] = statement
  return self:check(statement:run(...))
end

---The value of a query that has one column, from its first row.
---@param sql string
---@param ... nil|boolean|number|string
---@return any
function Database:value(sql, ...)
  return (select(2, next(self:run(sql, ...)[1] or {})))
end

---Rolls back whatever was not committed.
function Database:close()
  for _, statement in pairs(self.statements) do
    statement:close()
  end
  self.connection:close()
end
Database.__close = Database.close

---@param path string
---@param format opsh.Format
---@param name string what SQLite opens
---@param create? boolean
---@return opsh.Database
local function connect(path, format, name, create)
  local db = setmetatable({ path = path, format = format, statements = {} }, Database)
  db.connection = db:check(sqlite.open(name, create))
  db:run(("PRAGMA busy_timeout = %d"):format(math.floor(database.busy_timeout_seconds * 1000)))
  return db
end

---@param path string
---@param format opsh.Format
---@param create? boolean
---@return opsh.Database
local function connect_file(path, format, create)
  local mode = lfs.attributes(path, "mode")
  if mode and mode ~= "file" then
    refuse(path, format, ("it is a %s, not a file"):format(mode))
  end
  -- The dot keeps names such as ":memory:" and "file:x" from meaning anything to SQLite.
  return connect(path, format, path:find "^/" and path or "./" .. path, create)
end

---Whether nothing was ever committed to the file. Refuses one that is not ours. Call it inside a transaction.
---@param db opsh.Database
---@return boolean
local function is_blank(db)
  -- The first read undoes a killed writer's work, so the size is only asked for afterwards.
  local application, version = db:value "PRAGMA application_id", db:value "PRAGMA user_version"
  local size = lfs.attributes(db.path, "size")
  if size == 0 then
    return true
  elseif size == 1 then -- SQLite would take this for an empty database, and overwrite it.
    db:refuse "file is not a database"
  elseif application ~= db.format.application_id then
    db:refuse "it is an SQLite database of some other kind"
  elseif version > db.format.version then
    db:refuse("its schema version is %d, and this opsh reads up to %d; use a newer opsh", version, db.format.version)
  elseif version < 1 or size % db:value "PRAGMA page_size" ~= 0 then
    db:refuse(MALFORMED)
  end
  return false
end

---@param db opsh.Database
local function create_schema(db)
  db:run(("PRAGMA application_id = %d"):format(db.format.application_id))
  db:run(("PRAGMA user_version = %d"):format(db.format.version))
  for statement in db.format.schema:gmatch "%S[^;]*;" do
    db:run(statement)
  end
end

---@param path string
---@return boolean
local function is_missing(path)
  local ENOENT = 2
  return select(3, lfs.attributes(path, "mode")) == ENOENT
end

---For files that are named one by one, where a misspelt name must not read as an empty database.
---@param paths string[]
function database.must_exist(paths)
  for _, path in ipairs(paths) do
    if is_missing(path) then
      problem.raise("%s: No such file or directory", path)
    end
  end
end

---@param path string
---@param format opsh.Format
---@return boolean
local function holds_anything(path, format)
  if is_missing(path) or path == "/dev/null" then
    return false
  end
  local db <close> = connect_file(path, format)
  db:run "BEGIN"
  return not is_blank(db)
end

---Opens a database to read; a missing or empty file reads as an empty one. No lock is held between queries. The only
---write that it can make is SQLite's own, to undo the work of a writer that was killed.
---@param path string
---@param format opsh.Format
---@return opsh.Database
function database.read(path, format)
  local db
  if holds_anything(path, format) then
    db = connect_file(path, format)
  else
    db = connect(path, format, ":memory:")
    create_schema(db)
  end
  db:run "PRAGMA query_only = ON"
  return db
end

---Calls `change` in one transaction, after any other writer has finished. Creates the file and its folder. If no
---row changes, the file's bytes stay as they were.
---@param path string
---@param format opsh.Format
---@param change fun(db: opsh.Database): any
---@return any result what `change` returned
function database.write(path, format, change)
  local made, cause = file.make_folders(path:match "(.*)/" or "")
  if not made then
    refuse(path, format, cause)
  end
  local db <close> = connect_file(path, format, true)
  db:run "BEGIN IMMEDIATE"
  if is_blank(db) then
    create_schema(db)
  end
  local result = change(db)
  db:run "COMMIT"
  return result
end

---Damage can give any column any type, so a row that is under no checksum is checked before it is used.
---@param row? opsh.Row
---@param types table<string, string> for each column, the types that it may have: string, integer, float or nil
---@return any row
function Database:expect(row, types)
  for column, allowed in pairs(types) do
    local value = row and row[column]
    if not allowed:find(math.type(value) or type(value), 1, true) then
      self:refuse(MALFORMED)
    end
  end
  return row
end

---Refuses a file whose structure is damaged. It reads the whole file.
function Database:verify()
  if self:value "PRAGMA quick_check(1)" ~= "ok" then
    self:refuse(MALFORMED)
  end
end

return database
