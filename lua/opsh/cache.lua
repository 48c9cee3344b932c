-- The folder for what opsh can make again: compiled kernels, and the inputs of failures.

local file = require "opsh.file"

local cache = {}

---@type string?
local temporary

---@param folder string
---@return string a path in it that no other process uses, even in another container
local function unique_path(folder)
  return ("%s/%d-%.9f.tmp"):format(folder, require("opsh.core.process").id(), require("opsh.core.system").clock())
end

---@param folder string
---@return boolean
local function is_writable(folder)
  local path = unique_path(folder)
  local probe <close> = io.open(path, "wb")
  return probe ~= nil and os.remove(path) == true
end

---Without a writable cache, as with no HOME, a new private folder serves this process and its workers.
---@param name string
---@return string an absolute path
function cache.folder(name)
  local base, home = os.getenv "XDG_CACHE_HOME", os.getenv "HOME"
  base = base and base:find "^/" and base or home and home:find "^/" and home .. "/.cache"
  local folder = base and ("%s/opsh/%s"):format(base, name)
  if folder and file.make_folders(folder) and is_writable(folder) then
    return folder
  end
  if not temporary then
    local made, output = require("opsh.shell").run "mktemp -d -t opsh.XXXXXXXX"
    temporary = made and output:match "[^\n]*" or error("there is no folder to write to: " .. output, 0)
  end
  assert(file.make_folders(temporary .. "/" .. name))
  return temporary .. "/" .. name
end

---@class opsh.Temporary
---@field path string
---@field others? integer
local Temporary = {}
Temporary.__index = Temporary

---@return string one more path, which is removed with the first
function Temporary:another()
  self.others = (self.others or 0) + 1
  return self.path .. self.others
end

function Temporary:__close()
  os.remove(self.path)
  for i = 1, self.others or 0 do
    os.remove(self.path .. i)
  end
end

---A new path. Closing it removes the file.
---@param name string of the folder
---@return opsh.Temporary
function cache.temporary(name)
  return setmetatable({ path = unique_path(cache.folder(name)) }, Temporary)
end

return cache
