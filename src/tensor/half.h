/* float16 and bfloat16 as bits. No function branches, so loops over them vectorise. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t select_bits(int condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = -(uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

static inline float float_from_bfloat16(uint16_t half)
{
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t bfloat16_from_float(float value)
{
    uint32_t bits = float_bits(value);
    uint32_t nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)select_bits((bits & 0x7fffffff) > 0x7f800000, bits >> 16 | 0x40, nearest_even);
}

static inline float float_from_float16(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU, sign = (half & 0x8000U) << 16;
    uint32_t normal = (magnitude << 13) + select_bits(magnitude >= 0x7c00, 224U << 23, 112U << 23);
    uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return float_from_bits(sign | select_bits(magnitude < 0x400, subnormal, normal));
}

static inline uint16_t float16_from_float(float value)
{
    uint32_t bits = float_bits(value), magnitude = bits & 0x7fffffff;
    uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Floats near a half are spaced like float16's subnormals, so this addition does the rounding. */
    uint32_t subnormal = float_bits(fabsf(value) + 0.5F) - float_bits(0.5F);
    uint32_t finite = select_bits(magnitude < float_bits(0x1p-14F), subnormal, normal);
    uint32_t beyond = select_bits(magnitude > 0x7f800000, 0x7e00, 0x7c00);
    return (uint16_t)((bits >> 16 & 0x8000) | select_bits(magnitude >= float_bits(0x1p16F), beyond, finite));
}

/* Narrows with rounding to odd, after which rounding to a narrower float is as good as rounding once. */
static inline float float_rounded_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t toward_zero = float_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return float_from_bits(toward_zero | ((double)nearest != value));
}
