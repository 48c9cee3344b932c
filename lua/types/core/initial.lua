---@meta opsh.core.initial

local initial = {}

---Values to which a result is to be added. See src/bind/sandbox/initial.c.
---@param result opsh.Tensor float64
---@param dtype string of the output
---@param seed integer
---@return opsh.Tensor drawn in float64, and within the dtype's range
function initial.floats(result, dtype, seed) end

return initial
