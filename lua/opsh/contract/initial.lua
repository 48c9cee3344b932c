-- The values to which an accumulating kernel must add.
--
-- Each is of its own element's magnitude in the result, so that neither term hides an error in the other. It has
-- the other sign only where it is at least twice as large: the sum never cancels, so a relative tolerance holds.

local check = require "opsh.core.check"
local kernels = require "opsh.op.kernel"
local process = require "opsh.core.process"
local registry = require "opsh.op.registry"
local storage = require "opsh.contract.storage"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local initial = {}

---Above this share of the dtype's range, a result gets a negligible addend, so that no partial sum overflows.
local MOST_OF_RANGE = 1 / 16
local OPPOSED_SHARE = 1 / 3
local MOST_INTEGER = 100

---@param result opsh.Tensor float64
---@param info opsh.DTypeInfo
---@return opsh.Tensor
local function magnitudes(result, info)
  local most = info.largest * MOST_OF_RANGE
  local size = tensors.where(result:isfinite(), result:abs(), 0)
  local typical = size:minimum(most):mean()
  size = tensors.where(size:eq(0), typical > 0 and typical or 1, size)
  return tensors.where(size:gt(most), 1, size):maximum(2 * info.tiny)
end

---@param random opsh.Random
---@param result opsh.Tensor float64
---@param dtype string
---@return opsh.Tensor
local function draw_floats(random, result, dtype)
  local shape = result:shape()
  local fraction, is_opposed = random:rand(shape), random:rand(shape):lt(OPPOSED_SHARE)
  local factor = tensors.where(is_opposed, -2 - 2 * fraction, 0.5 + 1.5 * fraction)
  local drawn = tensors.where(result:lt(0), -factor, factor) * magnitudes(result, values.DTYPES[dtype])
  -- Sums of small integers are exact, and stay so.
  if result:round():eq(result):all() then
    drawn = drawn:sign() * drawn:abs():ceil()
  end
  return (storage.convert(drawn, dtype))
end

---@param random opsh.Random
---@param result opsh.Tensor float64
---@param dtype string
---@return opsh.Tensor
local function draw_integers(random, result, dtype)
  local info, drawn = values.DTYPES[dtype], random:randint(1, MOST_INTEGER, result:shape()):to "float64"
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
      local random = tensors.random(name .. check.digest(result))
      local draw = values.is_float(planned) and draw_floats or draw_integers
      drawn[name] = values.with_lod_of(draw(random, result, planned:dtype()), planned)
    end
  end
  return results and drawn
end

return initial
