-- The values to which an accumulating kernel must add.

local check = require "opsh.core.check"
local core = require "opsh.core.initial"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local initial = {}

local MOST_INTEGER = 100

---@param result opsh.Tensor float64
---@param dtype string
---@param seed integer
---@return opsh.Tensor
local function draw_floats(result, dtype, seed)
  return tensors.rounded(core.floats(result, dtype, seed), dtype)
end

---Small, and such that the sum does not overflow.
---@param result opsh.Tensor float64
---@param dtype string
---@param seed integer
---@return opsh.Tensor
local function draw_integers(result, dtype, seed)
  local info, drawn = values.DTYPES[dtype], tensors.random(seed):randint(1, MOST_INTEGER, result:shape()):to "float64"
  if info.kind == "signed" then
    return tensors.where(result:gt(0), -drawn, drawn):to(dtype)
  end
  return drawn:minimum((info.max - result):maximum(0)):to(dtype)
end

---Whatever is wrong with the reference is for the oracle to report.
---@param call opsh.Call
---@return opsh.Values
local function estimate(call)
  local outer, is_renewed = process.doing "the reference"
  local ok, results = pcall(kernels.run, registry.REFERENCE, call, call.inputs)
  process.doing(outer, is_renewed)
  return ok and results or {}
end

---@param kernel opsh.Kernel
---@param call opsh.Call
---@return opsh.Values? by output; nil if none accumulates
function initial.draw(kernel, call)
  local drawn, results = {}, nil
  for name, buffer in pairs(kernel.buffers or {}) do
    local planned = call.outputs[name]
    if buffer.accumulates and planned and planned:numel() > 0 then
      results = results or estimate(call)
      local result = results[name] and results[name]:to "float64" or tensors.zeros(planned:shape())
      local seed = check.digest(name .. values.describe(planned))
      local draw = values.is_float(planned) and draw_floats or draw_integers
      drawn[name] = values.with_lod_of(draw(result, planned:dtype(), seed), planned)
    end
  end
  return results and drawn
end

return initial
