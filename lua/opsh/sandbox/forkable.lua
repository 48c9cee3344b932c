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
  return count
end

---@param shared_before integer from `count_shared`, before the work
---@return boolean
function forkable.is_still(shared_before)
  if forkable.count_shared() > shared_before then
    collectgarbage() -- which closes the files that were merely dropped
  end
  return not process.has_threads() and not process.has_children() and forkable.count_shared() <= shared_before
end

return forkable
