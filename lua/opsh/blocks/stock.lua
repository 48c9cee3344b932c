-- The stock formats, byte for byte ggml's. Decoding is exact, where ggml's own rounds to float32.
--
-- `round` follows ggml's reference quantizers: codes are chosen with a block's exact scale, and then multiplied by that
-- scale as it is stored. It is plain tensor arithmetic, so that it can be traced like a reference.

local tensors = require "opsh.core.tensor"

---@class opsh.BlockScale
---@field offset integer in the block's bytes
---@field encoding "float16"|"float32"|"e8m0"
---@field typical number a scale that gives values of about 1

---@param blocks opsh.Tensor
---@param offset integer
---@return opsh.Tensor float64 [n, 1]
local function float16_at(blocks, offset)
  return blocks:slice(1, offset, offset + 2):view("float16"):to "float64"
end

---Splits bytes into codes. Each run of bytes gives the lowest bits of them all first, then the next bits, and so on.
---@param bytes opsh.Tensor [n, length]
---@param bits integer in a code
---@param run integer
---@return opsh.Tensor int8 [n, length * 8 / bits]
local function unpack_codes(bytes, bits, run)
  local shifts = (tensors.arange(8 // bits, "uint8") * bits):reshape { -1, 1 }
  local codes = bytes:reshape { -1, 1, run } >> shifts & (1 << bits) - 1
  return codes:view("int8"):reshape { bytes:size(0), -1 }
end

---@param values opsh.Tensor
---@param dtype string
---@return opsh.Tensor float64
local function stored_as(values, dtype)
  return tensors.rounded(values, dtype):to "float64"
end

---@param values opsh.Tensor
---@param scale opsh.Tensor 0 only for a block of zeros
---@return opsh.Tensor
local function in_steps(values, scale)
  return values / tensors.where(scale:eq(0), 1, scale)
end

---@param values opsh.Tensor
---@return opsh.Tensor [n, 1] the first value of the largest magnitude, with its sign
local function peak(values)
  return values:gather(1, values:abs():argmax(1, true))
end

---For codes from -half to half - 1, of which the peak gets the first.
---@param half integer
---@return fun(values: opsh.Tensor): opsh.Tensor
local function rounding_about_zero(half)
  return function(values)
    local scale = peak(values) / -half
    return (in_steps(values, scale) + 0.5):floor():minimum(half - 1) * stored_as(scale, "float16")
  end
end

---@param position integer of a float16 in the block
---@param times number
---@return fun(blocks: opsh.Tensor): opsh.Tensor
local function offset_at(position, times)
  return function(blocks)
    return float16_at(blocks, position) * times
  end
end

---@type table<string, opsh.BlockDefinition>
local stock = {}

-- A scale, and 32 codes of 4 bits that stand for -8 to 7.
stock.q4_0 = {
  block = 32,
  bytes = 18,
  scales = { { offset = 0, encoding = "float16", typical = 2 ^ -2 } },
  decode = function(blocks)
    return (unpack_codes(blocks:slice(1, 2), 4, 16) - 8) * float16_at(blocks, 0)
  end,
  offsets = offset_at(0, 8),
  round = rounding_about_zero(8),
}

-- A scale, a minimum, and 32 codes of 4 bits.
stock.q4_1 = {
  block = 32,
  bytes = 20,
  scales = {
    { offset = 0, encoding = "float16", typical = 2 ^ -3 },
    { offset = 2, encoding = "float16", typical = 1 },
  },
  decode = function(blocks)
    return unpack_codes(blocks:slice(1, 4), 4, 16) * float16_at(blocks, 0) + float16_at(blocks, 2)
  end,
  offsets = offset_at(2, 1),
  round = function(values)
    local least = values:min(1, true)
    local scale = (values:max(1, true) - least) / 15
    local codes = (in_steps(values - least, scale) + 0.5):floor():minimum(15)
    return codes * stored_as(scale, "float16") + stored_as(least, "float16")
  end,
}

-- A scale, the top bits of 32 codes that stand for -16 to 15, and their low 4 bits.
stock.q5_0 = {
  block = 32,
  bytes = 22,
  scales = { { offset = 0, encoding = "float16", typical = 2 ^ -3 } },
  decode = function(blocks)
    local codes = unpack_codes(blocks:slice(1, 2, 6), 1, 1) << 4 | unpack_codes(blocks:slice(1, 6), 4, 16)
    return (codes - 16) * float16_at(blocks, 0)
  end,
  offsets = offset_at(0, 16),
  round = rounding_about_zero(16),
}

-- A scale, and 32 signed bytes.
stock.q8_0 = {
  block = 32,
  bytes = 34,
  scales = { { offset = 0, encoding = "float16", typical = 2 ^ -6 } },
  decode = function(blocks)
    return blocks:slice(1, 2):view "int8" * float16_at(blocks, 0)
  end,
  round = function(values)
    local magnitudes = values:abs()
    local scale = magnitudes:max(1, true) / 127
    return values:sign() * (in_steps(magnitudes, scale) + 0.5):floor() * stored_as(scale, "float16")
  end,
}

---The 6-bit factors of q4_K's 8 groups. The last 4 have their low bits in `nibbles`, the rest above the first 4.
---@param first opsh.Tensor [n, 4]
---@param nibbles opsh.Tensor [n, 4]
---@return opsh.Tensor [n, 8]
local function six_bit_factors(first, nibbles)
  return tensors.concat({ first & 63, first >> 6 << 4 | nibbles }, 1)
end

---@param blocks opsh.Tensor of q4_K
---@return opsh.Tensor [n, 8] negated
local function group_minima(blocks)
  return six_bit_factors(blocks:slice(1, 8, 12), blocks:slice(1, 12, 16) >> 4) * float16_at(blocks, 2)
end

-- Two scales, by which 8 groups' factors give their own scale and their negated minimum, and 256 codes of 4 bits.
stock.q4_K = {
  block = 256,
  bytes = 144,
  scales = {
    { offset = 0, encoding = "float16", typical = 2 ^ -8 },
    { offset = 2, encoding = "float16", typical = 2 ^ -5 },
  },
  decode = function(blocks)
    local scales = six_bit_factors(blocks:slice(1, 4, 8), blocks:slice(1, 12, 16) & 15) * float16_at(blocks, 0)
    local offsets = group_minima(blocks)
    local groups = unpack_codes(blocks:slice(1, 16), 4, 32):reshape { -1, 32 }
    return (groups * scales:reshape { -1, 1 } - offsets:reshape { -1, 1 }):reshape { -1, 256 }
  end,
  offsets = group_minima,
}

-- The low 4 bits of 256 codes that stand for -32 to 31, their top 2 bits, a signed byte for each 16, and a scale.
stock.q6_K = {
  block = 256,
  bytes = 210,
  scales = { { offset = 208, encoding = "float16", typical = 2 ^ -10 } },
  decode = function(blocks)
    local codes = unpack_codes(blocks:slice(1, 0, 128), 4, 64) | unpack_codes(blocks:slice(1, 128, 192), 2, 32) << 4
    local scales = blocks:slice(1, 192, 208):view "int8" * float16_at(blocks, 208)
    return ((codes - 32):reshape { -1, 16 } * scales:reshape { -1, 1 }):reshape { -1, 256 }
  end,
  offsets = function(blocks)
    return blocks:slice(1, 192, 208):view "int8" * float16_at(blocks, 208) * 32
  end,
}

-- A float32 scale, 256 signed bytes, and the int16 sum of each 16. ggml rounds activations to it for q4_K and q6_K.
stock.q8_K = {
  block = 256,
  bytes = 292,
  scales = { { offset = 0, encoding = "float32", typical = 2 ^ -6 } },
  decode = function(blocks)
    return blocks:slice(1, 4, 260):view "int8" * blocks:slice(1, 0, 4):view("float32"):to "float64"
  end,
  round = function(values)
    local scale = peak(values) / -127
    return in_steps(values, scale):round() * stored_as(scale, "float32")
  end,
  complete = function(blocks)
    local codes = blocks:slice(1, 4, 260):view "int8"
    local sums = codes:reshape({ -1, 16, 16 }):sum(2):to "int16"
    return tensors.concat({ blocks:slice(1, 0, 260), sums:view "uint8" }, 1)
  end,
}

local E2M1 = { 0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6 }
local FLOAT64_EXPONENT = 0x7ff << 52

-- A power of two, with a bias of 127 and no NaN, and 32 floats of 4 bits.
stock.mxfp4 = {
  block = 32,
  bytes = 17,
  scales = { { offset = 0, encoding = "e8m0", typical = 2 ^ -1 } },
  decode = function(blocks)
    local scale = (blocks:slice(1, 0, 1):to "int64" + (1023 - 127) << 52):view "float64"
    return tensors.construct(nil, E2M1, "float32"):take(0, unpack_codes(blocks:slice(1, 1), 4, 16)) * scale
  end,
  round = function(values)
    local power = (values:abs():max(1, true):view "int64" & FLOAT64_EXPONENT):view "float64"
    local scale = (power / 4):maximum(2 ^ -127)
    local magnitudes = values:abs() / scale
    local step = tensors.where(magnitudes:lt(2), 0.5, tensors.where(magnitudes:lt(4), 1.0, 2.0))
    return values:sign() * ((magnitudes / step - 0.5):ceil() * step):minimum(6) * scale
  end,
}

return stock
