-- Builds sources into a shared library. Objects come from the cache (see opsh.native.unit). The link is made afresh
-- whenever the flags could bring in another file, and its result is filed under a digest of its own bytes.

local cache = require "opsh.cache"
local file = require "opsh.file"
local flags = require "opsh.native.flags"
local lfs = require "opsh.core.lfs"
local units = require "opsh.native.unit"

local compile = {}

local NAMES_NO_INPUT = {
  "^%-[DUIOfgmw]",
  "^%-W[^l]",
  "^%-std=",
  "^%-pthread$",
  "^%-lm$",
  "^%-Wl,%-%-emit%-relocs$",
  "^%-Wl,%-%-section%-start=[^,]*$",
}
---Any other may be a script that adds inputs of its own.
local STOCK_DRIVERS = " cc gcc clang c++ g++ clang++ "
local MOST_NAMED = 12

---@class opsh.Build
---@field path string of the library
---@field units opsh.Unit[]
---@field sources string[]
---@field flags opsh.Flags
---@field folder string from which the sources and flags name files

---@param driver string[]
---@param words string[]
---@return boolean
local function names_no_input(driver, words)
  if #driver > 1 or not STOCK_DRIVERS:find(" " .. driver[1]:gsub("%-%d+$", "") .. " ", 1, true) then
    return false
  end
  local own = cache.folder "kernels"
  for _, word in ipairs(words) do
    local is_plain = word:find "%.o$" ~= nil and word:find(own, 1, true) == 1
    for _, pattern in ipairs(NAMES_NO_INPUT) do
      is_plain = is_plain or word:find(pattern) ~= nil
    end
    if not is_plain then
      return false
    end
  end
  return true
end

---@param output string the linker's, with a line for each file that it opened
---@return string the rest
local function note_inputs(output)
  local messages, own = {}, cache.folder "kernels"
  for line in output:gmatch "[^\n]+" do
    local path = line:match "^%((.*)%)[^/]*$" or line:match "^(.*)%([^/]*%)$" or line
    if lfs.attributes(path, "mode") ~= "file" then
      table.insert(messages, (line:gsub(own:gsub("%p", "%%%0") .. "/", "")))
    elseif path:find(own, 1, true) ~= 1 then
      units.files[file.absolute(path)] = true
    end
  end
  return table.concat(messages, "\n")
end

---The linker names a missing symbol at each use, which in a real project fills pages.
---@param messages string
---@return string
local function explain_failure(messages)
  local is_missing = {}
  for _, pattern in ipairs { "undefined reference to [`']([^\n]*)'", "undefined symbol: ([^\n]*)" } do
    for symbol in messages:gmatch(pattern) do
      is_missing[symbol] = true
    end
  end
  local missing = require("opsh.fields").sorted_keys(is_missing)
  if not missing[1] then
    return ":\n" .. messages
  end
  local named = table.concat(missing, ", ", 1, math.min(#missing, MOST_NAMED))
  local rest = #missing > MOST_NAMED and (" and %d more"):format(#missing - MOST_NAMED) or ""
  return (": nothing defines %s%s. List the other sources too, or name a library in `cflags`"):format(named, rest)
end

---@param driver string[]
---@param words string[] objects and flags
---@param output string
---@param source string
local function run_linker(driver, words, output, source)
  -- Clang leaves a sanitizer's runtime out of a shared library. GCC's serves both compilers.
  local line = table.concat(flags.join(driver, words), " ")
  local runtime = line:find " %-fsanitize=" and { "-lubsan" } or {}
  -- An undefined symbol would otherwise be found in any library of opsh's own.
  local strictness = line:find " %-fsanitize" and {} or { "-Wl,-z,defs" }
  local start = flags.join(driver, units.DEFAULTS, { "-shared", "-w", "-Wl,--trace" }, strictness)
  local succeeded, printed = units.run(start, words, flags.run_paths(words), { "-o", output, "-lm" }, runtime)
  local messages = note_inputs(printed)
  if not succeeded then
    error(("%s does not link%s"):format(source, explain_failure(messages)), 0)
  end
end

---@param driver string[]
---@param words string[]
---@param source string
---@return string library
local function link(driver, words, source)
  local key = names_no_input(driver, words) and units.digest(table.unpack(flags.join(driver, words)))
  if key and lfs.attributes(units.cache_path(source, key, "so")) then
    return units.cache_path(source, key, "so")
  end
  local output <close> = cache.temporary "kernels"
  run_linker(driver, words, output.path, source)
  local library = units.cache_path(source, key or units.digest((assert(file.read(output.path)))), "so")
  -- One file for the same bytes, so that loading a source twice gives one library.
  if not lfs.attributes(library) then
    assert(os.rename(output.path, library))
  end
  return library
end

---@param sources string[]
---@param sorted opsh.Flags
---@param more? string[] options of a variant, which override the user's
---@return opsh.Build
function compile.library(sources, sorted, more)
  local options, words = flags.join(sorted.options, more or {}), flags.join(sources, sorted.link, more or {})
  local inputs, language = {}, "c"
  for i, path in ipairs(sources) do
    inputs[i] = { path = path, language = flags.language(path) or "assembler-with-cpp", place = i }
    language = inputs[i].language == "c++" and "c++" or language
  end
  for _, input in ipairs(sorted.sources) do
    -- As on a command line, the C++ compiler takes a .c file among its flags for C++.
    local own = input.language or (language == "c++" and language or flags.language(input.path))
    table.insert(inputs, { path = input.path, language = own, place = #sources + input.place })
  end
  local build = { units = {}, sources = sources, flags = sorted, folder = file.current_folder() }
  local spares <close> = cache.temporary "kernels"
  units.side_by_side(#inputs, function(i)
    build.units[i] = units.read(inputs[i].path, inputs[i].language, options)
    if i == 1 and sorted.appendix then
      build.units[i] = units.append(build.units[i], sorted.appendix, options)
    end
    words[inputs[i].place] = units.object(build.units[i], spares:another())
  end)
  build.path = link(units.compiler(language), words, sources[1])
  return build
end

---The same sources with more options.
---@param build opsh.Build
---@param more string[]
---@return opsh.Build
function compile.variant(build, more)
  return units.aside(build.folder, compile.library, build.sources, build.flags, more)
end

return compile
