-- One round of --watch: logs each file that the run reads, as soon as it does, so that the log survives a compile
-- error or a crash. Workers inherit the hooks and append to the same log.

local changes = require "opsh.core.changes"
local file = require "opsh.file"
local lfs = require "opsh.core.lfs"

local watch_log = {}

---@type string
local log_path
---@type table<string, boolean>
local noted = {}

---@param path any
local function note(path)
  if type(path) ~= "string" then
    return
  end
  path = file.absolute(path)
  local log <close> = not noted[path] and io.open(log_path, "ab") or nil
  if log then
    noted[path] = true
    log:write(("%d %s\0"):format(changes.time(path), path))
  end
end

---The compiler names the headers only of a source that compiles, and the fault may lie in one of them.
---@param path string
---@param folders string[] from -I
---@param scanned table<integer, boolean> by inode
local function note_includes(path, folders, scanned)
  note(path)
  local inode = lfs.attributes(path, "ino") or 0
  local text = not scanned[inode] and file.read(path) or ""
  scanned[inode] = true
  for header in text:gmatch '#%s*include%s*["<]([^">\n]+)' do
    for _, folder in ipairs { path:match "^(.*)/" or ".", table.unpack(folders) } do
      note_includes(header:find "^/" and header or folder .. "/" .. header, folders, scanned)
    end
  end
end

---@param source string
---@param _ string its language
---@param flags string[]
local function note_source(source, _, flags)
  local folders = {}
  for i, flag in ipairs(flags) do
    folders[#folders + 1] = flag == "-I" and flags[i + 1] or tostring(flag):match "^%-I(.+)"
  end
  note_includes(source, folders, {})
end

---@param owner table
---@param name string
---@param observe function sees the arguments of each call first
local function before(owner, name, observe)
  local original = owner[name]
  owner[name] = function(...)
    observe(...)
    return original(...)
  end
end

---A module that is missing now may appear beside the spec.
---@param name string
local function note_module(name)
  note(package.searchpath(name, package.path) or name:gsub("%.", "/") .. ".lua")
end

---@param path string of the log
function watch_log.start(path)
  log_path = path
  before(_G, "dofile", note)
  before(_G, "loadfile", note)
  before(require "opsh.formats", "load", note)
  before(require "opsh.native.unit", "read", note_source)
  -- After package.preload and opsh's own modules.
  table.insert(package.searchers, 3, note_module)
  setmetatable(require("opsh.native").files, {
    __newindex = function(files, name, value)
      rawset(files, name, value)
      note(name)
    end,
  })
end

---@param path string of the log
---@return table<string, integer> times by file, when it had last changed before it was read
function watch_log.read(path)
  local times = {}
  for time, name in (file.read(path) or ""):gmatch "(%d+) (%Z*)%z" do
    times[name] = times[name] or math.tointeger(tonumber(time))
  end
  return times
end

return watch_log
