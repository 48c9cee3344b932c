---@meta opsh.core.loader

local loader = {}

---Loads a scope and all that it lists, and gives one of those libraries.
---@param scope string
---@param path string
---@param is_isolated? boolean in a namespace of its own, with another copy of the C library
---@return userdata? handle
---@return string? message why it failed or, on success, the floating-point state that loading changed
function loader.open(scope, path, is_isolated) end

---Writes a shared object that does nothing but depend on these libraries, in this order.
---@param path string
---@param ... string
function loader.write_scope(path, ...) end

---Writes a shared object whose symbols are this process's hooks.
---@param path string
function loader.write_hooks(path) end

---The libraries that the process started with, in search order up to the C library.
---@return string[]
function loader.global_scope() end

---The path of the dynamic loader.
---@return string
function loader.interpreter() end

---From now on the library's functions are those of another build, even the ones that are bound already.
---@param handle userdata
---@param variant userdata
function loader.redirect(handle, variant) end

return loader
