---@meta opsh.core.stretch

local stretch = {}

---A tensor with copies of `filler` after the first third of an axis. The copies share their memory.
---@param ends opsh.Tensor
---@param filler opsh.Tensor in the shape of a third of it
---@param axis integer
---@param times integer
---@return opsh.Tensor? nil if a piece is not whole pages, or it cannot be mapped
function stretch.tensor(ends, filler, axis, times) end

return stretch
