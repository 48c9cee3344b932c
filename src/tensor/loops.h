/* The inner loops of arithmetic, over dense elements of one dtype. Floats narrower than float32 have none,
 * and work in float32. No output overlaps an input. */
#pragma once

#include "base/isa.h"
#include "tensor/operation.h"

enum { LOCATED_RUNS = 32 };

typedef struct {
    /* False if an integer result does not exist or fit. The mask of OP_WHERE is bool whatever the dtype, and
     * there is no OP_GREATER or OP_GREATER_EQUAL: swap the operands. */
    bool (*map)(Operation operation, DType dtype, void *out, const void *const *in, int64_t count);

    /* Folds each of `runs` consecutive runs, which are not empty, with OP_MAXIMUM, OP_MINIMUM or OP_ADD. A
     * sum is of at most a block of elements, and of 64-bit ones if they are integers. False on overflow. */
    bool (*fold)(Operation operation, DType dtype, void *out, const void *in, int64_t runs, int64_t length);

    /* The first index of the extreme, or of a NaN, in each of at most LOCATED_RUNS runs. */
    void (*locate)(Operation operation, DType dtype, int64_t *out, const void *in, int64_t runs,
                   int64_t length);
} Loops;

DECLARE_TUNED(const Loops, loops_8);
DECLARE_TUNED(const Loops, loops_16);
DECLARE_TUNED(const Loops, loops_32);
DECLARE_TUNED(const Loops, loops_64);
DECLARE_TUNED(const Loops, loops_f32);
DECLARE_TUNED(const Loops, loops_f64);

static inline DType dtype_with_loops(DType dtype)
{
    return dtype_is_narrow_float(dtype) ? DTYPE_FLOAT32 : dtype;
}

static inline const Loops *loops_for(DType dtype)
{
    if (dtype == DTYPE_FLOAT64) return CHOOSE_TUNED(loops_f64);
    if (dtype == DTYPE_FLOAT32) return CHOOSE_TUNED(loops_f32);
    switch (dtype_size(dtype)) {
    case 1: return CHOOSE_TUNED(loops_8);
    case 2: return CHOOSE_TUNED(loops_16);
    case 4: return CHOOSE_TUNED(loops_32);
    default: return CHOOSE_TUNED(loops_64);
    }
}
