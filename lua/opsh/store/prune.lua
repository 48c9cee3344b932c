-- Finds the records that the given specs once declared and no longer do. Several files may hold cases of one
-- operator, so an id does not tell whose a record is; its `spec` column does.

local lfs = require "opsh.core.lfs"
local origin = require "opsh.store.origin"
local records = require "opsh.store.records"

local prune = {}

---@class opsh.Stored
---@field kind opsh.RecordKind
---@field row opsh.Row

---What was given, and what it declares.
---@class opsh.PruneScope
---@field database string
---@field ids table<string, true>
---@field operators table<string, true>
---@field files table<string, true> by identity
---@field folders string[] absolute, each ending with a slash
---@field moved table<string, true> the `spec` of each record that is still declared

---The same for every path to one file; nil if there is none.
---@param path string
---@return string?
local function identity(path)
  local about = lfs.attributes(path)
  return about and about.dev .. ":" .. about.ino
end

---@param database string
---@param paths string[]
---@param cases { id: string, op: string, file: string }[]
---@return opsh.PruneScope
local function scope_of(database, paths, cases)
  local scope = { database = database, ids = {}, operators = {}, files = {}, folders = {}, moved = {} }
  for _, case in ipairs(cases) do
    scope.ids[case.id], scope.operators[case.op] = true, true
    scope.files[identity(case.file) or ""] = true
  end
  for i, path in ipairs(paths) do
    scope.files[identity(path) or ""] = true
    scope.folders[i] = origin.path(database, origin.of(database, path)) .. "/"
  end
  return scope
end

---@param scope opsh.PruneScope
---@param row opsh.Row
---@return boolean
local function is_in_scope(scope, row)
  if not row.spec then
    return scope.operators[row.id:match "[^/]*"] ~= nil
  end
  local path = origin.path(scope.database, row.spec)
  local file = identity(path)
  if file then
    return scope.files[file] ~= nil
  end
  -- Its spec is gone: deleted from a folder that was given, or renamed to a file that was.
  for _, folder in ipairs(scope.folders) do
    if path:sub(1, #folder) == folder then
      return true
    end
  end
  return scope.moved[row.spec] ~= nil
end

---@param database string
---@param paths string[] the specs that were loaded, and the folders that were given
---@param cases { id: string, op: string, file: string }[] all that they declare, skipped or not
---@return opsh.Stored[] stale
---@return integer others how many more are not declared, but belong to other specs
function prune.find(database, paths, cases)
  local db <close> = records.read(database)
  local scope, undeclared, stale = scope_of(database, paths, cases), {}, {}
  for _, kind in ipairs(records.KINDS) do
    for _, row in ipairs(records.list(db, kind)) do
      if not scope.ids[row.id] then
        undeclared[#undeclared + 1] = { kind = kind, row = row }
      elseif row.spec then
        scope.moved[row.spec] = true
      end
    end
  end
  for _, stored in ipairs(undeclared) do
    stale[#stale + 1] = is_in_scope(scope, stored.row) and stored or nil
  end
  return stale, #undeclared - #stale
end

---@param database string
---@param stale opsh.Stored[]
function prune.remove(database, stale)
  records.write(database, function(db)
    for _, stored in ipairs(stale) do
      records.remove(db, stored.kind, stored.row)
    end
  end)
end

return prune
