/* Pivots are chosen along a row, by magnitude times the column's weight, 1 / sum_i(|A[i][j]| / sum_k
 * |A[i][k]|). That makes the choice, and so the accuracy, nearly independent of how rows and columns are
 * scaled. */
#pragma once

#include "simd/real.h"

/* Within an eighth of 1 / x, by negating the exponent: enough for a weight. It is finite for 0. */
ALWAYS_INLINE Vec rough_reciprocal(Vec x)
{
    return (Vec)(((Bits)vec_splat(1) - (Bits)vec_abs(x)) + (Bits)vec_splat(1));
}
