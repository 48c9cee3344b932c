/* Comparing two runs of equally many elements. For tuned*.c only. */
#pragma once

#include "ops/compare/compare.h"

void TUNED(compare_runs)(DType dtype, Comparison comparison, uint8_t *out, const void *x, const void *y,
                         int64_t count);
