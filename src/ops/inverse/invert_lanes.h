/* Gauss-Jordan elimination on a group of small matrices. Each lane has its own pivots, so columns are
 * exchanged by masks. The order n is a constant, which keeps a column in registers. */
#pragma once

#include "ops/inverse/cofactors.h"
#include "ops/inverse/fallback.h"
#include "ops/inverse/lanes.h"
#include "ops/inverse/weights.h"

/* With fewer lanes, vectors along the rows take the lead at a lower order. */
enum {
    LARGEST_IN_LANES = LANES >= 16  ? 24
                       : LANES >= 8 ? 20
                       : LANES >= 4 ? 12
                                    : 8,
    LARGEST_IN_REGISTERS = 4
};

/* What guides and checks the choice of pivots. */
typedef struct {
    Vec weights[LARGEST_IN_LANES];    /* of the columns */
    Vec row_scales[LARGEST_IN_LANES]; /* the reciprocal of each row's sum of magnitudes */
    Vec growth;                       /* the largest weighted pivot so far, on its row's scale */
} Pivoting;

/* Copies the group to `copy`, and returns the sum of its magnitudes. */
ALWAYS_INLINE Vec weigh_group(const Vec *a, Vec *copy, Pivoting *pivoting, int n)
{
    Vec total = {0}, sums[LARGEST_IN_LANES];
    UNROLLED
    for (int j = 0; j < n; j++) sums[j] = (Vec){0};
    for (int i = 0; i < n; i++) {
        Vec row_sum = vec_abs(a[i * n]);
        UNROLLED
        for (int j = 1; j < n; j++) row_sum += vec_abs(a[i * n + j]);
        total += row_sum;
        Vec scale = pivoting->row_scales[i] = rough_reciprocal(row_sum);
        UNROLLED
        for (int j = 0; j < n; j++) {
            sums[j] = vec_fma(vec_abs(a[i * n + j]), scale, sums[j]);
            copy[i * n + j] = a[i * n + j];
        }
    }
    UNROLLED
    for (int j = 0; j < n; j++) pivoting->weights[j] = rough_reciprocal(sums[j]);
    pivoting->growth = (Vec){0};
    return total;
}

/* Returns the pivots of row k. Sets chosen[j], for j > k, in the lanes whose pivot is in column j, and
 * chosen[k] in all of those. */
ALWAYS_INLINE Vec choose_pivots(const Vec *row, Pivoting *pivoting, Bits *chosen, int k, int n)
{
    Vec *weights = pivoting->weights, pivot = row[k], best = vec_abs(pivot) * weights[k];
    for (int j = k + 1; j < n; j++) {
        Vec score = vec_abs(row[j]) * weights[j];
        chosen[j] = (Bits)(score > best);
        pivot = vec_select(chosen[j], row[j], pivot);
        best = vec_max(score, best);
    }
    pivoting->growth = vec_max(best * pivoting->row_scales[k], pivoting->growth);
    Bits later = {0};
    for (int j = n - 1; j > k; j--) {
        chosen[j] &= ~later;
        later |= chosen[j];
        weights[j] = vec_select(chosen[j], weights[k], weights[j]);
    }
    chosen[k] = later;
    return pivot;
}

/* Diagonally dominant matrices need no exchanges, which are half the work. In registers a branch would cost
 * more. */
ALWAYS_INLINE bool needs_exchange(const Bits *chosen, int k, int n)
{
    return n <= LARGEST_IN_REGISTERS || any_lane(chosen[k]);
}

ALWAYS_INLINE void update_column(Vec *a, const Vec *pivot_column, Vec reciprocal, int k, int j, int n)
{
    Vec factor = a[k * n + j] * reciprocal;
    UNROLLED
    for (int i = 0; i < n; i++) a[i * n + j] = vec_fma(-factor, pivot_column[i], a[i * n + j]);
    a[k * n + j] = factor;
}

/* Moves the pivot column to k, and eliminates with it. */
ALWAYS_INLINE void eliminate_in_lanes(Vec *a, Pivoting *pivoting, Bits *chosen, int k, int n)
{
    Vec *row = a + k * n, reciprocal = 1 / choose_pivots(row, pivoting, chosen, k, n);
    Vec column[LARGEST_IN_LANES];
    UNROLLED
    for (int i = 0; i < n; i++) column[i] = a[i * n + k];
    int exchanged_end = needs_exchange(chosen, k, n) ? n : k + 1;
    for (int j = k + 1; j < exchanged_end; j++) {
        Bits mask = chosen[j];
        UNROLLED
        for (int i = 0; i < n; i++) column[i] = vec_select(mask, a[i * n + j], column[i]);
    }
    for (int j = k + 1; j < exchanged_end; j++) {
        Bits mask = chosen[j];
        Vec factor = vec_select(mask, row[k], row[j]) * reciprocal;
        UNROLLED
        for (int i = 0; i < n; i++)
            a[i * n + j] = vec_fma(-factor, column[i], vec_select(mask, a[i * n + k], a[i * n + j]));
        row[j] = factor;
    }
    /* The remaining columns: from there to the end, and round to k. */
    for (int j = exchanged_end; j < n + k; j++) update_column(a, column, reciprocal, k, j < n ? j : j - n, n);
    UNROLLED
    for (int i = 0; i < n; i++) a[i * n + k] = vec_fma(-reciprocal, column[i], (Vec){0});
    row[k] = reciprocal;
}

/* An exchange of a matrix's columns is undone on its inverse's rows. */
ALWAYS_INLINE void exchange_rows(Vec *a, const Bits *chosen, int k, int n)
{
    if (!needs_exchange(chosen, k, n)) return;
    Vec row[LARGEST_IN_LANES];
    UNROLLED
    for (int j = 0; j < n; j++) row[j] = a[k * n + j];
    for (int i = k + 1; i < n; i++) {
        Bits mask = chosen[i];
        UNROLLED
        for (int j = 0; j < n; j++) {
            Vec other = a[i * n + j];
            a[i * n + j] = vec_select(mask, row[j], other);
            row[j] = vec_select(mask, other, row[j]);
        }
    }
    UNROLLED
    for (int j = 0; j < n; j++) a[k * n + j] = row[j];
}

ALWAYS_INLINE Bits judge_group(const Vec *a, const Vec *inverse, Vec magnitudes, int n)
{
    Vec condition = {0};
    for (int i = 0; i < n; i++) {
        Vec row_magnitudes = {0}, row_condition = {0};
        UNROLLED
        for (int j = 0; j < n; j++) {
            Vec entry = vec_abs(inverse[i * n + j]);
            row_magnitudes += entry;
            row_condition = vec_fma(entry, vec_abs(a[j * n + i]), row_condition);
        }
        magnitudes += row_magnitudes;
        condition += row_condition;
    }
    return unsafe_lanes(magnitudes, condition);
}

/* Returns the lanes that need the fallback. */
ALWAYS_INLINE Bits invert_by_elimination(const Vec *a, Vec *b, int n)
{
    Pivoting pivoting;
    Bits chosen[LARGEST_IN_LANES][LARGEST_IN_LANES];
    Vec magnitudes = weigh_group(a, b, &pivoting, n);
    if (n <= LARGEST_IN_REGISTERS) {
        UNROLLED
        for (int k = 0; k < n; k++) eliminate_in_lanes(b, &pivoting, chosen[k], k, n);
        UNROLLED
        for (int k = n - 2; k >= 0; k--) exchange_rows(b, chosen[k], k, n);
    } else {
        ROLLED
        for (int k = 0; k < n; k++) eliminate_in_lanes(b, &pivoting, chosen[k], k, n);
        ROLLED
        for (int k = n - 2; k >= 0; k--) exchange_rows(b, chosen[k], k, n);
    }
    Bits unsafe = judge_group(a, b, magnitudes, n) | (Bits)(pivoting.growth > safe_growth(n));
    b[0] = vec_select(unsafe, vec_splat(NAN), b[0]);
    return unsafe;
}

ALWAYS_INLINE Bits lanes_in_use(int64_t count, int n)
{
    return (Bits)(matrix_numbers(n * n) < (RealBits)count);
}

/* Inverts `count` matrices, at most LANES; of the smallest orders, only those that are `wanted`, so that no
 * result depends on its neighbours. False if any needs the fallback. */
SPECIALISED bool eliminate_group(const Real *input, Real *output, int64_t count, Bits wanted, int n)
{
    if (n > LARGEST_IN_LANES) return false; /* never called so, and therefore not compiled */
    enum { MOST = LARGEST_IN_LANES * LARGEST_IN_LANES };
    Vec a[MOST], b[MOST];
    load_group(a, input, n * n, count);
    Bits unsafe = invert_by_elimination(a, b, n) & wanted & lanes_in_use(count, n);
    if (n <= LARGEST_BY_COFACTORS) {
        load_group(a, output, n * n, count);
        UNROLLED
        for (int i = 0; i < n * n; i++) b[i] = vec_select(wanted, b[i], a[i]);
    }
    store_group(b, output, n * n, count);
    return !any_lane(unsafe);
}

__attribute__((noinline)) static bool eliminate_any_group(const Real *input, Real *output, int64_t count,
                                                          Bits wanted, int64_t n)
{
    switch (n) {
    case 1: return eliminate_group(input, output, count, wanted, 1);
    case 2: return eliminate_group(input, output, count, wanted, 2);
    case 3: return eliminate_group(input, output, count, wanted, 3);
    case 4: return eliminate_group(input, output, count, wanted, 4);
    case 5: return eliminate_group(input, output, count, wanted, 5);
    case 6: return eliminate_group(input, output, count, wanted, 6);
    case 7: return eliminate_group(input, output, count, wanted, 7);
    case 8: return eliminate_group(input, output, count, wanted, 8);
    case 9: return eliminate_group(input, output, count, wanted, 9);
    case 10: return eliminate_group(input, output, count, wanted, 10);
    case 11: return eliminate_group(input, output, count, wanted, 11);
    case 12: return eliminate_group(input, output, count, wanted, 12);
    case 13: return eliminate_group(input, output, count, wanted, 13);
    case 14: return eliminate_group(input, output, count, wanted, 14);
    case 15: return eliminate_group(input, output, count, wanted, 15);
    case 16: return eliminate_group(input, output, count, wanted, 16);
    case 17: return eliminate_group(input, output, count, wanted, 17);
    case 18: return eliminate_group(input, output, count, wanted, 18);
    case 19: return eliminate_group(input, output, count, wanted, 19);
    case 20: return eliminate_group(input, output, count, wanted, 20);
    case 21: return eliminate_group(input, output, count, wanted, 21);
    case 22: return eliminate_group(input, output, count, wanted, 22);
    case 23: return eliminate_group(input, output, count, wanted, 23);
    default: return eliminate_group(input, output, count, wanted, 24);
    }
}

ALWAYS_INLINE bool invert_small_group(const Real *input, Real *output, int64_t count, int n)
{
    enum { MOST = LARGEST_BY_COFACTORS * LARGEST_BY_COFACTORS };
    Vec a[MOST], b[MOST];
    load_group(a, input, n * n, count);
    Bits left = invert_by_cofactors(a, b, n);
    if (count < LANES) left &= lanes_in_use(count, n);
    store_group(b, output, n * n, count);
    return __builtin_expect(!any_lane(left), 1) || eliminate_any_group(input, output, count, left, n);
}

SPECIALISED bool invert_small_groups(const Real *input, Real *output, int64_t count, int n)
{
    bool all_safe = true;
    for (; count >= LANES; count -= LANES, input += LANES * n * n, output += LANES * n * n)
        all_safe &= invert_small_group(input, output, LANES, n);
    return (count == 0 || invert_small_group(input, output, count, n)) && all_safe;
}

/* False if any matrix needs the fallback. */
static bool invert_in_lanes(const Real *input, Real *output, int64_t count, int64_t n)
{
    switch (n) {
    case 1: return invert_small_groups(input, output, count, 1);
    case 2: return invert_small_groups(input, output, count, 2);
    case 3: return invert_small_groups(input, output, count, 3);
    case 4: return invert_small_groups(input, output, count, 4);
    default: break;
    }
    bool all_safe = true;
    for (int64_t i = 0; i < count; i += LANES)
        all_safe &= eliminate_any_group(input + i * n * n, output + i * n * n, min_i64(count - i, LANES),
                                        ~(Bits){0}, n);
    return all_safe;
}
