-- Whether a fork of this process is as good as a process that has done the same work itself.

local file = require "opsh.file"
local lfs = require "opsh.core.lfs"
local process = require "opsh.core.process"

local forkable = {}

---Forks run side by side, and would all have the same position in an open file, and the same shared memory.
---@return integer count of both
function forkable.count_shared()
  local count = select(2, (file.read "/proc/self/maps" or ""):gsub(" .w.s ", ""))
  local is_listed, entries, state = pcall(lfs.dir, "/proc/self/fd")
  if is_listed then
    for _ in entries, state do
      count = count + 1
    end
  end
  -- Each fork opens a session of its own with a server.
  return count - require("opsh.core.link").count_files()
end

---Drivers keep pinned buffers from a fork with MADV_DONTFORK. Looking takes too long to do before each fork.
---@return boolean
function forkable.loses_memory()
  local has_libraries = require("opsh.core.native").entries() > 0
  return has_libraries and (file.read "/proc/self/smaps" or ""):find "\nVmFlags:[%l ]* dc " ~= nil
end

---@param shared_before integer from `count_shared`, before the work
---@return boolean
function forkable.is_still(shared_before)
  if forkable.count_shared() > shared_before then
    collectgarbage() -- which closes the files that were merely dropped
  end
  local loses = process.has_threads() or process.has_children()
  return not loses and forkable.count_shared() <= shared_before
end

return forkable
