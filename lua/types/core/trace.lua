---@meta opsh.core.trace

---One place where integers were compared, or one case of a switch.
---@class opsh.Comparison
---@field site integer
---@field constant integer or, of two variables, the right one as first met
---@field operand integer as first met
---@field nearest integer the operand that came closest to the constant
---@field bits integer
---@field is_constant boolean
---@field below boolean whether the operand was ever below the constant
---@field equal boolean
---@field above boolean

local trace = {}

---Memory that is shared with the processes forked from now on.
---@return userdata recorder
function trace.recorder() end

---Empties the recorder, and has this process's traced code write to it.
---@param recorder userdata
function trace.record(recorder) end

---Sites in the library are numbered by their offset, after the sizes of those added before.
---@param recorder userdata
---@param handle userdata
---@param size integer past its last instruction
function trace.add_library(recorder, handle, size) end

---What was recorded since the last take.
---@param recorder userdata
---@return integer[] edges the site of a block in the low half, and of the block before it in the high half
---@return opsh.Comparison[] comparisons
---@return integer steps blocks entered
function trace.take(recorder) end

return trace
