/* The two 8-bit floats as bits, with PyTorch's conversions. No function branches, so loops over them
 * vectorise.
 *
 * e5m2 is the top byte of a float16. e4m3fn has no infinity: its top exponent holds numbers, up to 448, and
 * then NaN, which also stands for whatever is too large. */
#pragma once

#include "base/common.h"
#include "tensor/half.h"

enum { FLOAT8_NAN = 0x7f, FLOAT8_E5M2_INFINITY = 0x7c };

static inline float float_from_float8_e5m2(uint8_t code)
{
    return float_from_float16((uint16_t)(code << 8));
}

static inline float float_from_float8_e4m3fn(uint8_t code)
{
    /* As a float16, whose bias is 8 more, the same exponent and fraction stand for 2^-8 times the value. */
    uint32_t magnitude = code & 0x7fU;
    uint32_t half = (code & 0x80U) << 8 | select_bits(magnitude == FLOAT8_NAN, 0x7e00, magnitude << 7);
    return float_from_float16((uint16_t)half) * 0x1p8F;
}

/* Rounds to nearest, ties to even. `too_large` is the code after that of the largest number. */
ALWAYS_INLINE uint8_t float8_from_float(float value, uint32_t fraction_bits, uint32_t bias,
                                        uint32_t too_large)
{
    uint32_t bits = float_bits(value), magnitude = bits & 0x7fffffff, dropped = 23 - fraction_bits;
    uint32_t under_half = (1U << (dropped - 1)) - 1;
    uint32_t normal = (magnitude - ((127 - bias) << 23) + under_half + (magnitude >> dropped & 1)) >> dropped;
    /* Floats near `aligner` are spaced like the subnormals, so adding it does the rounding. */
    uint32_t smallest_normal = (128 - bias) << 23, aligner = smallest_normal + (dropped << 23);
    uint32_t subnormal = float_bits(fabsf(value) + float_from_bits(aligner)) - aligner;
    uint32_t code = select_bits(magnitude < smallest_normal, subnormal, normal);
    code = select_bits(code < too_large, code, too_large);
    return (uint8_t)((bits >> 24 & 0x80) | select_bits(magnitude > 0x7f800000, FLOAT8_NAN, code));
}

static inline uint8_t float8_e4m3fn_from_float(float value)
{
    return float8_from_float(value, 3, 7, FLOAT8_NAN);
}

static inline uint8_t float8_e5m2_from_float(float value)
{
    return float8_from_float(value, 2, 15, FLOAT8_E5M2_INFINITY);
}
