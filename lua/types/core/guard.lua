---@meta opsh.core.guard

local guard = {}

---@param placement "start"|"end"|"askew"
---@param poison integer the byte that fills outputs, margins, the stack and fresh heap blocks
---@param alignment? integer in bytes
---@param askew? integer the one buffer to put askew, from 0; by default all
function guard.begin(placement, poison, alignment, askew) end

---@param name string
---@param source opsh.Tensor
---@param is_protected? boolean a write faults, even if it is undone later
---@return opsh.Tensor copy
function guard.input(name, source, is_protected) end

---@param name string
---@param like opsh.Tensor
---@return opsh.Tensor poisoned
function guard.output(name, like) end

---@return string? fault a write to a margin or an input
function guard.finish() end

---@return boolean
function guard.is_open() end

return guard
