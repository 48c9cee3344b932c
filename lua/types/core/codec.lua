---@meta opsh.core.codec

local codec = {}

---@param value any
---@param to_plain fun(userdata: any): any
---@return string
function codec.encode(value, to_plain) end

---@param bytes string
---@param from_plain fun(plain: any): any
---@return any
function codec.decode(bytes, from_plain) end

return codec
