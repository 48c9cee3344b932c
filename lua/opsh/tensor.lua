-- The public names of the tensor library.

local core = require "opsh.core.tensor"

---@class opsh.TensorConstructor
---@overload fun(values: table|number|boolean|opsh.Tensor, dtype?: string): opsh.Tensor
local tensor = setmetatable({}, { __call = core.construct })

---Reads a tensor from .npy or ONNX .pb, or a table of them by name from .npz or .safetensors.
---@param path string
---@return any
function tensor.load(path, ...)
  return require("opsh.formats").load(path, ...)
end

---Writes a tensor as .npy, or a table of them by name as .npz or .safetensors.
---@param path string
---@param value opsh.Tensor|table<string, opsh.Tensor>
function tensor.save(path, value, ...)
  return require("opsh.formats").save(path, value, ...)
end

---@type table<string, any>
return {
  tensor = tensor,
  zeros = core.zeros,
  ones = core.ones,
  full = core.full,
  eye = core.eye,
  arange = core.arange,
  rand = core.rand,
  randn = core.randn,
  randint = core.randint,
  seed = core.seed,
  tokens = core.tokens,
  array = core.array,
  where = core.where,
  concat = core.concat,
}
