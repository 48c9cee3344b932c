-- The folder for what opsh can make again: compiled kernels, and the inputs of failures.

local file = require "opsh.file"

local cache = {}

---@type string?
local temporary

---Without a writable cache, as with no HOME, a new private folder serves this process and its workers.
---@param name string
---@return string an absolute path
function cache.folder(name)
  local base, home = os.getenv "XDG_CACHE_HOME", os.getenv "HOME"
  base = base and base:find "^/" and base or home and home:find "^/" and home .. "/.cache"
  local folder = base and ("%s/opsh/%s"):format(base, name)
  if folder and file.make_folders(folder) and require("lfs").touch(folder) then
    return folder
  end
  if not temporary then
    local made, output = require("opsh.shell").run "mktemp -d -t opsh.XXXXXXXX"
    temporary = made and output:match "[^\n]*" or error("there is no folder to write to: " .. output, 0)
  end
  assert(file.make_folders(temporary .. "/" .. name))
  return temporary .. "/" .. name
end

return cache
