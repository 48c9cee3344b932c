---@meta opsh.core.changes

local changes = {}

---When the file last changed, in nanoseconds; 0 if there is none.
---@param path string
---@return integer
function changes.time(path) end

---@param milliseconds integer
function changes.sleep(milliseconds) end

return changes
