---@meta opsh.core.native

---@class opsh.CParameter
---@field name? string
---@field type string as the prototype spells it
---@field passing "nothing"|"value"|"pointer"|"string"
---@field const? boolean
---@field dtypes string[] what it takes, the best match first; empty for any

local native = {}

---@param library userdata
---@param name string
---@param result opsh.CParameter
---@param parameters opsh.CParameter[]
---@return function? nil if there is no such symbol
function native.bind(library, name, result, parameters) end

---@param library? userdata nil for the whole process
---@param name string
---@return boolean
function native.has_symbol(library, name) end

---How often this process has run a user's C code.
---@return integer
function native.entries() end

return native
