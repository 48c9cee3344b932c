---@meta opsh.core.types

local types = {}

---What a library's debug information declares; nothing if it has none. The file stays open.
---@param path string
---@return table<string, userdata> signatures of its functions and variables, and of NAME for each opsh_typeof_NAME
---@return table<string, integer|false> constants of its enums; false for a name with two values
---@return table<string, boolean> names of its typedefs, structs, unions and enums
function types.read(path) end

---@param declared userdata a signature
---@param compiled userdata
---@return string? difference that would make a call go wrong
function types.contradiction(declared, compiled) end

return types
