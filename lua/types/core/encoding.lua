---@meta opsh.core.encoding

local encoding = {}

---The size of such a tensor's data. Raises the cause if no tensor can have the shape.
---@param shape number[]
---@param dtype string
---@return integer
function encoding.byte_count(shape, dtype) end

---Reverses the bytes of each element, in place.
---@param tensor opsh.Tensor
function encoding.swap_bytes(tensor) end

---Sets each nonzero byte to 1, in place.
---@param tensor opsh.Tensor
---@return boolean changed
function encoding.normalize_bools(tensor) end

---The numbers of a packed protobuf field, as a tensor of rank 1. A half-width float is given by its bits.
---@param bytes string
---@param field_type "int32"|"int64"|"uint64"
---@param dtype string
---@return opsh.Tensor
function encoding.from_varints(bytes, field_type, dtype) end

---Passes at most `count` strings, each led by its length in 8 bytes, for as long as those lengths lie within the bytes.
---@param bytes string
---@param count integer unsigned
---@return integer size of those passed; unsigned, and it may be more than there are bytes
---@return integer passed
function encoding.pass_strings(bytes, count) end

---@type integer
encoding.MAX_RANK = 0

return encoding
