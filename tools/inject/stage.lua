-- A scratch folder in which opsh runs with a fault injected.

local compile = require "opsh.native.compile"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local shell = require "opsh.shell"

local stage = {}

local HANG_SECONDS = 60

---@class inject.Stage
---@field opsh string
---@field shim string
---@field folder string
local Stage = {}
Stage.__index = Stage

---@param opsh string the program
---@param tools string the folder of this file
---@param folder string
---@return inject.Stage
function stage.new(opsh, tools, folder)
  -- The shim runs before any sanitizer is ready, so it is built without one.
  local shim =
    compile.library({ tools .. "/shim.c" }, require("opsh.native.flags").sort "-D_GNU_SOURCE -fno-sanitize=all").path
  assert(file.make_folders(folder .. "/files"))
  return setmetatable({ opsh = opsh, shim = shim, folder = folder }, Stage)
end

---@param name string
---@return string
function Stage:path(name)
  return self.folder .. "/files/" .. name
end

---@return table<string, string> contents by name
function Stage:files()
  local files = {}
  for name in lfs.dir(self:path "") do
    files[name] = file.read(self:path(name))
  end
  return files
end

---Leaves these files and no others, and an empty cache.
---@param files table<string, string>
function Stage:set(files)
  assert(shell.run(shell.join { "rm", "-rf", self.folder .. "/cache" }))
  for name in pairs(self:files()) do
    assert(os.remove(self:path(name)))
  end
  for name, contents in pairs(files) do
    assert(file.write(self:path(name), contents))
  end
end

---@class inject.Run
---@field status integer 128 more than the signal, after one
---@field output string
---@field calls integer how many could have failed

---@param arguments string
---@param fault? string
---@param call? integer which one fails; none by default
---@return inject.Run
function Stage:run(arguments, fault, call)
  local counter = self.folder .. "/calls"
  local command = shell.join {
    "timeout",
    HANG_SECONDS,
    "env",
    "-C",
    self:path "",
    "ASAN_OPTIONS=verify_asan_link_order=0",
    "GITHUB_ACTIONS=",
    ("XDG_CACHE_HOME=%s/cache"):format(self.folder),
    ("INJECT=%s %d %s"):format(fault or "none", call or 0, counter),
    "LD_PRELOAD=" .. self.shim,
    self.opsh,
  }
  local pipe = assert(io.popen(("exec %s %s 2>&1 </dev/null"):format(command, arguments)))
  local output = pipe:read "a"
  local _, how, code = pipe:close()
  local calls = string.unpack("l", assert(file.read(counter)))
  return { status = how == "signal" and 128 + code or code, output = output, calls = calls }
end

return stage
