-- The public names of the tensor library.

local core = require "opsh.core.tensor"

---@class opsh.TensorConstructor
---@overload fun(values: table|number|boolean|opsh.Tensor, dtype?: string): opsh.Tensor
local tensor = setmetatable({}, { __call = core.construct })

---Reads a file's tensor, its members by name, or just the member that is named.
---@param path string
---@return any
function tensor.load(path, ...)
  return require("opsh.formats").load(path, ...)
end

---Describes a file's members by name, without reading their data.
---@param path string
---@return table<string, opsh.Member>
function tensor.list(path, ...)
  return require("opsh.formats").list(path, ...)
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
