#include "ops/compare/runs.h"

#include "simd/vector.h"

typedef struct {
    const void *data;
    int64_t moves; /* all ones for a run; 0 for one block that serves throughout */
} Side;

typedef struct {
    _Alignas(CACHE_LINE) uint8_t bytes[BLOCK * sizeof(double)];
} Block;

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

#define NAME float8_e4m3fn
#define ELEMENT int8_t
#define HIGHEST_BITS 0x7e
#include "ops/compare/loops.h"

#define NAME float8_e5m2
#define ELEMENT int8_t
#define HIGHEST_BITS 0x7c
#include "ops/compare/loops.h"

#define NAME float16
#define ELEMENT int16_t
#define HIGHEST_BITS 0x7c00
#include "ops/compare/loops.h"

#define NAME bfloat16
#define ELEMENT int16_t
#define HIGHEST_BITS 0x7f80
#include "ops/compare/loops.h"

#define NAME float32
#define ELEMENT float
#include "ops/compare/loops.h"

#define NAME float64
#define ELEMENT double
#include "ops/compare/loops.h"

/* `count` is at least BLOCK. */
typedef void Loop(Side left, Side right, uint8_t *out, int64_t count, Comparison comparison);

static Loop *const LOOPS[DTYPE_COUNT] = {
    [DTYPE_BOOL] = compare_uint8,
    [DTYPE_UINT8] = compare_uint8,
    [DTYPE_UINT16] = compare_uint16,
    [DTYPE_UINT32] = compare_uint32,
    [DTYPE_UINT64] = compare_uint64,
    [DTYPE_INT8] = compare_int8,
    [DTYPE_INT16] = compare_int16,
    [DTYPE_INT32] = compare_int32,
    [DTYPE_INT64] = compare_int64,
    [DTYPE_FLOAT8_E4M3FN] = compare_float8_e4m3fn,
    [DTYPE_FLOAT8_E5M2] = compare_float8_e5m2,
    [DTYPE_FLOAT16] = compare_float16,
    [DTYPE_BFLOAT16] = compare_bfloat16,
    [DTYPE_FLOAT32] = compare_float32,
    [DTYPE_FLOAT64] = compare_float64,
};

ALWAYS_INLINE void run_loop(Test test, uint8_t *out, Side x, Side y, int64_t count)
{
    Loop *loop = LOOPS[test.dtype];
    switch (test.comparison) {
    case COMPARE_GREATER_THAN: loop(y, x, out, count, COMPARE_LESS_THAN); break;
    case COMPARE_GREATER_EQUAL: loop(y, x, out, count, COMPARE_LESS_EQUAL); break;
    default: loop(x, y, out, count, test.comparison); break;
    }
}

/* Less than a block of X, with a whole one of Y. What lies past `count` is compared too, and dropped. */
static void compare_short(Test test, uint8_t *out, const void *x, const Block *y, int64_t count)
{
    Block padded, results;
    memcpy(&padded, x, (size_t)(count * dtype_size(test.dtype)));
    run_loop(test, results.bytes, (Side){&padded, 0}, (Side){y, 0}, BLOCK);
    memcpy(out, &results, (size_t)count);
}

void TUNED(compare_runs)(Test test, uint8_t *out, const void *x, const void *y, int64_t count)
{
    if (count >= BLOCK) {
        run_loop(test, out, (Side){x, -1}, (Side){y, -1}, count);
        return;
    }
    Block padded;
    memcpy(&padded, y, (size_t)(count * dtype_size(test.dtype)));
    compare_short(test, out, x, &padded, count);
}

ALWAYS_INLINE uint64_t repeated_in_word(const void *value, int size)
{
    uint64_t word = 0;
    memcpy(&word, value, (size_t)size);
    return word * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size)));
}

ALWAYS_INLINE void fill_block(Block *block, const void *value, int size)
{
    uint64_t word = size == 1   ? repeated_in_word(value, 1)
                    : size == 2 ? repeated_in_word(value, 2)
                    : size == 4 ? repeated_in_word(value, 4)
                                : repeated_in_word(value, 8);
    for (int at = 0; at < BLOCK * size; at += VECTOR_BYTES)
        store_vector(block->bytes + at, (VecU8)(word + (VecU64){0}));
}

void TUNED(compare_with_values)(Test test, uint8_t *out, const void *x, const void *values, int64_t runs,
                                int64_t count)
{
    int size = dtype_size(test.dtype);
    for (int64_t i = 0; i < runs; i++) {
        const char *run = (const char *)x + i * count * size;
        Block block;
        fill_block(&block, (const char *)values + i * size, size);
        if (count >= BLOCK)
            run_loop(test, out + i * count, (Side){run, -1}, (Side){&block, 0}, count);
        else
            compare_short(test, out + i * count, run, &block, count);
    }
}
