-- Finds and loads spec files.

local declare = require "opsh.spec.declare"
local lfs = require "lfs"
local problem = require "opsh.problem"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local source = require "opsh.source"
local tensors = require "opsh.core.tensor"
local text_file = require "opsh.text_file"
local unchecked = require "opsh.spec.unchecked"

local load = {}

---@param folder string
---@param found string[]
---@param seen table<string, boolean>
local function walk(folder, found, seen)
  local ok, entries, state = pcall(lfs.dir, folder)
  if not ok then
    problem.raise("%s", entries)
  end
  local names = {}
  for name in entries, state do
    names[#names + 1] = not name:find "^%." and name or nil
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local path = folder:gsub("/+$", "") .. "/" .. name
    if lfs.attributes(path, "mode") == "directory" or name:find "%.lua$" then
      load.find(path, found, seen)
    end
  end
end

---Adds a file, or the specs in a folder and below it; each only once, however it is reached.
---@param path string
---@param found string[]
---@param seen table<string, boolean>
function load.find(path, found, seen)
  local file, message = lfs.attributes(path)
  if not file then
    problem.raise("%s: %s", path, message:match "[^:]*$":sub(2))
  end
  local identity = ("%d:%d"):format(file.dev, file.ino)
  if not seen[identity] then
    seen[identity] = true
    if file.mode == "directory" then
      walk(path, found, seen)
    else
      found[#found + 1] = path
    end
  end
end

---A spec's globals are its own. Naming one that does not exist suggests the nearest that does.
---@param raised any
---@return any
local function explain(raised)
  local located = source.locate(raised)
  local name = type(located) == "string" and located:match "nil value %(global '([%w_]+)'%)"
  if name then
    local fields = require "opsh.fields"
    local nearest = fields.nearest(name, fields.sorted_keys(require "opsh"))
    return (located:gsub("%(global '[%w_]+'%)", ("%%0; did you mean '%s'?"):format(nearest), 1))
  end
  return located
end

---Runs the file in its folder. The modules that it requires from there are forgotten afterwards, since another
---spec may have others of the same names, and needs what they declare in its own scope.
---@param chunk function
---@param folder string
local function run_in(chunk, folder)
  local home, loaded = require("opsh.file").current_folder(), require("opsh.fields").merge(package.loaded)
  assert(lfs.chdir(folder))
  local ok, raised = xpcall(chunk, explain)
  for name in pairs(package.loaded) do
    if not loaded[name] and package.searchpath(name, "./?.lua;./?/init.lua") then
      package.loaded[name] = nil
    end
  end
  assert(lfs.chdir(home))
  if not ok then
    error(raised, 0)
  end
end

---@param path string
---@param seed integer
---@return opsh.Case[]
local function load_file(path, seed)
  local cases, folder = {}, path:match "^(.*/)" or "."
  local chunk, _, text = assert(text_file.load_lua(path, setmetatable({}, { __index = _G })))
  unchecked.refuse_dropped_verdicts(path, assert(text))
  local collector = { seed = seed }
  function collector.add(case)
    case.folder, case.spec = folder, path
    -- A helper file has been named from the spec's folder.
    case.file = case.file ~= path and not case.file:find "^/" and folder .. "/" .. case.file or case.file
    cases[#cases + 1] = case
  end
  declare.collect(collector)
  -- What a file draws outside its cases may feed a golden, so it is the same for every --seed.
  tensors.seed(0)
  math.randomseed(0)
  process.forbid_exit(path .. " did not load", 2)
  run_in(chunk, folder)
  declare.check_complete(collector)
  for _, case in ipairs(cases) do
    declare.resolve_kernels(case)
  end
  unchecked.refuse_stray_gradients(cases)
  return cases
end

---@param path string
---@param seed integer
---@return opsh.Case[]
local function load_or_refuse(path, seed)
  local ok, result = pcall(load_file, path, seed)
  process.forbid_exit(nil, 2)
  declare.collect(nil)
  if not ok then
    problem.raise("%s", source.text(result))
  end
  return result
end

---@param cases opsh.Case[]
local function check_unique(cases)
  local by_id = {}
  for _, case in ipairs(cases) do
    local first = by_id[case.id]
    if first then
      local message = '%s:%d: the id "%s" is repeated; it was first declared at %s:%d'
      problem.raise(message, case.file, case.line, case.id, first.file, first.line)
    end
    by_id[case.id] = case
  end
end

---Loads the specs. A file that is named itself and holds no case is a library: the specs after it see its kernels
---and operators.
---@param paths string[]
---@param seed? integer
---@return opsh.Case[] cases
---@return string[] libraries
---@return string[] files
function load.files(paths, seed)
  local files, seen, cases, libraries = {}, {}, {}, {}
  for _, path in ipairs(paths) do
    load.find(path, files, seen)
  end
  local outer = registry.scope()
  local shared = outer
  for _, path in ipairs(files) do
    local scope = registry.new_scope(shared)
    scope.is_spec = true
    registry.enter(scope)
    local declared = load_or_refuse(path, seed or 0)
    table.move(declared, 1, #declared, #cases + 1, cases)
    if #declared == 0 and require("opsh.fields").index_of(paths, path) then
      shared, libraries[#libraries + 1] = scope, path
    end
  end
  registry.enter(outer)
  check_unique(cases)
  if #cases > 0 and libraries[1] and libraries[#libraries] == files[#files] then
    unchecked.refuse_late_library(shared, cases)
  end
  return cases, libraries, files
end

return load
