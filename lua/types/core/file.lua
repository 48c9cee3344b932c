---@meta opsh.core.file

local file = {}

---Replaces the file with the pieces' bytes, or leaves it as it was.
---@param path string
---@param pieces any[] strings and tensors
---@return true? written
---@return string? message
function file.write(path, pieces) end

---Reads the tensor's bytes from the handle's position, or raises the cause.
---@param handle file*
---@param tensor opsh.Tensor
function file.fill(handle, tensor) end

return file
