---@meta opsh.core.op

---@alias opsh.Values table<string, any> tensors or tensor arrays, by slot
---@alias opsh.Attrs table<string, any>
---@alias opsh.Shapes table<string, integer[]>

---@class opsh.Slot
---@field name string
---@field help? string
---@field dtype? string nil for the dtype of the call
---@field optional? boolean
---@field takes_number? boolean
---@field intermediate? boolean
---@field serves_reference? boolean an input of a gradient that only its reference needs
---@field lod? string for an output of a user's operator, the input whose LoD it shares

---@class opsh.Attr
---@field name string
---@field help? string
---@field type "int"|"ints"|"bool"|"float"|"string"
---@field default any nil if it is required
---@field choices? any[] the values to sweep

---@class opsh.Descriptor
---@field name string
---@field handle? userdata
---@field folder? string only a built-in operator has one
---@field summary? string
---@field details? string
---@field errors? string
---@field example? string
---@field inputs opsh.Slot[]
---@field outputs opsh.Slot[]
---@field attrs opsh.Attr[]
---@field dtypes string[]
---@field arrays? boolean

local op = {}

---The metatable of operators' errors.
---@type table
op.Error = {}

---@return opsh.Descriptor[]
function op.builtins() end

---@param descriptor opsh.Descriptor
---@return userdata handle
function op.define(descriptor) end

---The `__call` of an operator. It runs built-in kernels itself and leaves the others to `fallback`.
---@param handle userdata
---@param fallback fun(inputs: opsh.Values, attrs: opsh.Attrs, kernel?: string): opsh.Values
---@return function
function op.caller(handle, fallback) end

---Checks a call without running it.
---@param handle userdata
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@return opsh.Values inputs with a number turned into a tensor
---@return opsh.Attrs attrs those given, in their normal form
---@return string? dtype nil for a call on an array
---@return opsh.Values outputs uninitialised; nil for a user's operator
function op.plan(handle, inputs, attrs) end

---Runs a built-in kernel, into `outputs` if they are given.
---@param handle userdata
---@param kernel string
---@param inputs opsh.Values
---@param attrs? opsh.Attrs
---@param outputs? opsh.Values
---@return opsh.Values outputs
function op.run(handle, kernel, inputs, attrs, outputs) end

---Runs a built-in kernel once for each replacement of one element of one input.
---@param handle userdata
---@param kernel string
---@param inputs opsh.Values
---@param attrs opsh.Attrs
---@param input string
---@param replacements opsh.Tensor [elements of the input, choices]
---@param output string
---@return opsh.Tensor? rows the output of each run; nil if the kernel refused one
function op.vary(handle, kernel, inputs, attrs, input, replacements, output) end

---@param handle userdata
---@param shapes opsh.Shapes
---@param attrs? opsh.Attrs
---@return opsh.Shapes shapes of the outputs; for a user's operator, of the checked inputs
---@return opsh.Attrs attrs
function op.infer(handle, shapes, attrs) end

---@param kernel string "reference" or "tuned"
---@return integer count of the calls of such built-in kernels in this process
function op.calls(kernel) end

return op
