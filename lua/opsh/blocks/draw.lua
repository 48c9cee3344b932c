-- Draws packed blocks as bytes, and not by quantizing values, so that every code occurs. Every block decodes to finite
-- values whose squares float32 holds. Style 1 is plain: all blocks have values of about 1, so none hides a fault.

local source = require "opsh.source"
local tensors = require "opsh.core.tensor"

local draw = {}

local LARGEST_VALUE = 1e12

---The binary logarithms of the smallest scale, the smallest that is no subnormal, and the largest that is drawn.
---@alias opsh.ScaleRange { least: number, normal: number, most: number }
---@type table<string, opsh.ScaleRange>
local RANGES = {
  float16 = { least = -24, normal = -14, most = math.log(65504, 2) },
  float32 = { least = -149, normal = -126, most = 30 },
  e8m0 = { least = -127, normal = -125, most = 30 },
}

---Magnitudes from 2^low to 2^high, about evenly over the exponents, in steps that every machine rounds alike.
---@param random opsh.Random
---@param count integer
---@param low number
---@param high number
---@return opsh.Tensor [count, 1]
local function magnitudes(random, count, low, high)
  local exponents = random:randint(math.floor(low), math.ceil(high), { count, 1 })
  return ((exponents + 1023 << 52):view "float64" * (1 + random:rand { count, 1 })):minimum(2 ^ high)
end

---@alias opsh.ScaleStyle fun(random: opsh.Random, count: integer, scale: opsh.BlockScale): opsh.Tensor

---@type opsh.ScaleStyle
local function tame(random, count, scale)
  return magnitudes(random, count, -1, 1) * scale.typical
end

---@type opsh.ScaleStyle
local function subnormal(random, count, scale)
  return magnitudes(random, count, RANGES[scale.encoding].least, RANGES[scale.encoding].normal)
end

---@type opsh.ScaleStyle
local function any(random, count, scale)
  return magnitudes(random, count, RANGES[scale.encoding].least, RANGES[scale.encoding].most)
end

---@type opsh.ScaleStyle
local function large(random, count, scale)
  return magnitudes(random, count, RANGES[scale.encoding].most - 1, RANGES[scale.encoding].most)
end

---@type opsh.ScaleStyle
local function mixed(random, count, scale)
  local kind = random:randint(0, 3, { count, 1 })
  local nonzero = tensors.where(kind:eq(1), subnormal(random, count, scale), tame(random, count, scale))
  return tensors.where(kind:eq(0), 0, nonzero)
end

-- Subnormal scales have a style to themselves, as beside larger ones their faults would not show.
local SCALE_STYLES = { tame, subnormal, mixed, any, large }

---@alias opsh.CodeStyle fun(random: opsh.Random, shape: integer[]): opsh.Tensor

-- Each end of the range of a byte and of its two halves, with and without a sign.
local EXTREME_BYTES = { 0x00, 0xff, 0x80, 0x7f, 0x81, 0x0f, 0xf0, 0x77, 0x88 }

---@type opsh.CodeStyle
local function random_codes(random, shape)
  return random:bits(shape, "uint8")
end

---@type opsh.CodeStyle
local function extreme_codes(random, shape)
  return tensors.construct(nil, EXTREME_BYTES, "uint8"):take(0, random:randint(0, #EXTREME_BYTES, shape))
end

---One extreme throughout a block, which fills a narrow accumulator soonest.
---@type opsh.CodeStyle
local function equal_codes(random, shape)
  return extreme_codes(random, { shape[1], 1 }):broadcast_to(shape)
end

-- Their number shares no factor with that of SCALE_STYLES, so that consecutive styles run through every pair.
local CODE_STYLES = { random_codes, random_codes, extreme_codes, equal_codes }

---@generic T
---@param list T[]
---@param style integer
---@return T
local function in_turn(list, style)
  return list[(style - 1) % #list + 1]
end

---@param random opsh.Random
---@param sizes opsh.Tensor [count, 1]
---@param encoding string
---@return opsh.Tensor uint8
local function encode_scales(random, sizes, encoding)
  if encoding == "e8m0" then
    return ((sizes:view "int64" >> 52) - (1023 - 127)):maximum(0):to "uint8"
  end
  return tensors.where(random:bits(sizes:shape(), "bool"), -sizes, sizes):to(encoding):view "uint8"
end

---For a format that says where its scales lie.
---@param definition opsh.BlockDefinition
---@param random opsh.Random
---@param count integer
---@param style integer
---@return opsh.Tensor uint8 [count, bytes]
function draw.by_fields(definition, random, count, style)
  local codes = in_turn(CODE_STYLES, style)(random, { count, definition.bytes })
  local parts, filled = {}, 0
  for _, scale in ipairs(definition.scales) do
    local encoded = encode_scales(random, in_turn(SCALE_STYLES, style)(random, count, scale), scale.encoding)
    table.insert(parts, codes:slice(1, filled, scale.offset))
    table.insert(parts, encoded)
    filled = scale.offset + encoded:size(1)
  end
  table.insert(parts, codes:slice(1, filled))
  local blocks = tensors.concat(parts, 1)
  return definition.complete and definition.complete(blocks) or blocks
end

---The binary exponent of each magnitude; far below any other for 0.
---@param sizes opsh.Tensor
---@return opsh.Tensor
local function exponents_of(sizes)
  return (sizes:view "int64" >> 52) - 1023
end

---How a style ranks candidates by their largest magnitudes, lowest first, and the share of them that it keeps. Ranks
---are coarse, so that a format with no scale has none of its codes ranked out.
---@type { share: number, rank: fun(sizes: opsh.Tensor): opsh.Tensor }[]
local SELECTIONS = {
  {
    share = 1 / 8,
    rank = function(sizes)
      return exponents_of(sizes):abs() // 2
    end,
  },
  -- A random float16 is subnormal one time in 32.
  { share = 1 / 32, rank = exponents_of },
  { share = 1, rank = exponents_of },
  {
    share = 1 / 8,
    rank = function(sizes)
      return -exponents_of(sizes)
    end,
  },
}

local FEWEST_CANDIDATES, USUAL_CANDIDATES, CANDIDATES_PER_BLOCK = 64, 2048, 32
-- The share of bytes that are not 0. It falls for a format in which nearly every random block holds a NaN.
local DENSITIES = { 1, 1, 1 / 2, 1 / 4, 1 / 16, 1 / 64, 1 / 256 }

---@param format opsh.BlockFormat
---@param random opsh.Random
---@param count integer
---@param density number
---@param is_extreme boolean
---@return opsh.Tensor blocks those that decode to usable values
---@return opsh.Tensor sizes the largest magnitude in each
local function draw_candidates(format, random, count, density, is_extreme)
  local shape = { count, format.bytes }
  local blocks = random_codes(random, shape)
  if is_extreme then
    blocks = tensors.where(random:bits(shape, "bool"), extreme_codes(random, shape), blocks)
  end
  if density < 1 then
    blocks = blocks * random:rand(shape):lt(density)
  end
  local sizes = format.decode(blocks):abs():max(1)
  local is_usable = sizes:le(LARGEST_VALUE)
  local usable = select(2, is_usable:sort(0, true)):slice(0, 0, is_usable:sum())
  return blocks:take(0, usable), sizes:take(0, usable)
end

---For a format of which only `decode` is known: draws more blocks than are needed, and keeps those that suit the style.
---@param format opsh.BlockFormat
---@param random opsh.Random
---@param count integer
---@param style integer
---@return opsh.Tensor uint8 [count, bytes]
function draw.by_selection(format, random, count, style)
  local selection, is_extreme = in_turn(SELECTIONS, style), (style - 1) // #SELECTIONS % 2 == 1
  local wanted = math.min(CANDIDATES_PER_BLOCK * count, math.max(USUAL_CANDIDATES, 2 * count))
  wanted = math.max(wanted, FEWEST_CANDIDATES)
  local blocks, sizes = tensors.zeros({ 0, format.bytes }, "uint8"), tensors.zeros { 0 }
  for _, density in ipairs(DENSITIES) do
    local more_blocks, more_sizes = draw_candidates(format, random, wanted, density, is_extreme)
    blocks, sizes = tensors.concat { blocks, more_blocks }, tensors.concat { sizes, more_sizes }
    if 4 * sizes:numel() >= wanted then
      break
    end
  end
  if sizes:numel() == 0 then
    source.raise(nil, "format %s: no random bytes decode to finite values below %g", format.name, LARGEST_VALUE)
  end
  local kept, order = math.ceil(sizes:numel() * selection.share), select(2, selection.rank(sizes):sort())
  return blocks:take(0, order:take(0, random:permutation(math.max(count, kept)):slice(0, 0, count) % kept))
end

return draw
