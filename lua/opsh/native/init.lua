-- `native.load`, and what the rest of opsh asks about the libraries that it loaded.

local compile = require "opsh.native.compile"
local expose = require "opsh.native.expose"
local fields = require "opsh.fields"
local file = require "opsh.file"
local flags = require "opsh.native.flags"
local lfs = require "opsh.core.lfs"
local library = require "opsh.native.library"
local loader = require "opsh.native.loader"
local source = require "opsh.source"
local units = require "opsh.native.unit"

local native = {}

---@alias opsh.LoadOptions { cflags?: string|string[], header?: string|string[], expose?: table }

---The files that the loaded libraries came from, as absolute paths.
---@type table<string, boolean>
native.files = units.files

---Set to "sanitized" before a spec loads, in a process with AddressSanitizer's runtime.
---@type "sanitized"?
native.variant = nil

native.coverage = require "opsh.native.coverage"
native.uses_threads = loader.uses_threads

---Whether a library was built from source.
---@return boolean
function native.has_sources()
  return next(require("opsh.native.journal").libraries) ~= nil
end

-- The checks left out are those that sound kernels trip: unaligned and punned loads, null plus 0, memcpy of nothing
-- from null, an empty variable-length array, a 2-D array read as one row, a shift into the sign bit, a conversion of
-- a float out of range that is then discarded, and division by 0.0.
local SANITIZING = {
  "-fsanitize=address,signed-integer-overflow,integer-divide-by-zero,shift-exponent,builtin,unreachable,return",
  "-fno-sanitize-recover=all",
  "-fno-omit-frame-pointer",
  "-w",
}

---@param value any
---@return string[]? list of names that are not empty
local function as_names(value)
  local list = type(value) == "table" and value or { value }
  for key, name in pairs(list) do
    if math.type(key) ~= "integer" or type(name) ~= "string" or name == "" then
      return nil
    end
  end
  return list[1] and list
end

---@param path string
local function note_file(path)
  native.files[file.absolute(path)] = true
  if lfs.attributes(path, "mode") ~= "file" then
    error(("%s: no such file (in %s)"):format(path, file.current_folder()), 0)
  end
end

---@param paths string[]
---@param sorted opsh.Flags
---@return opsh.Build
local function build_sources(paths, sorted)
  for _, path in ipairs(paths) do
    if not flags.is_source(path) then
      error(("%s is not a source; name a library to link with in `cflags`"):format(path), 0)
    end
    note_file(path)
  end
  return compile.library(paths, sorted, native.variant == "sanitized" and SANITIZING or nil)
end

---@param name string a path or a soname
---@return string what to give the loader
local function locate(name)
  if not name:find "/" and lfs.attributes(name, "mode") ~= "file" then
    return name
  end
  note_file(name)
  return file.absolute(name)
end

---@param paths string[]
---@param options opsh.LoadOptions
---@param headers? string[]
---@return { build: opsh.Build?, header: opsh.Unit? }
local function prepare(paths, options, headers)
  local sorted = flags.sort(options.cflags)
  if options.expose and not flags.language(paths[1]) then
    error(("`expose` needs a C or C++ source first, got %s"):format(paths[1]), 0)
  end
  sorted.appendix = options.expose and expose.code(options.expose)
  for _, path in ipairs(sorted.files) do
    note_file(path)
  end
  local build = (paths[2] or flags.is_source(paths[1])) and build_sources(paths, sorted) or nil
  return { build = build, header = headers and units.read_headers(headers, sorted, build and build.units[1].language) }
end

---@param paths string[]
---@param options opsh.LoadOptions
---@param headers? string[]
---@return opsh.Library
local function open(paths, options, headers)
  local prepared = units.aside(file.current_folder(), prepare, paths, options, headers)
  local build, title = prepared.build, paths[1] .. (paths[2] and " and the other sources" or "")
  local is_open, loaded = pcall(loader.open, build and build.path or locate(paths[1]))
  if not is_open then
    error(("cannot load %s: %s"):format(title, source.text(loaded)), 0)
  elseif build then
    native.coverage.add_library(build, loaded.handle)
  end
  for path in pairs(loaded.files) do
    native.files[path] = (not build or path ~= build.path) or nil
  end
  -- Linking with -ffast-math adds start-up code that flushes subnormals. Where the link was ours, that is undone.
  local is_our_doing = build and options.cflags and loaded.change and loaded.change:find "flushing"
  return library.new {
    title = title,
    loaded = loaded,
    units = flags.join(build and build.units or {}, { prepared.header }),
    header = prepared.header,
    fault = not is_our_doing and loaded.change or nil,
  }
end

---@param path string|string[] a source file or a list of them, a shared library, or a soname
---@param options? opsh.LoadOptions
---@return opsh.Library
function native.load(path, options)
  local paths = as_names(path)
  if not paths then
    local got = path == "" and '""' or type(path)
    source.raise(nil, "native.load takes the path of a C file or a library, or a list of C files; got %s", got)
  end
  options = options or {}
  fields.check(options, "LoadOptions", "native.load")
  local headers = as_names(options.header)
  if options.header and not headers then
    source.raise(nil, "native.load: `header` takes the name of a header, or a list of them")
  end
  local is_open, opened = pcall(open, paths, options, headers)
  if not is_open then
    source.raise(nil, "%s", source.text(opened))
  end
  return opened
end

return native
