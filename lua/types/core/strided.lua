---@meta opsh.core.strided

local strided = {}

---That of strided buffers.
---@type table
strided.metatable = {}

---@param storage opsh.Tensor flat
---@param strides integer[]
---@param like opsh.Tensor gives the shape and the LoD
---@return opsh.Tensor dense
function strided.gather(storage, strides, like) end

---@param storage opsh.Tensor flat
---@param strides integer[]
---@param dense opsh.Tensor
function strided.scatter(storage, strides, dense) end

---Whether every index of the axis holds the same bits.
---@param tensor opsh.Tensor
---@param axis integer
---@return boolean
function strided.repeats(tensor, axis) end

---A value that a C function takes as a pointer to the storage, and that is no tensor.
---@param storage opsh.Tensor
---@param state table
---@return any
function strided.wrap(storage, state) end

---@param value any
---@return any state nil unless the value came from `wrap`
function strided.state(value) end

return strided
