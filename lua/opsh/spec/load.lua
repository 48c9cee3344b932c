-- Finds spec files, for the supervisor, and loads one in its own process.

local declare = require "opsh.spec.declare"
local fields = require "opsh.fields"
local file = require "opsh.file"
local journal = require "opsh.native.journal"
local lfs = require "opsh.core.lfs"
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
  local ok, entries = pcall(lfs.dir, folder)
  if not ok then
    problem.raise("%s", entries)
  end
  local names = {}
  for name in entries do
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
  local about, message = lfs.attributes(path)
  if not about then
    problem.raise("%s: %s", path, tostring(message):match "[^:]*$":sub(2))
  end
  local identity = ("%d:%d"):format(about.dev, about.ino)
  if not seen[identity] then
    seen[identity] = true
    if about.mode == "directory" then
      walk(path, found, seen)
    else
      found[#found + 1] = path
    end
  end
end

---A file is read once, so that all processes load the same text, even from a pipe or while it is being edited.
---@class opsh.SpecFile
---@field path string
---@field text string
---@field is_named boolean it was named itself, not only its folder

---@param paths string[] specs and folders
---@return opsh.SpecFile[]
function load.read(paths)
  local found, seen, is_named, files = {}, {}, {}, {}
  for _, path in ipairs(paths) do
    is_named[path] = true
    load.find(path, found, seen)
  end
  for i, path in ipairs(found) do
    local text, message = file.read(path)
    files[i] = { path = path, text = text or problem.raise("%s", message), is_named = is_named[path] == true }
  end
  return files
end

---A spec's globals are its own. Naming one that does not exist suggests the nearest that does.
---@param raised any
---@return any
local function explain(raised)
  local located = source.locate(raised)
  local name = type(located) == "string" and located:match "nil value %(global '([%w_]+)'%)"
  if name then
    local nearest = fields.nearest(name, fields.sorted_keys(require "opsh"))
    return (located:gsub("%(global '[%w_]+'%)", ("%%0; did you mean '%s'?"):format(nearest), 1))
  end
  return located
end

---Runs the file in its folder. The modules that it requires from there are forgotten afterwards, since the
---spec after a library may have others of the same names, and needs what they declare in its own scope.
---@param chunk function
---@param folder string
local function run_in(chunk, folder)
  local home, loaded = file.current_folder(), fields.merge(package.loaded)
  assert(lfs.chdir(folder))
  journal.record(true)
  local ok, raised = xpcall(chunk, explain)
  journal.record(false)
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

---A helper file has been named from the spec's folder.
---@param name string of a file in which something was declared
---@param paths table<string, boolean> the files that were named from opsh's own folder
---@param folder string
---@return string
local function from_home(name, paths, folder)
  return (paths[name] or name:find "^/") and name or folder .. "/" .. name
end

---Several specs may load one file of kernels, by several paths. Each of its kernels must run in one of them.
---@param paths table<string, boolean>
---@param folder string
local function identify_kernels(paths, folder)
  for kernel in pairs(registry.scope().own) do
    ---@cast kernel opsh.Kernel
    if kernel.route then
      local steps = { kernel.key }
      for i, place in ipairs(kernel.route) do
        local about = lfs.attributes(from_home(place.file, paths, folder))
        steps[i + 1] = about and ("%d:%d:%d"):format(about.dev, about.ino, place.line) or folder .. place.file
      end
      kernel.origin = table.concat(steps, "\0")
      kernel.place = { file = from_home(kernel.place.file, paths, folder), line = kernel.place.line }
    end
  end
end

---@param spec opsh.SpecFile
---@param paths table<string, boolean>
---@param seed integer
---@return opsh.Case[]
local function load_file(spec, paths, seed)
  local cases, folder, activity = {}, spec.path:match "^(.*/)" or ".", "loading " .. spec.path
  local chunk = assert(text_file.compile_lua(spec.path, spec.text, setmetatable({}, { __index = _G })))
  local collector = { seed = seed }
  function collector.add(case)
    case.folder, case.spec, case.file = folder, spec.path, from_home(case.file, paths, folder)
    cases[#cases + 1] = case
    process.doing(activity)
  end
  declare.collect(collector)
  -- What a file draws outside its cases may feed a golden, so it is the same for every --seed.
  tensors.seed(0)
  math.randomseed(0)
  process.doing(activity)
  run_in(chunk, folder)
  declare.check_complete(collector)
  declare.collect(nil)
  for _, case in ipairs(cases) do
    declare.resolve_kernels(case)
  end
  unchecked.refuse_stray_gradients(cases)
  identify_kernels(paths, folder)
  process.doing()
  return cases
end

---Lua takes any tensor for true, so `assert(a:eq(b))` would hold for all values.
local function guard_assert()
  local plain = assert
  rawset(_G, "assert", function(...)
    local value = ...
    if tensors.is_tensor(value) and value:dtype() == "bool" and not value:all() then
      source.raise(nil, "assert was given a tensor that holds false, which is no verdict: use t:all() or t:any()")
    end
    return plain(...)
  end)
end

---@param chunks string[] from -e
local function execute(chunks)
  for _, code in ipairs(chunks) do
    process.doing "the code after -e"
    run_in(assert(_G.load(code, "=(command line)", "t")), ".")
  end
end

---Loads a spec into this process, and leaves its scope the current one. The time limit starts again with each case
---and each library, and does not count compiling.
---@param files opsh.SpecFile[] the libraries, then the spec
---@param options opsh.Options
---@return opsh.Case[]
function load.spec(files, options)
  local cases, paths = {}, {}
  guard_assert()
  execute(options.execute or {})
  for i, spec in ipairs(files) do
    local scope = registry.new_scope()
    scope.is_spec, paths[spec.path] = true, true
    registry.enter(scope)
    cases = load_file(spec, paths, options.seed)
    if i < #files then
      process.rewind_output(0) -- a library's output was shown when it was loaded by itself
    end
  end
  return cases
end

return load
