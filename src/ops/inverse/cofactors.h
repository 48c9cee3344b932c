/* The inverse as cofactors over the determinant, for a group of the smallest matrices. It needs no pivots.
 *
 * Cofactors and determinant err by a few roundings times the cancellation, which is the permanent of |A| over
 * |det A|. From order 3 on, that can be far more than elimination loses. One step of Newton's iteration
 * squares the error, so it leaves only its own roundings if the cancellation is below the root of the
 * precision. Other matrices are left to elimination. Scaling rows or columns does not change the
 * cancellation. */
#pragma once

#include "simd/real.h"

enum { LARGEST_BY_COFACTORS = 4 };

static const Real MOST_CANCELLATION = (Real)(REAL_BITS == 32 ? 0x1p10 : 0x1p24);

/* Within these, no product overflows, and an underflow is far below a rounding error. */
static const Real LARGEST_ENTRY = (Real)(REAL_BITS == 32 ? 0x1p16 : 0x1p128);
static const Real SMALLEST_DETERMINANT = (Real)(REAL_BITS == 32 ? 0x1p-48 : 0x1p-384);

/* The determinant of two rows in columns i and j. */
ALWAYS_INLINE Vec minor_of(const Vec *top, const Vec *bottom, int i, int j)
{
    return vec_fma(top[i], bottom[j], -(top[j] * bottom[i]));
}

ALWAYS_INLINE Vec permanent_of(const Vec *top, const Vec *bottom, int i, int j)
{
    return vec_fma(top[i], bottom[j], top[j] * bottom[i]);
}

/* Of order 4, each cofactor is expanded along the other row of its half, over the minors of the other half.
 */
ALWAYS_INLINE Vec cofactor(const Vec *a, int row, int column, int n)
{
    if (n == 1) return vec_splat(1);
    if (n == 2) return row == column ? a[3 - 2 * row - column] : -a[3 - 2 * row - column];
    if (n == 3)
        return minor_of(a + (row + 1) % 3 * 3, a + (row + 2) % 3 * 3, (column + 1) % 3, (column + 2) % 3);
    const Vec *other = a + (row ^ 1) * 4, *top = a + (row < 2 ? 8 : 0), *bottom = top + 4;
    int i = column < 1, j = 1 + (column < 2), k = 2 + (column < 3);
    Vec sum = other[i] * minor_of(top, bottom, j, k);
    sum = vec_fma(-other[j], minor_of(top, bottom, i, k), sum);
    sum = vec_fma(other[k], minor_of(top, bottom, i, j), sum);
    return (row + column) % 2 ? -sum : sum;
}

ALWAYS_INLINE Vec permanent(const Vec *a, int n)
{
    if (n <= 2) return n == 1 ? a[0] : permanent_of(a, a + 2, 0, 1);
    Vec sum = {0};
    UNROLLED
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        if (n == 3) {
            sum = vec_fma(a[i], permanent_of(a + 3, a + 6, j, k), sum);
        } else {
            sum = vec_fma(permanent_of(a, a + 4, i, 3), permanent_of(a + 8, a + 12, j, k), sum);
            sum = vec_fma(permanent_of(a, a + 4, j, k), permanent_of(a + 8, a + 12, i, 3), sum);
        }
    }
    return sum;
}

/* refined = B + B (I - A B) */
ALWAYS_INLINE void refine(const Vec *a, const Vec *b, Vec *refined, int n)
{
    UNROLLED
    for (int j = 0; j < n; j++) {
        Vec residual[LARGEST_BY_COFACTORS];
        UNROLLED
        for (int i = 0; i < n; i++) {
            residual[i] = vec_splat(i == j);
            UNROLLED
            for (int k = 0; k < n; k++) residual[i] = vec_fma(-a[i * n + k], b[k * n + j], residual[i]);
        }
        UNROLLED
        for (int i = 0; i < n; i++) {
            Vec correction = b[i * n] * residual[0];
            UNROLLED
            for (int k = 1; k < n; k++) correction = vec_fma(b[i * n + k], residual[k], correction);
            refined[i * n + j] = b[i * n + j] + correction;
        }
    }
}

/* A NaN or an infinity reaches the permanent. */
ALWAYS_INLINE Bits unsuited_lanes(const Vec *a, Vec determinant, int n)
{
    Vec sizes[LARGEST_BY_COFACTORS * LARGEST_BY_COFACTORS], largest = vec_abs(a[0]),
                                                            size = vec_abs(determinant);
    UNROLLED
    for (int at = 0; at < n * n; at++) {
        sizes[at] = vec_abs(a[at]);
        if (at > 0) largest = vec_max(largest, sizes[at]);
    }
    return ~((Bits)(largest < LARGEST_ENTRY) & (Bits)(size > SMALLEST_DETERMINANT) &
             (Bits)(permanent(sizes, n) < size * MOST_CANCELLATION));
}

/* Returns the lanes that are left to elimination. */
ALWAYS_INLINE Bits invert_by_cofactors(const Vec *a, Vec *inverse, int n)
{
    Vec estimate[LARGEST_BY_COFACTORS * LARGEST_BY_COFACTORS], *b = n > 2 ? estimate : inverse;
    Vec determinant = a[0] * cofactor(a, 0, 0, n);
    UNROLLED
    for (int j = 1; j < n; j++) determinant = vec_fma(a[j], cofactor(a, 0, j, n), determinant);
    Bits left = unsuited_lanes(a, determinant, n);
    /* Adding zero turns -0 into 0, as elimination would give. */
    UNROLLED
    for (int at = 0; at < n * n; at++)
        b[at] = vec_fma(cofactor(a, at % n, at / n, n), 1 / determinant, (Vec){0});
    if (n > 2) refine(a, estimate, inverse, n);
    return left;
}
