-- Loads a shared library so that the code that runs is its own, whatever else the process holds.
--
-- The dynamic loader, run as a program, says which files the library would get in a new process. They are then
-- loaded by path, since a soname would find any namesake that is here already, under a scope (src/native/scope.h)
-- that searches in this order: the library; its dependencies; opsh's hooks; what the process started with, which
-- includes a preloaded sanitizer or allocator; and last the C and C++ runtimes.

local cache = require "opsh.cache"
local core = require "opsh.core.loader"
local elf = require "opsh.core.elf"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local sanitizer = require "opsh.native.sanitizer"
local shell = require "opsh.shell"

local loader = {}

---A process has one of each, and an allocator or a sanitizer must come before them.
local RUNTIMES = " c m mvec dl rt pthread gcc_s stdc++ c++ c++abi asan ubsan tsan lsan "
local STANDARD_CXX = { "^_ZG?V?Z?NK?S[tsabiod]", "^_ZG?V?Z?S[tsabiod]", "^_ZG?V?Z?NK?9__gnu_cxx" }
local STARTS_THREADS = { "^pthread_create$", "^thrd_create$", "^GOMP_parallel", "^__kmpc_fork", "_M_start_thread" }

---@class opsh.Loaded
---@field path string
---@field handle userdata
---@field symbols table<string, string> see opsh.core.elf
---@field files table<string, table<string, string>> the symbols of the library and of each dependency, by path
---@field change? string the floating-point state that loading it changed

---@param name string a soname or a path
---@return boolean
local function is_runtime(name)
  local stem = name:match "lib([^/.]+)%.so%.[%d.]+$"
  return name:find "ld%-linux[^/]*$" ~= nil or (stem ~= nil and RUNTIMES:find(" " .. stem .. " ", 1, true) ~= nil)
end

---@type table<string, { version: string, spelling: string }>
local spellings = {}

---The loader answers a path that it has seen with the library that it had, even if the file was rebuilt since.
---@param path string
---@return string
local function fresh_spelling(path)
  local found, known = assert(lfs.attributes(path)), spellings[path]
  local version = ("%d %d"):format(found.ino, found.modification)
  if not known or known.version ~= version then
    spellings[path] = { version = version, spelling = known and "/." .. known.spelling or path }
  end
  return spellings[path].spelling
end

---@param name string a soname or a path
---@return string[] paths of the library, unless it is not found, and of its dependencies
local function resolve(name)
  local scope <close> = cache.temporary "kernels"
  core.write_scope(scope.path, name)
  local _, listing =
    shell.run("LD_PRELOAD= LD_TRACE_LOADED_OBJECTS=1 " .. shell.join { core.interpreter(), scope.path })
  local paths = { name:find "/" and name or nil }
  for line in listing:gmatch "\t([^\n]*) %(0x%x+%)\n" do
    local path = file.absolute(line:match " => (.*)" or line)
    if path ~= name and lfs.attributes(path, "mode") == "file" then
      table.insert(paths, path)
    end
  end
  return paths
end

---@param path string
---@param needed string[]
---@return string[] paths of the library and then of its dependencies, without the runtimes
local function own_files(path, needed)
  local own, needs_more = { path }, false
  for _, name in ipairs(needed) do
    needs_more = needs_more or not is_runtime(name)
  end
  for i, dependency in ipairs(needs_more and resolve(path) or {}) do
    if i > 1 and not is_runtime(dependency) then
      table.insert(own, dependency)
    end
  end
  return own
end

---@type table<string, opsh.Loaded> by spelling
local libraries = {}
---@type table<string, table<string, string>> the symbols of each file in the process's own namespace, by spelling
local shared_files = {}
---@type table<string, string> the file that has each of g++'s unique symbols
local unique_owners = {}

---@param symbol string
---@param patterns string[]
---@return boolean
local function matches(symbol, patterns)
  for _, pattern in ipairs(patterns) do
    if symbol:find(pattern) then
      return true
    end
  end
  return false
end

---No order of search overrides two things. A unique symbol, which g++ makes of an inline variable, has one definition
---in a namespace. And a dependency that is loaded already stays bound to the library that brought it.
---@param files table<string, table<string, string>>
---@param own table<string, string> the library's symbols
---@return string? symbol that would be another library's
local function find_captured(files, own)
  for path, symbols in pairs(files) do
    for symbol, kind in pairs(symbols) do
      if shared_files[path] then
        if kind == "import" and own[symbol] and own[symbol] ~= "import" and not matches(symbol, STANDARD_CXX) then
          return symbol
        end
      elseif kind == "unique" and unique_owners[symbol] and not files[unique_owners[symbol]] then
        return symbol
      end
    end
  end
end

---@param files table<string, table<string, string>>
local function note_shared(files)
  for path, symbols in pairs(files) do
    shared_files[path] = symbols
    for symbol, kind in pairs(symbols) do
      if kind == "unique" and not unique_owners[symbol] and not matches(symbol, STANDARD_CXX) then
        unique_owners[symbol] = path
      end
    end
  end
end

---@type string?
local hooks

---Once loaded, the object is found by its path without the file.
---@return string path
local function load_hooks()
  if not hooks then
    local object <close> = cache.temporary "kernels"
    core.write_hooks(object.path)
    assert(core.open(object.path, object.path))
    hooks = object.path
  end
  return hooks
end

---@param order string[] the library, then its dependencies
---@param is_isolated boolean
---@return userdata handle
---@return string? change
local function open_in_scope(order, is_isolated)
  if not is_isolated then
    table.insert(order, load_hooks())
    local global = core.global_scope()
    table.move(global, 1, #global, #order + 1, order)
  end
  local scope <close> = cache.temporary "kernels"
  core.write_scope(scope.path, table.unpack(order))
  local handle, message = core.open(scope.path, order[1], is_isolated)
  if not handle then
    local cause, prefix = message or "it is not a shared library", order[1] .. ": "
    error(cause:sub(1, #prefix) == prefix and cause:sub(#prefix + 1) or cause, 0)
  end
  return handle, message
end

---@param soname string
---@return string path
local function find(soname)
  local path = resolve(soname)[1]
  if not path or path:match "[^/]*$" ~= soname then
    error("there is no such file here, and no such library on the system's path", 0)
  end
  return path
end

---Raises the cause if it cannot be loaded.
---@param name string an absolute path, or a soname
---@param is_variant? boolean it is another build of a loaded library, and may share its state
---@return opsh.Loaded
function loader.open(name, is_variant)
  local path = name:find "/" and name or find(name)
  local symbols, needed = elf.symbols(path)
  local order, files = own_files(path, needed), {}
  for i, own in ipairs(order) do
    sanitizer.prepare(own)
    order[i] = fresh_spelling(own)
    files[order[i]] = shared_files[order[i]] or (i == 1 and symbols or elf.symbols(own))
  end
  local key = table.concat(order, "\0")
  if not libraries[key] then
    local captured = not is_variant and not shared_files[order[1]] and find_captured(files, symbols)
    if captured and symbols.__asan_init then
      error(("%s would be another library's; under AddressSanitizer, load them in separate specs"):format(captured), 0)
    end
    local handle, change = open_in_scope(order, captured and true or false)
    note_shared(captured and {} or files)
    libraries[key] = { path = path, handle = handle, symbols = symbols, files = files, change = change }
  end
  return libraries[key]
end

---Whether any library that was loaded can start threads.
---@return boolean
function loader.uses_threads()
  for _, library in pairs(libraries) do
    for _, symbols in pairs(library.files) do
      for symbol, kind in pairs(symbols) do
        if kind == "import" and matches(symbol, STARTS_THREADS) then
          return true
        end
      end
    end
  end
  return false
end

return loader
