---@meta opsh.core.tensor

---@alias opsh.Shape integer[]|integer
---@alias opsh.Element number|boolean|string
---@alias opsh.Operand opsh.Tensor|number|boolean|table
---@alias opsh.Unary fun(self: opsh.Tensor): opsh.Tensor
---@alias opsh.Binary fun(self: opsh.Tensor, other: opsh.Operand): opsh.Tensor
---A tensor with an axis, and a Lua value without.
---@alias opsh.Reduction fun(self: opsh.Tensor, axes?: integer|integer[], keep?: boolean): any
---@alias opsh.Search fun(self: opsh.Tensor, axis?: integer, keep?: boolean): any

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
---@field exp opsh.Unary
---@field expm1 opsh.Unary
---@field log opsh.Unary
---@field log1p opsh.Unary
---@field sqrt opsh.Unary
---@field tanh opsh.Unary
---@field erf opsh.Unary
---@field sin opsh.Unary
---@field cos opsh.Unary
---@field abs opsh.Unary
---@field sign opsh.Unary
---@field floor opsh.Unary
---@field ceil opsh.Unary
---@field round opsh.Unary
---@field trunc opsh.Unary
---@field isnan opsh.Unary
---@field isfinite opsh.Unary
---@field maximum opsh.Binary
---@field minimum opsh.Binary
---@field lt opsh.Binary
---@field le opsh.Binary
---@field gt opsh.Binary
---@field ge opsh.Binary
---@field eq opsh.Binary
---@field ne opsh.Binary
---@field sum opsh.Reduction
---@field mean opsh.Reduction
---@field max opsh.Reduction
---@field min opsh.Reduction
---@field argmax opsh.Search
---@field argmin opsh.Search
---@field any opsh.Reduction
---@field all opsh.Reduction
local Tensor = {}

---@return integer[]
function Tensor:shape() end

---@param axis integer
---@return integer
function Tensor:size(axis) end

---In elements.
---@param axis integer
---@return integer
function Tensor:stride(axis) end

---A flat view from that element of the memory on, to pass to C.
---@param offset? integer
---@return opsh.Tensor
function Tensor:ptr(offset) end

---@return integer
function Tensor:rank() end

---@return integer
function Tensor:numel() end

---@return string
function Tensor:dtype() end

---@param ... integer one index for each axis, from 0
---@return any
function Tensor:get(...) end

---@param ... opsh.Element the indices, then the value
function Tensor:set(...) end

---Overwrites every element, with broadcasting and checked conversion.
---@param source opsh.Operand
---@return opsh.Tensor self
function Tensor:assign(source) end

---@return any
function Tensor:totable() end

---@return string
function Tensor:bytes() end

---@param dtype string
---@return opsh.Tensor
function Tensor:to(dtype) end

---@return opsh.Tensor
function Tensor:copy() end

---Shares memory with its source. The last axis is rescaled.
---@param dtype string
---@return opsh.Tensor
function Tensor:view(dtype) end

---Shares memory with its source.
---@return opsh.Tensor
function Tensor:detach() end

---Shares memory with its source. One size may be -1.
---@param shape opsh.Shape
---@return opsh.Tensor
function Tensor:reshape(shape) end

---The default is the last two axes.
---@param a? integer
---@param b? integer
---@return opsh.Tensor
function Tensor:transpose(a, b) end

---@param axes integer[]
---@return opsh.Tensor
function Tensor:permute(axes) end

---@param axis integer
---@param from integer
---@param to? integer excluded
---@return opsh.Tensor
function Tensor:slice(axis, from, to) end

---@param axis integer
---@param indices integer[]|opsh.Tensor
---@return opsh.Tensor
function Tensor:take(axis, indices) end

---The adjoint of `take`, added to a copy.
---@param axis integer
---@param indices integer|table|opsh.Tensor
---@param source opsh.Tensor|table
---@return opsh.Tensor
function Tensor:index_add(axis, indices, source) end

---@param axis integer
---@param index opsh.Tensor|table
---@return opsh.Tensor
function Tensor:gather(axis, index) end

---The adjoint of `gather`, added to a copy.
---@param axis integer
---@param index opsh.Tensor|table
---@param source opsh.Tensor|table
---@return opsh.Tensor
function Tensor:scatter_add(axis, index, source) end

---@param axis? integer the last by default
---@param descending? boolean
---@return opsh.Tensor values
---@return opsh.Tensor indices
function Tensor:sort(axis, descending) end

---@param axes integer|integer[]
---@return opsh.Tensor
function Tensor:flip(axes) end

---@param before integer[] a count for each axis; a negative one cuts
---@param after integer[]
---@param value? opsh.Element
---@return opsh.Tensor
function Tensor:pad(before, after, value) end

---@param axis integer
---@param size integer
---@param step? integer
---@param dilation? integer
---@return opsh.Tensor
function Tensor:unfold(axis, size, step, dilation) end

---The adjoint of `unfold`.
---@param axis integer of the result
---@param length integer
---@param step? integer
---@param dilation? integer
---@return opsh.Tensor
function Tensor:fold(axis, length, step, dilation) end

---@param shape opsh.Shape
---@return opsh.Tensor
function Tensor:broadcast_to(shape) end

---Shares memory with its source.
---@param levels integer[][]
---@return opsh.Tensor
function Tensor:with_lengths(levels) end

---@return integer[][]?
function Tensor:lengths() end

---Shares memory with its source.
---@param levels integer[][]
---@return opsh.Tensor
function Tensor:with_offsets(levels) end

---@return integer[][]?
function Tensor:offsets() end

---@param other opsh.Operand
---@return opsh.Tensor
function Tensor:matmul(other) end

---@param low? opsh.Operand
---@param high? opsh.Operand
---@return opsh.Tensor
function Tensor:clamp(low, high) end

---@param axis? integer
---@return opsh.Tensor
function Tensor:cumsum(axis) end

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

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.zeros(shape, dtype) end

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.ones(shape, dtype) end

---@param shape opsh.Shape
---@param value opsh.Element
---@param dtype? string
---@return opsh.Tensor
function core.full(shape, value, dtype) end

---@param n integer
---@param dtype? string
---@return opsh.Tensor
function core.eye(n, dtype) end

---@param n integer
---@param dtype? string
---@return opsh.Tensor
function core.arange(n, dtype) end

---@param texts string[]
---@return opsh.Tensor
function core.tokens(texts) end

---@param tensors opsh.Tensor[]
---@return opsh.Array
function core.array(tensors) end

---@param mask opsh.Operand
---@param yes opsh.Operand
---@param no opsh.Operand
---@return opsh.Tensor
function core.where(mask, yes, no) end

---@param tensors opsh.Tensor[]|opsh.Array
---@param axis? integer
---@return opsh.Tensor
function core.concat(tensors, axis) end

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

---@param seed integer|string
function core.seed(seed) end

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.rand(shape, dtype) end

---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.randn(shape, dtype) end

---@param low number|string
---@param high number|string excluded
---@param shape opsh.Shape
---@param dtype? string
---@return opsh.Tensor
function core.randint(low, high, shape, dtype) end

return core
