-- Finite floating values in the styles that break kernels. Each style draws in float64 for a given dtype.

local fields = require "opsh.fields"
local masks = require "opsh.search.masks"
local tensors = require "opsh.core.tensor"
local values = require "opsh.values"

local floats = {}

---@alias opsh.Style fun(random: opsh.Random, shape: integer[], dtype: string): opsh.Tensor

-- Squares of the widest values, and sums of thousands of those, still fit the dtype (if it is narrow, float32).
local WIDEST =
  { float8_e4m3fn = 100, float8_e5m2 = 3e3, float16 = 3e3, bfloat16 = 1e12, float32 = 1e12, float64 = 1e100 }
local NARROWEST =
  { float8_e4m3fn = 2e-2, float8_e5m2 = 1e-3, float16 = 1e-3, bfloat16 = 1e-12, float32 = 1e-12, float64 = 1e-100 }
-- An offset costs about half of the digits, so a method that squares it loses them all.
local OFFSET = { float8_e4m3fn = 4, float8_e5m2 = 3, float16 = 30, bfloat16 = 12, float32 = 2000, float64 = 3e7 }
-- Magnitudes from exp(-spread) to exp(spread) stay mostly within the dtype's range.
local SPREAD = { float8_e4m3fn = 4, float8_e5m2 = 7, float16 = 7, bfloat16 = 16, float32 = 16, float64 = 16 }
local NEAR_ONE_BINADES = 5
local LIMIT_EXPONENTS = { 7, 8, 15, 16, 23, 24, 31, 32, 33, 39 }

---@param factor number|table<string, number>
---@return opsh.Style
local function scaled(factor)
  return function(random, shape, dtype)
    return random:randn(shape)
      * math.min(type(factor) == "table" and factor[dtype] or factor --[[@as number]], WIDEST[dtype])
  end
end

---@param offset number|table<string, number>
---@param sign number
---@return opsh.Style
local function shifted(offset, sign)
  return function(random, shape, dtype)
    return random:randn(shape)
      + sign * (
        type(offset) == "table" and offset[dtype] or offset --[[@as number]]
      )
  end
end

---@param shape integer[]
---@return opsh.Tensor each element's index along the last axis
local function columns(shape)
  return #shape > 0 and tensors.arange(shape[#shape]):broadcast_to(shape) or tensors.zeros {}
end

---@param shape integer[]
---@return integer[]
local function one_per_row(shape)
  local rows = table.move(shape, 1, #shape, 1, {})
  rows[math.max(#rows, 1)] = #rows > 0 and 1 or nil
  return rows
end

---@param position fun(width: integer, random: opsh.Random, shape: integer[]): any
---@return opsh.Style
local function with_outlier(position)
  return function(random, shape)
    local is_outlier = columns(shape):eq(position(shape[#shape] or 1, random, shape))
    return tensors.where(is_outlier, 200, random:randn(shape))
  end
end

---@param sign number
---@return opsh.Style
local function trending(sign)
  return function(random, shape)
    return (columns(shape) / math.max(shape[#shape] or 1, 1) - 0.5) * (sign * 20) + random:rand(shape) / 1000
  end
end

---@param random opsh.Random
---@param shape integer[]
---@return opsh.Tensor
local function signs(random, shape)
  return random:randint(0, 2, shape, "float64") * 2 - 1
end

---@param shape integer[]
---@return opsh.Tensor each element's index along the longest axis, which broadcasts to the shape
---@return integer length of that axis
local function along_longest(shape)
  local longest, aligned = math.max(1, table.unpack(shape)), {}
  for axis = fields.index_of(shape, longest) or 1, #shape do
    table.insert(aligned, axis == fields.index_of(shape, longest) and longest or 1)
  end
  return tensors.arange(longest):reshape(aligned), longest
end

---Gates and probabilities close to 1. A running product of other values is soon 0, and hides all that came before.
---Their distance from 1 grows along the way, so that products of any length pass through every size.
---@type opsh.Style
local function near_one(random, shape)
  local position, length = along_longest(shape)
  local sizes = 1 - random:rand(shape) * 2 ^ (NEAR_ONE_BINADES * (position / length - 1) - 1)
  return random:uniform() < 0.25 and sizes or sizes * signs(random, shape)
end

---The last elements are the largest, and equal. Their number is a power of two, at which a narrow count wraps to 0.
---@type opsh.Style
local function equal_run(random, shape)
  local position, length = along_longest(shape)
  return tensors.where(position:lt(length - (1 << math.floor(math.log(length, 2)))), random:rand(shape), 2)
end

---Plain values, and some at which a conversion to an integer wraps, or a significand runs out of bits.
---@type opsh.Style
local function with_limits(random, shape, dtype)
  local limits = tensors.construct(nil, LIMIT_EXPONENTS, "float64"):minimum(math.floor(math.log(WIDEST[dtype], 2)))
  local chosen = 2 ^ limits:take(0, random:randint(0, #LIMIT_EXPONENTS, shape)) * signs(random, shape)
  return tensors.where(random:rand(shape):lt(0.3), chosen, random:randn(shape))
end

---The first is plain, and shows an error in any one element best.
---@type opsh.Style[]
floats.STYLES = {
  scaled(1),
  scaled(5),
  shifted(OFFSET, 1),
  function(random, shape)
    return random:randint(-3, 4, shape):to "float64"
  end,
  scaled(1e-3),
  with_outlier(function(width)
    return width - 1
  end),
  scaled(60),
  shifted(OFFSET, -1),
  function(random, shape)
    return random:rand(shape) + 0.25
  end,
  function(random, shape, dtype)
    return random:randn(shape) * ((random:rand(shape) * 2 - 1) * SPREAD[dtype]):exp()
  end,
  scaled(NARROWEST),
  trending(1),
  shifted(150, -1),
  function(random, shape)
    return tensors.where(random:rand(shape):lt(0.7), 0, random:randn(shape))
  end,
  scaled(1e4),
  function(random, shape)
    return random:randn(one_per_row(shape)):broadcast_to(shape)
  end,
  with_outlier(function()
    return 0
  end),
  scaled(WIDEST),
  function(random, shape)
    local rows = one_per_row(shape)
    return random:randn(shape) * (random:randn(rows) * 1.5):exp() + random:randn(rows) * 100
  end,
  scaled(0.1),
  function(random, shape)
    return (random:randn(shape) * 8):round() / 2
  end,
  shifted(150, 1),
  trending(-1),
  with_outlier(function(width, random, shape)
    return random:randint(0, math.max(width, 1), one_per_row(shape))
  end),
  function(random, shape)
    return -random:rand(shape) * 4 - 0.25
  end,
  scaled(15),
  scaled(1e-6),
  near_one,
  equal_run,
  with_limits,
}

floats.PLAIN, floats.SPREAD, floats.OFFSET, floats.TIES, floats.LARGE, floats.ZEROS, floats.NEGATIVE =
  1, 2, 3, 4, 7, 14, 25
floats.RISING, floats.FALLING, floats.NEAR_ONE, floats.EQUAL_RUN = 12, 23, 28, 29
---Up to this style, neither products nor long sums leave the dtype's range.
floats.LAST_MODERATE = #floats.STYLES

---@param style opsh.Style
---@return integer its number
local function add_style(style)
  table.insert(floats.STYLES, style)
  return #floats.STYLES
end

---@param bounds fun(info: opsh.DTypeInfo): number, number the least and the greatest magnitude
---@return opsh.Style with every binade between them equally likely
local function spanning(bounds)
  return function(random, shape, dtype)
    local least, greatest = bounds(values.DTYPES[dtype])
    local fraction = random:rand(shape)
    return (math.log(least) * (1 - fraction) + math.log(greatest) * fraction):exp() * signs(random, shape)
  end
end

floats.WHOLE_RANGE = add_style(spanning(function(info)
  return 2 * info.unit * info.tiny, info.largest
end))
floats.TOP_BINADE = add_style(spanning(function(info)
  return info.largest / 2, info.largest
end))
---In place of those two for a sum of products. A kernel may take a factor out of such a sum, as a block's scale or
---attention's, and then overflows where the reference does not. Here two factors and a long sum stay in range.
floats.FACTORS = add_style(spanning(function(info)
  return 2 * info.unit * info.tiny, math.min(info.largest, math.max(info.largest ^ 0.375, 2 ^ 48))
end))
floats.SUBNORMAL = add_style(spanning(function(info)
  return 2 * info.unit * info.tiny, 4 * info.tiny
end))

---Up to these counts, the squares of these integers sum to less than 2^24, so that float32 adds them exactly.
local INTEGER_POOLS = {
  { most = 1 << 21, -3, -2, -1, 1, 2, 3 },
  { most = 3 << 21, -2, -1, 1, 2 },
  { most = math.huge, -2, -1, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 },
}

---@param random opsh.Random
---@param shape integer[]
---@param count number of the elements that may meet in one sum
---@return opsh.Tensor
function floats.integers(random, shape, count)
  local index = 1
  while count > INTEGER_POOLS[index].most do
    index = index + 1
  end
  local pool = table.move(INTEGER_POOLS[index], 1, #INTEGER_POOLS[index], 1, {})
  return tensors.construct(nil, pool, "float64"):take(0, random:randint(0, #pool, shape))
end

---Small integers, whose sums are exact in any order: one dropped term in a million shows.
floats.INTEGERS = add_style(function(random, shape)
  return floats.integers(random, shape, 0)
end)

---Beyond any likely normal value, and not opposite.
local HIGHEST, LOWEST = 4.5, -4

---A lost tail changes a maximum only if the maximum lies there, and a narrow sum only if it holds a large term.
---@param drawn opsh.Tensor
---@param convert fun(wide: opsh.Tensor): opsh.Tensor to the dtype and the range of `drawn`
---@return opsh.Tensor with its extremes at the end of its longest axis, if that is long
function floats.with_extremes_last(drawn, convert)
  local shape = drawn:shape()
  local longest = math.max(0, table.unpack(shape))
  if longest <= masks.SHORT_AXIS then
    return drawn
  end
  local axis = fields.index_of(shape, longest) - 1
  local ends = fields.merge(shape, { [axis + 1] = 1 })
  local lowest, highest = convert(tensors.full(ends, LOWEST)), convert(tensors.full(ends, HIGHEST))
  return tensors.concat({ drawn:slice(axis, 0, longest - 2), lowest, highest }, axis)
end

---Zeros but for a few values at the ends and at block boundaries: a long sum keeps a tight bound, and still rounds.
floats.SPARSE = add_style(function(random, shape)
  return tensors.where(masks.landmarks(shape), random:randn(shape), 0)
end)

---The same for a sum of exponentials, to which the elements between the peaks add nothing, even in float64.
floats.BETWEEN_PEAKS = -1024
floats.PEAKS = add_style(function(random, shape)
  return tensors.where(masks.landmarks(shape), random:randn(shape), floats.BETWEEN_PEAKS)
end)

---@param shape integer[]
---@return opsh.Tensor whole numbers, constant over each third of the longest axis, that broadcast to the shape
function floats.levels(shape)
  local position, length = along_longest(shape)
  return position * 3 // length * 3 - 3
end

---Small integers whose mean changes along the way. Among values that are alike throughout, partial results are alike
---too, and a wrong way to merge them hardly shows.
floats.LEVELS = add_style(function(random, shape)
  return floats.integers(random, shape, 0) + floats.levels(shape)
end)

---@param dtype string
---@return number[]
function floats.specials(dtype)
  local info = values.DTYPES[dtype]
  local smallest = 2 * info.unit * info.tiny
  local highest = info.has_infinity and math.huge or info.largest
  return { 0 / 0, highest, -highest, -0.0, 0.0, smallest, -smallest, info.tiny / 2, info.tiny, -(0 / 0) }
end

---The nearest number of the dtype that is on the `sign` side of `limit`, or the limit itself.
---@param limit number
---@param sign number
---@param dtype string
---@return number
local function representable(limit, sign, dtype)
  local info = values.DTYPES[dtype]
  for nudge = 0, 4 do
    local moved = limit + sign * nudge * info.unit * math.max(math.abs(limit), info.tiny)
    local rounded = tensors.rounded(tensors.full({}, moved), dtype):get()
    if (rounded - limit) * sign >= 0 then
      return rounded
    end
  end
  return limit
end

---Brings values into a range. Those outside are spread over it, at every scale, and a few land on its ends.
---@param drawn opsh.Tensor
---@param random opsh.Random
---@param low? number
---@param high? number
---@param dtype string
---@param keeps_style? boolean otherwise all values may be spread over the range, which a style alone may not fill
---@return opsh.Tensor
function floats.confine(drawn, random, low, high, dtype, keeps_style)
  local largest, shape = values.DTYPES[dtype].largest, drawn:shape()
  local lowest = representable(math.max(low or -largest, -largest), 1, dtype)
  local highest = representable(math.min(high or largest, largest), -1, dtype)
  if low or high then
    local spread = low and lowest + drawn:abs() or highest - drawn:abs()
    if low and high then
      local fraction = random:rand(shape)
      local is_geometric = lowest > 0 and random:uniform() < 0.5
      local anywhere = is_geometric and (math.log(lowest) * (1 - fraction) + math.log(highest) * fraction):exp()
        or lowest * (1 - fraction) + highest * fraction
      spread = random:uniform() < 0.3 and anywhere or tensors.where(spread:le(highest), spread, anywhere)
      drawn = random:uniform() < 0.3 and not keeps_style and anywhere or drawn
    end
    drawn = tensors.where(drawn:eq(drawn:clamp(lowest, highest)), drawn, spread)
    local chance = random:rand(shape)
    drawn =
      tensors.where(chance:lt(low and 0.01 or 0), lowest, tensors.where(chance:gt(high and 0.99 or 1), highest, drawn))
  end
  return drawn:clamp(lowest, highest):to(dtype)
end

return floats
