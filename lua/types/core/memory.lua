---@meta opsh.core.memory

local memory = {}

---Nothing if the name is a function's.
---@param handle userdata
---@param name string
---@param declared userdata its type
---@return (fun(): any)? read a struct or an array gives its address
---@return fun(value: any)? write
function memory.variable(handle, name, declared) end

---Raises the reason if what a pointer of that type points to cannot be read.
---@param handle userdata
---@param spelling string
---@param declared userdata the pointer's type
---@return fun(pointer: lightuserdata): any
function memory.target(handle, spelling, declared) end

return memory
