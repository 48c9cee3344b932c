-- Which commit a run was made at.

local lfs = require "opsh.core.lfs"

local git = {}

---The commit of the repository that holds a file or folder, if any, and whether tracked files differ from it.
---@param path string
---@return string? commit
---@return boolean dirty
function git.commit(path)
  local folder = lfs.attributes(path, "mode") == "directory" and path or path:match ".*/" or "."
  local command = "git --no-optional-locks -C '%s' status --porcelain=v2 --branch --untracked-files=no 2>/dev/null"
  local pipe <close> = io.popen(command:format((folder:gsub("'", [['\'']]))))
  local status = pipe and pipe:read "a" or ""
  local commit = status:match "^# branch%.oid (%x+)\n"
  return commit, commit ~= nil and status:find "\n[^#]" ~= nil
end

return git
