---@meta opsh.core.tables

local tables = {}

---A shallow copy of several tables in one; later ones win.
---@param ... table|false|nil
---@return table
function tables.merge(...) end

return tables
