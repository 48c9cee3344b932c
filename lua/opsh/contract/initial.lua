-- The values to which an accumulating kernel must add.

local check = require "opsh.core.check"
local core = require "opsh.core.initial"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local initial = {}

---Integers are drawn up to their result's magnitude, or up to the first of these. A float64 holds them exactly.
local SMALL_INTEGER, MOST_INTEGER = 100, 2 ^ 52
local MOST_OF_RANGE = 1 / 4

---@param result opsh.Tensor float64
---@param dtype string
---@param seed integer
---@return opsh.Tensor
local function draw_floats(result, dtype, seed)
  return tensors.rounded(core.floats(result, dtype, seed), dtype)
end

---Such that the sum does not overflow.
---@param result opsh.Tensor float64
---@param dtype string
---@param seed integer
---@return opsh.Tensor
local function draw_integers(result, dtype, seed)
  local info, random, shape = values.DTYPES[dtype], tensors.random(seed), result:shape()
  local most = math.min(info.max * MOST_OF_RANGE, MOST_INTEGER)
  local size = (random:rand(shape) * result:abs():maximum(SMALL_INTEGER):minimum(most)):floor() + 1
  if info.kind ~= "signed" then
    return tensors.where(result:gt(info.max - 2 * size), 0, size):to(dtype)
  end
  local is_negative = tensors.where(result:abs():gt(most), result:gt(0), random:rand(shape):lt(0.5))
  return tensors.where(is_negative, -size, size):to(dtype)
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
