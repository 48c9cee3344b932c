#include "ops/compare/runs.h"

#include <string.h>

/* A loop over a fixed number of elements vectorises with no remainder; the last block overlaps instead. */
enum { BLOCK = 64 };

#define NAME uint8
#define ELEMENT uint8_t
#include "ops/compare/loops.h"

#define NAME uint16
#define ELEMENT uint16_t
#include "ops/compare/loops.h"

#define NAME uint32
#define ELEMENT uint32_t
#include "ops/compare/loops.h"

#define NAME uint64
#define ELEMENT uint64_t
#include "ops/compare/loops.h"

#define NAME int8
#define ELEMENT int8_t
#include "ops/compare/loops.h"

#define NAME int16
#define ELEMENT int16_t
#include "ops/compare/loops.h"

#define NAME int32
#define ELEMENT int32_t
#include "ops/compare/loops.h"

#define NAME int64
#define ELEMENT int64_t
#include "ops/compare/loops.h"

#define NAME float16
#define ELEMENT int16_t
#define INFINITY_BITS 0x7c00
#include "ops/compare/loops.h"

#define NAME bfloat16
#define ELEMENT int16_t
#define INFINITY_BITS 0x7f80
#include "ops/compare/loops.h"

#define NAME float32
#define ELEMENT float
#include "ops/compare/loops.h"

#define NAME float64
#define ELEMENT double
#include "ops/compare/loops.h"

/* `count` is at least BLOCK. */
typedef void Loop(Comparison comparison, uint8_t *out, const void *left, const void *right, int64_t count);

static Loop *const LOOPS[DTYPE_COUNT] = {
    [DTYPE_BOOL] = compare_uint8,      [DTYPE_UINT8] = compare_uint8,       [DTYPE_UINT16] = compare_uint16,
    [DTYPE_UINT32] = compare_uint32,   [DTYPE_UINT64] = compare_uint64,     [DTYPE_INT8] = compare_int8,
    [DTYPE_INT16] = compare_int16,     [DTYPE_INT32] = compare_int32,       [DTYPE_INT64] = compare_int64,
    [DTYPE_FLOAT16] = compare_float16, [DTYPE_BFLOAT16] = compare_bfloat16, [DTYPE_FLOAT32] = compare_float32,
    [DTYPE_FLOAT64] = compare_float64,
};

static void compare_padded(DType dtype, Comparison comparison, uint8_t *out, const void *left,
                           const void *right, int64_t count)
{
    /* What lies past `count` is compared too, and the results dropped. */
    _Alignas(CACHE_LINE) uint8_t sides[2][BLOCK * sizeof(double)], results[BLOCK];
    memcpy(sides[0], left, (size_t)(count * dtype_size(dtype)));
    memcpy(sides[1], right, (size_t)(count * dtype_size(dtype)));
    LOOPS[dtype](comparison, results, sides[0], sides[1], BLOCK);
    memcpy(out, results, (size_t)count);
}

void TUNED(compare_runs)(DType dtype, Comparison comparison, uint8_t *out, const void *x, const void *y,
                         int64_t count)
{
    bool swapped = comparison == COMPARE_GREATER_THAN || comparison == COMPARE_GREATER_EQUAL;
    if (swapped) comparison = comparison == COMPARE_GREATER_THAN ? COMPARE_LESS_THAN : COMPARE_LESS_EQUAL;
    const void *left = swapped ? y : x, *right = swapped ? x : y;
    if (count < BLOCK)
        compare_padded(dtype, comparison, out, left, right, count);
    else
        LOOPS[dtype](comparison, out, left, right, count);
}
