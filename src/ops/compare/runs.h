/* Comparing runs of consecutive elements. For tuned*.c only. */
#pragma once

#include "ops/compare/compare.h"

/* A loop over a fixed number of elements vectorises with no remainder; the last block overlaps instead.
 * Shorter runs work too, but slowly. */
enum { BLOCK = 64 };

typedef struct {
    DType dtype;
    Comparison comparison;
} Test;

void TUNED(compare_runs)(Test test, uint8_t *out, const void *x, const void *y, int64_t count);

/* Compares each of some neighbouring runs of `count` elements with a value of its own. */
void TUNED(compare_with_values)(Test test, uint8_t *out, const void *x, const void *values, int64_t runs,
                                int64_t count);
