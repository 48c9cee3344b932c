---@meta opsh.core.tensor

---@alias opsh.Shape integer[]|integer
---@alias opsh.Element number|boolean|string
---@alias opsh.Operand opsh.Tensor|number|boolean|table
---@alias opsh.DType string
---@alias opsh.Reduced any a tensor with an axis, and a Lua value without

---Its methods are in lua/types/schema.lua.
---@class opsh.Tensor
---@operator add(opsh.Operand): opsh.Tensor
---@operator sub(opsh.Operand): opsh.Tensor
---@operator mul(opsh.Operand): opsh.Tensor
---@operator div(opsh.Operand): opsh.Tensor
---@operator pow(opsh.Operand): opsh.Tensor
---@operator idiv(opsh.Operand): opsh.Tensor
---@operator mod(opsh.Operand): opsh.Tensor
---@operator band(opsh.Operand): opsh.Tensor
---@operator bor(opsh.Operand): opsh.Tensor
---@operator bxor(opsh.Operand): opsh.Tensor
---@operator shl(opsh.Operand): opsh.Tensor
---@operator shr(opsh.Operand): opsh.Tensor
---@operator unm: opsh.Tensor
---@operator bnot: opsh.Tensor

---@class opsh.Array
---@operator len: integer
local Array = {}

---@param index integer from 0
---@return opsh.Tensor
function Array:get(index) end

---@class opsh.Random
local Random = {}

---@param seed integer|string
function Random:seed(seed) end

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function Random:rand(shape, dtype) end

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function Random:randn(shape, dtype) end

---@param low number|string
---@param high number|string excluded
---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function Random:randint(low, high, shape, dtype) end

---Every bit of every element is random.
---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function Random:bits(shape, dtype) end

---@param low integer
---@param high integer included
---@return integer
function Random:int(low, high) end

---@return number fraction in [0, 1)
function Random:uniform() end

---@param n integer
---@return opsh.Tensor order 0 to n - 1, shuffled
function Random:permutation(n) end

---@class opsh.DTypeInfo
---@field size integer
---@field kind "bool"|"unsigned"|"signed"|"float"
---@field unit number for floats: the unit roundoff
---@field tiny number for floats: the smallest normal number
---@field largest number for floats
---@field has_infinity boolean for floats; float8_e4m3fn has none
---@field min integer for integers and bool
---@field max integer for integers and bool; uint64's is the float 2^64

---@class opsh.TensorModule: opsh.TensorFunctions
local core = {}

---@type string[]
core.dtypes = {}

---@param dtype string
---@return opsh.DTypeInfo
function core.dtype_info(dtype) end

---@param value any
---@return boolean
function core.is_tensor(value) end

---@param value any
---@return boolean
function core.is_array(value) end

---The `__call` of the public `tensor` table.
---@param callee any
---@param values any
---@param dtype? string
---@return opsh.Tensor
function core.construct(callee, values, dtype) end

---Uninitialised.
---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.empty(shape, dtype) end

---Without an offset the string must have exactly the tensor's length; with one, more may follow.
---@param bytes string
---@param dtype string
---@param shape opsh.Shape
---@param offset? integer bytes to skip
---@return opsh.Tensor
function core.from_bytes(bytes, dtype, shape, offset) end

---As `to`, but a number that is too large becomes infinite, or NaN in a dtype with no infinity.
---@param source opsh.Tensor
---@param dtype string
---@return opsh.Tensor
function core.rounded(source, dtype) end

---Makes every conversion to a floating dtype do as `rounded` does.
---@param is_allowed boolean
---@return boolean was_allowed
function core.allow_overflow(is_allowed) end

---The shortest text that reads back to the same element.
---@param source opsh.Tensor
---@param index integer flat, from 0
---@return string
function core.element_text(source, index) end

---@param seed integer|string
---@return opsh.Random
function core.random(seed) end

---Makes a generator the default one.
---@param generator opsh.Random
---@return opsh.Random previous
function core.swap_random(generator) end

return core
