---@meta opsh.core.native

local native = {}

---Raises the reason if a function of that signature cannot be called.
---@param handle userdata
---@param name string
---@param signature userdata
---@param parameter_names string[] for those that the signature leaves unnamed
---@param is_pasted? boolean from a prototype, whose pointers to structs take a tensor of any dtype
---@return function? nil if the library has no such symbol of its own
function native.bind(handle, name, signature, parameter_names, is_pasted) end

---@param handle? userdata nil for the whole process
---@param name string
---@return boolean
function native.has_symbol(handle, name) end

---@param bound any
---@return lightuserdata? pointer as which C gave that function out
function native.pointer_of(bound) end

---How often this process has run a user's C code.
---@return integer
function native.entries() end

return native
