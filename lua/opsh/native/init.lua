-- `native.load`, and the functions of a library.

local compile = require "opsh.native.compile"
local core = require "opsh.core.native"
local fields = require "opsh.fields"
local file = require "opsh.file"
local flags = require "opsh.native.flags"
local lfs = require "opsh.core.lfs"
local process = require "opsh.core.process"
local source = require "opsh.source"

local native = {}

---The files that the loaded libraries came from, as absolute paths.
---@type table<string, boolean>
native.files = require("opsh.native.unit").files

---Set to "sanitized" before a spec loads, in a process with AddressSanitizer's runtime.
---@type "sanitized"?
native.variant = nil

native.coverage = require "opsh.native.coverage"
native.uses_threads = require("opsh.native.loader").uses_threads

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

---@class opsh.Library
---@field path string
---@field handle userdata
---@field fault? string the floating-point state that loading it changed, for which its calls fail
local Library = { __name = "native library" }
Library.__index = Library

---@param text string a C prototype
---@param typedefs? table<string, string> such as { blasint = "int" }
---@return function
function Library:fn(text, typedefs)
  if getmetatable(self) ~= Library or type(text) ~= "string" or type(typedefs or {}) ~= "table" then
    source.raise(nil, 'fn takes a C prototype, and is called with a colon: lib:fn "int f(int x)"')
  end
  local ok, name, result, parameters = pcall(require("opsh.native.prototype").parse, text, typedefs)
  if not ok then
    source.raise(nil, "cannot use the prototype '%s': %s", text:gsub("%s+", " "):sub(1, 200), source.text(name))
  end
  local bound = core.bind(self.handle, name, result, parameters)
  if not bound then
    source.raise(
      nil,
      "%s has no symbol '%s'; is it misspelt, static, hidden, or C++ without extern \"C\"?",
      self.path,
      name
    )
  end
  return not self.fault and bound --[[@as function]]
    or function()
      local message = "loading %s changed the floating-point control state: %s (was it linked with -ffast-math?)"
      error(message:format(self.path, self.fault), 2)
    end
end

---@param path string
---@param cflags? string|string[]
---@return string|opsh.Build what to give the loader
local function locate(path, cflags)
  local is_there, is_source = lfs.attributes(path, "mode") == "file", flags.language(path)
  if not is_there and not is_source and not path:find "/" then
    return path
  end
  native.files[file.absolute(path)] = true
  if not is_there then
    error(("%s: no such file (in %s)"):format(path, file.current_folder()), 0)
  end
  local sorted = flags.sort(cflags)
  for _, name in ipairs(sorted.files) do
    native.files[file.absolute(name)] = true
  end
  return is_source and compile.library({ path }, sorted, native.variant and SANITIZING) or file.absolute(path)
end

---@param path string a source file, a shared library, or a soname
---@param options? { cflags?: string|string[] }
---@return opsh.Library
function native.load(path, options)
  if type(path) ~= "string" or path == "" then
    source.raise(nil, "native.load takes the path of a C file or a library, got %s", path == "" and '""' or type(path))
  end
  fields.check(options or {}, { cflags = "string|table" }, "native.load")
  -- Compiling is not a kernel's call, so it has no time limit.
  local activity, was_patient = process.doing()
  local ok, located = pcall(locate, path, options and options.cflags)
  process.doing(activity, was_patient)
  if not ok then
    source.raise(nil, "%s", source.text(located))
  end
  local is_open, loaded = pcall(require("opsh.native.loader").open, located.path or located)
  if not is_open then
    source.raise(nil, "cannot load %s: %s", path, source.text(loaded))
  end
  if located.path then
    native.coverage.add_library(located, loaded.handle)
  end
  local handle, message = loaded.handle, loaded.change
  -- Linking with -ffast-math adds start-up code that flushes subnormals. Where the link was ours, that is undone.
  local is_our_doing = flags.language(path) and message and message:find "flushing" and options and options.cflags
  return setmetatable({ path = path, handle = handle, fault = not is_our_doing and message or nil }, Library)
end

return native
