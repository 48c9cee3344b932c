/* Access to elements, for loops that are specialised by a constant dtype or element size. */
#pragma once

#include "tensor/dtype.h"
#include "tensor/float8.h"

/* Work that needs a buffer goes in blocks of this many elements, which stay in the first-level cache. */
enum { BLOCK = 512 };

typedef struct {
    _Alignas(CACHE_LINE) union {
        double reals[BLOCK];
        float floats[BLOCK];
        int64_t integers[BLOCK];
        uint64_t words[BLOCK];
        uint8_t bytes[BLOCK * 8];
    };
} Block;

/* A `case` that returns function(CONSTANT, ...), and so specialises it. */
#define CASE_FOR(constant, function, ...) \
    case constant:                        \
        return function(constant, __VA_ARGS__)

#define NARROW_INTEGER_CASES(...)        \
    CASE_FOR(DTYPE_BOOL, __VA_ARGS__);   \
    CASE_FOR(DTYPE_UINT8, __VA_ARGS__);  \
    CASE_FOR(DTYPE_UINT16, __VA_ARGS__); \
    CASE_FOR(DTYPE_UINT32, __VA_ARGS__); \
    CASE_FOR(DTYPE_INT8, __VA_ARGS__);   \
    CASE_FOR(DTYPE_INT16, __VA_ARGS__);  \
    CASE_FOR(DTYPE_INT32, __VA_ARGS__)

#define INTEGER_CASES(...)               \
    NARROW_INTEGER_CASES(__VA_ARGS__);   \
    CASE_FOR(DTYPE_UINT64, __VA_ARGS__); \
    CASE_FOR(DTYPE_INT64, __VA_ARGS__)

#define NARROW_FLOAT_CASES(...)                 \
    CASE_FOR(DTYPE_FLOAT8_E4M3FN, __VA_ARGS__); \
    CASE_FOR(DTYPE_FLOAT8_E5M2, __VA_ARGS__);   \
    CASE_FOR(DTYPE_FLOAT16, __VA_ARGS__);       \
    CASE_FOR(DTYPE_BFLOAT16, __VA_ARGS__)

static inline void *element_at(DType dtype, const void *data, int64_t index)
{
    return (char *)data + index * dtype_size(dtype);
}

/* dtype_size of an integer dtype, in a form that the compiler folds. */
ALWAYS_INLINE int integer_size(DType dtype)
{
    return dtype == DTYPE_BOOL ? 1 : 1 << (dtype - DTYPE_UINT8) % 4;
}

ALWAYS_INLINE bool dtype_is_signed(DType dtype)
{
    return dtype >= DTYPE_INT8 && dtype <= DTYPE_INT64;
}

ALWAYS_INLINE uint64_t integer_highest(DType dtype)
{
    return dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * integer_size(dtype) + dtype_is_signed(dtype));
}

ALWAYS_INLINE int64_t integer_lowest(DType dtype)
{
    return dtype_is_signed(dtype) ? -(int64_t)integer_highest(dtype) - 1 : 0;
}

ALWAYS_INLINE uint64_t load_bits(int size, const void *data, int64_t index)
{
    switch (size) {
    case 1: return ((const uint8_t *)data)[index];
    case 2: return ((const uint16_t *)data)[index];
    case 4: return ((const uint32_t *)data)[index];
    default: return ((const uint64_t *)data)[index];
    }
}

ALWAYS_INLINE void store_bits(int size, void *data, int64_t index, uint64_t bits)
{
    switch (size) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)bits; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)bits; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)data)[index] = bits; break;
    }
}

/* A uint64 arrives as its bits. */
ALWAYS_INLINE int64_t load_integer(DType dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case DTYPE_INT8: return ((const int8_t *)data)[index];
    case DTYPE_INT16: return ((const int16_t *)data)[index];
    case DTYPE_INT32: return ((const int32_t *)data)[index];
    default: return (int64_t)load_bits(integer_size(dtype), data, index);
    }
}

ALWAYS_INLINE float load_float(DType dtype, const void *data, int64_t index)
{
    switch (dtype) {
    case DTYPE_FLOAT8_E4M3FN: return float_from_float8_e4m3fn(((const uint8_t *)data)[index]);
    case DTYPE_FLOAT8_E5M2: return float_from_float8_e5m2(((const uint8_t *)data)[index]);
    case DTYPE_FLOAT16: return float_from_float16(((const uint16_t *)data)[index]);
    case DTYPE_BFLOAT16: return float_from_bfloat16(((const uint16_t *)data)[index]);
    case DTYPE_FLOAT32: return ((const float *)data)[index];
    case DTYPE_UINT64: return (float)((const uint64_t *)data)[index];
    default: return (float)load_integer(dtype, data, index);
    }
}

/* Rounds to a float that is narrower than float32. */
ALWAYS_INLINE void store_narrow_float(DType dtype, void *data, int64_t index, float value)
{
    switch (dtype) {
    case DTYPE_FLOAT8_E4M3FN: ((uint8_t *)data)[index] = float8_e4m3fn_from_float(value); break;
    case DTYPE_FLOAT8_E5M2: ((uint8_t *)data)[index] = float8_e5m2_from_float(value); break;
    case DTYPE_FLOAT16: ((uint16_t *)data)[index] = float16_from_float(value); break;
    default: ((uint16_t *)data)[index] = bfloat16_from_float(value); break;
    }
}

ALWAYS_INLINE double load_double(DType dtype, const void *data, int64_t index)
{
    if (dtype == DTYPE_FLOAT64) return ((const double *)data)[index];
    if (dtype == DTYPE_UINT64) return (double)((const uint64_t *)data)[index];
    return dtype_is_float(dtype) ? load_float(dtype, data, index) : (double)load_integer(dtype, data, index);
}
