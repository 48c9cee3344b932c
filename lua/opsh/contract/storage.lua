-- Inputs that a kernel stores in a dtype or a format of their own, and the values that they then hold.

local check = require "opsh.core.check"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local storage = {}

---The widest scalar in a block's struct.
local MOST_BLOCK_ALIGNMENT = 8
local STYLES = 20

---@param name string
---@return opsh.BlockFormat
function storage.format(name)
  return require("opsh.blocks").formats[name]
end

---As a C struct of the block's size may need.
---@param name string of a format
---@return integer
function storage.block_alignment(name)
  local bytes = storage.format(name).bytes | MOST_BLOCK_ALIGNMENT
  return bytes & -bytes
end

---@param leaf opsh.Tensor
---@param dtype string
---@return opsh.Tensor
---@return boolean is_clipped
local function to_float(leaf, dtype)
  local rounded, largest = tensors.rounded(leaf, dtype), values.DTYPES[dtype].largest
  if rounded:isfinite():all() then
    return rounded, false
  end
  local wide = leaf:to "float64"
  local has_overflowed = wide:isfinite():gt(rounded:isfinite())
  return tensors.rounded(tensors.where(has_overflowed, wide:clamp(-largest, largest), wide), dtype),
    has_overflowed:any()
end

---@param leaf opsh.Tensor
---@param dtype string
---@return opsh.Tensor
---@return boolean is_clipped
local function to_integer(leaf, dtype)
  local whole = values.is_float(leaf) and leaf:round() or leaf
  local fits, converted = pcall(whole.to, whole, dtype)
  if fits then
    return converted, false
  end
  -- As a float64, the largest 64-bit integer would round out of range.
  local info, wide = values.DTYPES[dtype], whole:to "float64"
  local highest = info.size == 8 and info.max * (1 - 2 ^ -53) or info.max
  return tensors.where(wide:isnan(), 0, wide):clamp(info.min, highest):to(dtype), true
end

---The nearest values of a dtype. A finite value stays finite, so that the call stays in its operator's domain.
---@param leaf opsh.Tensor
---@param dtype string
---@return opsh.Tensor
---@return boolean is_clipped some value was out of range
function storage.convert(leaf, dtype)
  if leaf:dtype() == dtype then
    return leaf, false
  end
  local converted, is_clipped = (values.DTYPES[dtype].kind == "float" and to_float or to_integer)(leaf, dtype)
  return values.with_lod_of(converted, leaf), is_clipped
end

---Moves back what rounding took out of a kernel's `values`.
---@param rounded opsh.Tensor
---@param limits { min?: number, max?: number, special?: boolean }
---@return opsh.Tensor
function storage.keep_within(rounded, limits)
  local info, wide = values.DTYPES[rounded:dtype()], rounded:to "float64"
  if limits.special == false then
    wide = tensors.where(wide:abs():lt(info.tiny), wide:sign() * info.tiny, wide)
  end
  for sign, limit in pairs { [1] = limits.min, [-1] = limits.max } do
    local inside = limit + sign * math.max(2 * info.unit * math.abs(limit), info.tiny)
    wide = tensors.where((wide * sign):lt(limit * sign), inside, wide)
  end
  return values.with_lod_of(storage.convert(wide, rounded:dtype()), rounded)
end

---@param leaf opsh.Tensor
---@param dtype string
---@return opsh.Tensor? nil unless the dtype holds every value
function storage.exactly(leaf, dtype)
  local converted = storage.convert(leaf, dtype)
  return check.same_bits(storage.convert(converted, leaf:dtype()), leaf) and converted or nil
end

---Why bytes are not whole blocks along their last axis; nil if they are.
---@param packed opsh.Tensor
---@param name string of the format
---@return string?
function storage.misfit(packed, name)
  local bytes = storage.format(name).bytes
  if packed:rank() == 0 or packed:size(-1) % bytes ~= 0 then
    return ("its last axis must be a multiple of %d bytes, a block of %s, got %s"):format(
      bytes,
      name,
      values.describe(packed)
    )
  end
end

---Bytes are drawn in place of the values, which serve as the seed. Half are plain, and the rest in any style.
---@param leaf opsh.Tensor
---@param name string of the format
---@return opsh.Tensor packed
function storage.draw(leaf, name)
  local random = tensors.random(check.digest(leaf))
  local style = random:int(0, 1) == 0 and 1 or random:int(1, STYLES)
  return storage.format(name).draw(random, leaf:shape(), style)
end

return storage
