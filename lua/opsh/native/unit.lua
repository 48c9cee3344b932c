-- One source file, as the compiler sees it, and the objects that are made from it.
--
-- The preprocessor runs at every load. An object is filed under a digest of all that it prints: the text, the macros,
-- and (through -v) the compiler's version and its options as it resolved them. So there is no list of inputs that
-- could miss one. A source that makes the compiler read more than that is compiled every time.

local cache = require "opsh.cache"
local check = require "opsh.core.check"
local file = require "opsh.file"
local flags = require "opsh.native.flags"
local lfs = require "opsh.core.lfs"
local process = require "opsh.core.process"
local shell = require "opsh.shell"

local units = {}

local COMPILERS = { c = { "CC", "cc" }, ["c++"] = { "CXX", "c++" } }
local READS_MORE = { ".incbin", ".include", "-include-pch", "-fprofile-", "-fauto-profile", "-fmodules" }
local ESCAPES = { n = "\n", t = "\t" }
local NO_SOURCE = "/dev/null"
---A precompiled header may be older than its text. Compilers use one only for the first file included.
local NO_PCH = { "-include", NO_SOURCE }

units.DEFAULTS = { "-O2", "-g", "-fPIC" }

---The files that the loaded libraries came from, as absolute paths.
---@type table<string, boolean>
units.files = {}

---@class opsh.Unit
---@field path string
---@field title string
---@field folder string from which it and its options name files
---@field language string as -x names it
---@field command string[] the compiler and its options
---@field text string the preprocessor's output
---@field key string changes whenever `text` does
---@field is_clang boolean
---@field own_files table<string, boolean> the source and its headers without the system's, as absolute paths

---@param ... string
---@return string
function units.digest(...)
  return ("%016x"):format(check.digest(table.concat({ ... }, "\0")))
end

---@param language string
---@return string[]
function units.compiler(language)
  local variable, default = table.unpack(COMPILERS[language] or COMPILERS.c)
  return shell.split((os.getenv(variable) or ""):match "%S.*" or default)
end

---@type table<thread, boolean>
local is_job = setmetatable({}, { __mode = "k" })

---A preloaded sanitizer is not meant for the compiler.
---@param ... string[]
---@return boolean succeeded
---@return string output
function units.run(...)
  local finish = shell.start("LD_PRELOAD= " .. shell.join(flags.join(...)))
  if is_job[coroutine.running()] then
    coroutine.yield()
  end
  local succeeded, output = finish()
  return succeeded, (output:gsub("\n$", ""))
end

---Calls `work` with 1 to `count`, with as many compilers running as there are cores. Raises the first one's error.
---@param count integer
---@param work fun(i: integer)
function units.side_by_side(count, work)
  local waiting, started, failed, raised = {}, 0, math.huge, nil
  local width = count > 1 and require("opsh.core.system").cores() or 1
  while waiting[1] or (started < count and not raised) do
    local job
    if started < count and #waiting < width and not raised then
      started = started + 1
      job = { number = started, thread = coroutine.create(work) }
      is_job[job.thread] = true
    else
      job = table.remove(waiting, 1)
    end
    local succeeded, message = coroutine.resume(job.thread, job.number)
    if not succeeded and job.number < failed then
      failed, raised = job.number, message
    elseif coroutine.status(job.thread) == "suspended" then
      table.insert(waiting, job)
    end
  end
  if raised then
    error(raised, 0)
  end
end

---Runs a build in the folder that it was described in. Compiling is not a kernel's call, so it has no time limit.
---@generic T
---@param folder string
---@param work fun(...): T
---@param ... any
---@return T
function units.aside(folder, work, ...)
  local home, activity, was_paced = file.current_folder(), process.doing()
  local succeeded, result = pcall(function(...)
    assert(lfs.chdir(folder))
    return work(...)
  end, ...)
  assert(lfs.chdir(home))
  process.doing(activity, was_paced)
  if not succeeded then
    error(result, 0)
  end
  return result
end

---@param path string
---@return string that the compiler cannot take for an option
function units.as_word(path)
  return (path:gsub("^[-@]", "./%0"))
end

---@param quoted string
---@return string
local function unescape(quoted)
  return (
    quoted:gsub("\\(.)(%d?%d?)", function(first, rest)
      return first:find "%d" and string.char(tonumber(first .. rest, 8) & 0xff) or (ESCAPES[first] or first) .. rest
    end)
  )
end

---Reads the line markers, and notes every file for --watch.
---@param text string
---@return table<string, boolean> own_files
local function find_files(text)
  local is_own, own_files = {}, {}
  local _, stop = text:find("\n# ", 1, true)
  while stop do
    local name, marks = text:match('^%d+ "([^\n]*)"([ %d]*)\n', stop + 1)
    if name then
      is_own[name] = is_own[name] or not marks:find "3"
    end
    _, stop = text:find("\n# ", stop, true)
  end
  for name in pairs(is_own) do
    local path = file.absolute(unescape(name))
    if not name:find "^<.*>$" and not name:find "//$" and name ~= NO_SOURCE then
      units.files[path] = true
      own_files[path] = is_own[name] or nil
    end
  end
  return own_files
end

---@param unit opsh.Unit
---@return string text
---@return string key
local function preprocess(unit)
  local command, input = unit.command, { "-x", unit.language, units.as_word(unit.path) }
  local succeeded, text = units.run(command, { "-E", "-dD", "-v", "-w" }, input)
  if not succeeded then
    error(("%s does not compile:\n%s"):format(unit.title, select(2, units.run(command, { "-fsyntax-only" }, input))), 0)
  end
  local parts = { file.current_folder(), text, table.concat(command, "\0") }
  -- An option may name a plugin, a spec file or a list of functions.
  for _, word in ipairs(command) do
    local named = word:match "^%-[^DW].-=(.+)"
    table.insert(parts, named and lfs.attributes(named, "mode") == "file" and file.read(named) or "")
  end
  return text, units.digest(table.unpack(parts))
end

---@param options string[]
---@param language string
---@return string[] without the other language's -std, so that one set of flags serves both
local function options_for(options, language)
  local kept = {}
  for _, word in ipairs(options) do
    if not word:find "^%-std=" or (word:find "%+%+" ~= nil) == (language == "c++") then
      table.insert(kept, word)
    end
  end
  return kept
end

---@param path string
---@param language string
---@param options string[]
---@param title? string
---@return opsh.Unit
function units.read(path, language, options, title)
  local refusal = require("opsh.text_file").refuse_utf16(path, file.read(path) or "")
  if refusal then
    error(refusal, 0)
  end
  local command = flags.join(units.compiler(language), units.DEFAULTS, NO_PCH, options_for(options, language))
  local unit = { path = path, title = title or path, folder = file.current_folder(), language = language }
  unit.command = command
  unit.text, unit.key = preprocess(unit)
  unit.is_clang, unit.own_files = unit.text:find("#define __clang__ ", 1, true) ~= nil, find_files(unit.text)
  return unit
end

---An empty source that includes the headers, from the current folder or through the flags.
---@param headers string[]
---@param sorted opsh.Flags
---@param language? string that of the library's first source
---@return opsh.Unit
function units.read_headers(headers, sorted, language)
  local options, is_cxx = sorted.options, language == "c++"
  for _, header in ipairs(headers) do
    units.files[file.absolute(header)] = true
    options = flags.join(options, { "-include", header })
    is_cxx = is_cxx or header:find "%.h[hpx]+$" ~= nil
  end
  return units.read(NO_SOURCE, sorted.language or is_cxx and "c++" or "c", options, table.concat(headers, ", "))
end

---@param unit opsh.Unit
---@return boolean
local function is_wholly_seen(unit)
  for _, sign in ipairs(READS_MORE) do
    if unit.text:find(sign, 1, true) then
      return false
    end
  end
  return true
end

---Whether the files still say what they did when the unit was read.
---@param unit opsh.Unit
---@return boolean
function units.is_current(unit)
  return select(2, preprocess(unit)) == unit.key
end

---@param path string of a source
---@param key string
---@param extension string
---@return string
function units.cache_path(path, key, extension)
  return ("%s/%s-%s.%s"):format(cache.folder "kernels", path:match("([^/]-)%.?%w*$"):sub(1, 60), key, extension)
end

---The unit with more code after it, which sees all that it declares.
---@param unit opsh.Unit
---@param code string
---@param options string[]
---@return opsh.Unit
function units.append(unit, code, options)
  local path = units.cache_path(unit.path, units.digest(code), "h")
  if not lfs.attributes(path) then
    local written <close> = cache.temporary "kernels"
    assert(file.write(written.path, code))
    assert(os.rename(written.path, path))
  end
  return units.read(path, unit.language, flags.join(options, { "-include", units.as_word(unit.path) }), unit.title)
end

---@param unit opsh.Unit
---@param spare string where to leave an object that cannot be kept
---@return string object
function units.object(unit, spare)
  local object, can_be_kept = units.cache_path(unit.path, unit.key, "o"), is_wholly_seen(unit)
  if can_be_kept and lfs.attributes(object, "mode") == "file" then
    return object
  end
  -- g++ would share an inline variable with any other library that has one of its name.
  local own = unit.is_clang and { "-Wno-unused-command-line-argument", "-fstandalone-debug" } or { "-fno-gnu-unique" }
  local files = { "-c", "-x", unit.language, units.as_word(unit.path), "-o", spare }
  local succeeded, messages = units.run(unit.command, own, { "-fno-eliminate-unused-debug-types" }, files)
  if not succeeded then
    error(("%s does not compile:\n%s"):format(unit.title, messages), 0)
  end
  -- A file that was saved in the meantime must not be filed under its old contents.
  if not (can_be_kept and units.is_current(unit)) then
    return spare
  end
  assert(os.rename(spare, object))
  return object
end

return units
