/* The tuned inverse refuses nothing itself. It flags a matrix that is near to singular, whose pivots grow,
 * or whose entries are not safely in range, and leaves that one to the reference. So both kernels refuse the
 * same inputs in the same words. */
#pragma once

#include "simd/real.h"

#include <float.h>
#include <math.h>

/* While the magnitudes of a matrix and of its inverse each sum to less than this, nothing has overflowed, and
 * what has underflowed is far below a rounding error. */
static const Real SAFE_MAGNITUDE = (Real)(REAL_BITS == 32 ? 0x1p56 : 0x1p480);

/* A quarter of the limit on sum(|A[i][j]| |B[j][i]|), because near the limit B has few correct digits. */
static const Real SAFE_CONDITION = (Real)(0.25 / (REAL_BITS == 32 ? FLT_EPSILON : DBL_EPSILON));

/* A weighted entry (see weights.h) starts out below the sum of its row's magnitudes. A pivot that outgrows
 * this multiple of that sum brings rounding errors as large as itself. */
ALWAYS_INLINE Real safe_growth(int64_t n)
{
    return (Real)(n + 16);
}

/* A NaN in any of the sums makes its lane unsafe. */
ALWAYS_INLINE Bits unsafe_lanes(Vec magnitudes, Vec condition)
{
    return ~((Bits)(magnitudes < SAFE_MAGNITUDE) & (Bits)(condition < SAFE_CONDITION));
}
