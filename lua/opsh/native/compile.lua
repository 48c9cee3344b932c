-- Compiles a source file into a shared library, and keeps it for as long as nothing that went into it changes.

local cache = require "opsh.cache"
local check = require "opsh.core.check"
local file = require "opsh.file"
local lfs = require "lfs"
local process = require "opsh.core.process"
local shell = require "opsh.shell"

local compile = {}

local C, CXX = { "CC", "cc" }, { "CXX", "c++" }
local COMPILERS = { c = C, C = CXX, cc = CXX, cpp = CXX, CPP = CXX, cxx = CXX }
local SEARCH_VARIABLES = { "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH" }

---@param path string
---@return boolean
function compile.is_source(path)
  return COMPILERS[path:match "%.(%a+)$"] ~= nil
end

---@param program string
---@return string what changes when the program is upgraded
local function program_identity(program)
  for folder in (program:find "/" and "" or os.getenv "PATH" or ""):gmatch "[^:]*" do
    local found = lfs.attributes(folder == "" and program or folder .. "/" .. program)
    if found then
      return found.size .. " " .. found.modification
    end
  end
  return ""
end

---@param paths string[]
---@return string
local function digest_files(paths)
  local digests = {}
  for i, path in ipairs(paths) do
    local text = file.read(path)
    digests[i] = text and check.digest(text) or "missing"
  end
  return ("%016x"):format(check.digest(table.concat(digests, " ")))
end

---@param words string[]
---@param source string
---@return string output
local function run_compiler(words, source)
  local succeeded, output = shell.run(shell.join(words))
  if not succeeded then
    error(("%s does not compile:\n%s"):format(source, output:gsub("\n$", "")), 0)
  end
  return output
end

---The sources and headers that the compiler names, and any file among the flags, such as a static library.
---@param command string[]
---@param source string
---@return string[] paths
---@return boolean is_complete false if a name cannot be read back, as with a line break in it
local function find_dependencies(command, source)
  local rules =
    run_compiler(table.move({ "-M", "-MT", "", "-w" }, 1, 4, #command + 1, { table.unpack(command) }), source)
  local paths, is_complete = {}, true
  for word in rules:gsub("\\\n", " "):gsub("\\ ", "\0"):gmatch "%S+" do
    local path = word:gsub("%z", " "):gsub("\\#", "#"):gsub("%$%$", "$")
    local is_file = lfs.attributes(path, "mode") == "file"
    paths[#paths + 1], is_complete = is_file and path or nil, is_complete and (is_file or path == ":")
  end
  for _, word in ipairs(command) do
    paths[#paths + 1] = lfs.attributes(word, "mode") == "file" and word or nil
  end
  return paths, is_complete
end

---@param stem string
---@param command string[]
---@param source string
---@return string library
---@return string[] dependencies
local function build(stem, command, source)
  local temporary = ("%s.%d.tmp"):format(stem, process.id())
  -- Clang leaves UndefinedBehaviorSanitizer's runtime out of a shared library. GCC's serves both compilers.
  local is_sanitized = table.concat(command, " "):find " %-fsanitize="
  local ending = { "-o", temporary, "-lm", is_sanitized and "-lubsan" or nil }
  while true do
    local dependencies, is_complete = find_dependencies(command, source)
    local digest = digest_files(dependencies)
    run_compiler(table.move(ending, 1, #ending, #command + 1, { table.unpack(command) }), source)
    -- A file that was saved in the meantime must not be filed under its old contents.
    if digest == digest_files(dependencies) then
      local library = ("%s-%s.so"):format(stem, digest)
      assert(os.rename(temporary, library))
      -- Without its list a library is never found again, which is right if a change to it could go unseen.
      assert(file.write(stem .. ".dependencies", is_complete and table.concat(dependencies, "\0") or ""))
      return library, dependencies
    end
  end
end

---@param source string
---@param flags string[]
---@return string library
---@return string[] dependencies
function compile.library(source, flags)
  local variable, default = table.unpack(COMPILERS[source:match "%.(%a+)$"])
  local command = shell.split((os.getenv(variable) or ""):match "%S.*" or default)
  local identity = { file.current_folder(), program_identity(command[1]) }
  table.move({ "-O2", "-g", "-shared", "-fPIC", (source:gsub("^[-@]", "./%0")) }, 1, 5, #command + 1, command)
  table.move(flags, 1, #flags, #command + 1, command)
  for i, name in ipairs(SEARCH_VARIABLES) do
    identity[2 + i] = os.getenv(name) or ""
  end
  local key = check.digest(table.concat(identity, "\0") .. table.concat(command, "\0"))
  local stem = ("%s/%s-%016x"):format(cache.folder "kernels", source:match("([^/]*)%.%a+$"):sub(1, 60), key)
  local dependencies = {}
  for path in (file.read(stem .. ".dependencies") or ""):gmatch "%Z+" do
    dependencies[#dependencies + 1] = path
  end
  local library = ("%s-%s.so"):format(stem, digest_files(dependencies))
  if dependencies[1] and lfs.attributes(library, "mode") == "file" then
    return library, dependencies
  end
  local refusal = require("opsh.text_file").refuse_utf16(source, file.read(source) or "")
  if refusal then
    error(refusal, 0)
  end
  return build(stem, command, source)
end

return compile
