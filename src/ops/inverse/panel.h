/* Elimination within a panel of rows, with vectors along the rows. Row k takes its pivot from any column not
 * yet used, and nothing is moved: a used column goes on to hold a column of the inverse.
 *
 * Going down, the panel is factored as L U, and its rows become L^-1 [A I], less the unit triangle U, which
 * is kept apart. Going up then solves with U. Rows below are updated by substitution with the rows as they
 * were in between. Using the finished rows would be simpler, but loses a digit on ill-conditioned matrices.
 */
#pragma once

#include "simd/gemm_block.h"

#include <math.h>

enum {
    BASE_ROWS = TILE_ROWS,       /* are eliminated a pivot at a time */
    PANEL_ROWS = 16 * BASE_ROWS, /* at most */
    UPDATE_ROWS = 8 * TILE_ROWS, /* are updated at a time */
    CACHED_ELEMENTS = (24 << 10) / (int)sizeof(Real),
};

typedef struct {
    int64_t n, width, stride; /* width is n rounded up to whole vectors */
    Real *rows;               /* padded with zeros, to the width and by BASE_ROWS rows */
    Real *weights;            /* of the columns; zero once used */
    Real *limits;             /* on each row's weighted pivot */
    int32_t *pivots;          /* the column of each row's pivot */
} Elimination;

/* Both ends are multiples of BASE_ROWS, or n. */
typedef struct {
    int64_t begin, end;
} Rows;

/* Rows that have their pivots. U[i][k] is at upper[k * PANEL_ROWS + i], counting from the first of them. */
typedef struct {
    Rows rows;
    const Real *data;
    Real *upper; /* NULL once the rows are finished */
} Panel;

/* A pivot's score with its column in the low bits, so that one maximum finds both. */
ALWAYS_INLINE Vec pivot_keys(Vec entries, Vec weights, Bits columns, RealBits column_bits)
{
    return (Vec)(((Bits)(vec_abs(entries) * weights) & ~column_bits) | columns);
}

/* Scales `row` by its pivot and subtracts it from the rows `below`. Returns the keys of the next row. */
ALWAYS_INLINE Vec eliminate_column(const Elimination *e, Real *row, int below, RealBits pivot,
                                   RealBits column_bits)
{
    const int64_t width = e->width, stride = e->stride;
    Vec reciprocal = vec_splat(1 / row[pivot]), factors[BASE_ROWS], keys = {0};
    UNROLLED
    for (int i = 1; i <= below; i++) factors[i] = vec_splat(row[i * stride + pivot]);
    Real *weights = e->weights;
    Bits columns = lane_numbers();
    for (int64_t j = 0; j < width; j += LANES, columns += LANES) {
        Bits kept = (Bits)(columns != pivot);
        Vec scaled = vec_select(kept, vec_load(row + j) * reciprocal, reciprocal);
        Vec weight = (Vec)((Bits)vec_load(weights + j) & kept);
        UNROLLED
        for (int i = 1; i <= below; i++) {
            Vec updated = vec_fma(-scaled, factors[i], (Vec)((Bits)vec_load(row + i * stride + j) & kept));
            if (i == 1) keys = vec_max(pivot_keys(updated, weight, columns, column_bits), keys);
            vec_store(row + i * stride + j, updated);
        }
        vec_store(row + j, scaled);
        vec_store(weights + j, weight);
    }
    return keys;
}

ALWAYS_INLINE Real take(Real *entry)
{
    Real value = *entry;
    *entry = 0;
    return value;
}

/* False if a row has no usable pivot. */
static bool factor_base(const Elimination *e, Rows base, Real *upper)
{
    const int64_t stride = e->stride, count = base.end - base.begin;
    RealBits column_bits = (RealBits)(UINT64_MAX >> __builtin_clzll(e->width));
    Real *rows = e->rows + base.begin * stride;
    int32_t *pivots = e->pivots + base.begin;
    Vec keys = {0};
    for (int64_t j = 0; j < e->width; j += LANES) {
        Bits columns = lane_numbers() + (RealBits)j;
        keys = vec_max(pivot_keys(vec_load(rows + j), vec_load(e->weights + j), columns, column_bits), keys);
    }
    UNROLLED
    for (int k = 0; k < BASE_ROWS; k++) {
        if (k < count) {
            Vec best = vec_largest(keys);
            if (!isnormal(best[0]) || best[0] > e->limits[base.begin + k]) return false;
            pivots[k] = (int32_t)(((Bits)best)[0] & column_bits);
            keys = eliminate_column(e, rows + k * stride, BASE_ROWS - 1 - k, pivots[k], column_bits);
        }
        UNROLLED
        for (int i = 0; i < k; i++)
            upper[k * PANEL_ROWS + i] = k < count ? take(rows + i * stride + pivots[k]) : 0;
    }
    return true;
}

/* Moves the entries of `target` in the pivot columns of `done` to `factors`, whose columns are `step` apart.
 */
static void take_factors(const Elimination *e, Rows done, Rows target, Real *factors, int64_t step)
{
    const int64_t stride = e->stride, depth = done.end - done.begin;
    const int32_t *pivots = e->pivots + done.begin;
    for (int64_t first = target.begin; first < target.end; first += BASE_ROWS, factors += BASE_ROWS) {
        Real *rows = e->rows + first * stride;
        for (int64_t k = 0; k < depth; k++) {
            Real *column = rows + pivots[k];
            UNROLLED
            for (int i = 0; i < BASE_ROWS; i++) factors[k * step + i] = take(column + i * stride);
        }
    }
}

/* Row i of x loses triangle[i * down + k * across] times row k, for each k < i < BASE_ROWS in turn. */
ALWAYS_INLINE void substitute(Real *x, int64_t x_row, int64_t width, const Real *triangle, int64_t down,
                              int64_t across)
{
    for (int64_t j = 0; j < width; j += LANES) {
        Vec solved[BASE_ROWS];
        UNROLLED
        for (int i = 0; i < BASE_ROWS; i++) {
            solved[i] = vec_load(x + i * x_row + j);
            UNROLLED
            for (int k = 0; k < i; k++)
                solved[i] = vec_fma(-solved[k], vec_splat(triangle[i * down + k * across]), solved[i]);
            if (i > 0) vec_store(x + i * x_row + j, solved[i]);
        }
    }
}

/* C -= A B, summed from the last term to the first. The first pivots of an ill-conditioned matrix give by far
 * the largest terms, and a sum that began with them would round at their size all the way. */
ALWAYS_INLINE void subtract_product(Block block)
{
    block.a += (block.k - 1) * block.a_column;
    block.b += (block.k - 1) * block.b_row;
    block.a_column = -block.a_column;
    block.b_row = -block.b_row;
    block.b_strip = STRIP;
    block.alpha = -1;
    block.accumulate = true;
    multiply_block(&block);
}

/* factors = factors U^-1 */
static void divide_by_upper(Real *factors, int64_t width, const Real *upper, int64_t depth)
{
    Block block = {.m = BASE_ROWS,
                   .n = width,
                   .b = factors,
                   .a_row = PANEL_ROWS,
                   .a_column = 1,
                   .b_row = UPDATE_ROWS,
                   .c_row = UPDATE_ROWS};
    for (block.k = 0; block.k < depth; block.k += BASE_ROWS) {
        block.a = upper + block.k * PANEL_ROWS;
        block.c = factors + block.k * UPDATE_ROWS;
        if (block.k > 0) subtract_product(block);
        substitute(block.c, UPDATE_ROWS, width, block.a + block.k, PANEL_ROWS, 1);
    }
}

/* target -= factors source, in strips if the source is too large for the cache. */
static void subtract_rows(const Elimination *e, Rows target, const Real *factors, int64_t step,
                          const Real *source, int64_t depth)
{
    Block block = {.m = target.end - target.begin,
                   .k = depth,
                   .a = factors,
                   .a_row = 1,
                   .a_column = step,
                   .b_row = e->stride,
                   .c_row = e->stride};
    int64_t columns = depth * e->width <= CACHED_ELEMENTS ? e->width : STRIP;
    for (int64_t j = 0; j < e->width; j += columns) {
        block.n = min_i64(columns, e->width - j);
        block.b = source + j;
        block.c = e->rows + target.begin * e->stride + j;
        subtract_product(block);
    }
}

/* Eliminates the panel's pivot columns from the `target` rows. */
__attribute__((noinline)) static void update_rows(const Elimination *e, const Panel *panel, Rows target)
{
    _Alignas(CACHE_LINE) Real factors[UPDATE_ROWS * PANEL_ROWS];
    int64_t depth = panel->rows.end - panel->rows.begin;
    for (int64_t first = target.begin; first < target.end; first += UPDATE_ROWS) {
        Rows part = {first, min_i64(first + UPDATE_ROWS, target.end)};
        int64_t width = round_up(part.end - first, LANES);
        for (int64_t k = 0; k < depth; k++) vec_store(factors + k * UPDATE_ROWS + width - LANES, (Vec){0});
        take_factors(e, panel->rows, part, factors, UPDATE_ROWS);
        if (panel->upper) divide_by_upper(factors, width, panel->upper, depth);
        subtract_rows(e, part, factors, UPDATE_ROWS, panel->data, depth);
    }
}

static int64_t middle_of(Rows rows)
{
    return rows.begin + round_up((rows.end - rows.begin) / 2, BASE_ROWS);
}

/* The way down, by halves, so that nearly all the work is matrix products. False if a row has no usable
 * pivot. */
static bool factor_rows(const Elimination *e, Rows rows, Real *upper)
{
    if (rows.end - rows.begin <= BASE_ROWS) return factor_base(e, rows, upper);
    Rows top = {rows.begin, middle_of(rows)}, bottom = {top.end, rows.end};
    int64_t height = top.end - top.begin;
    if (!factor_rows(e, top, upper)) return false;
    update_rows(e, &(Panel){top, e->rows + top.begin * e->stride, upper}, bottom);
    if (!factor_rows(e, bottom, upper + height * PANEL_ROWS + height)) return false;
    take_factors(e, bottom, top, upper + height * PANEL_ROWS, PANEL_ROWS);
    return true;
}

/* The way up. */
static void finish_rows(const Elimination *e, Rows rows, const Real *upper)
{
    const int64_t last = BASE_ROWS - 1;
    if (rows.end - rows.begin <= BASE_ROWS) {
        substitute(e->rows + (rows.begin + last) * e->stride, -e->stride, e->width,
                   upper + last * PANEL_ROWS + last, -1, -PANEL_ROWS);
        return;
    }
    Rows top = {rows.begin, middle_of(rows)}, bottom = {top.end, rows.end};
    int64_t height = top.end - top.begin;
    finish_rows(e, bottom, upper + height * PANEL_ROWS + height);
    subtract_rows(e, top, upper + height * PANEL_ROWS, PANEL_ROWS, e->rows + bottom.begin * e->stride,
                  bottom.end - bottom.begin);
    finish_rows(e, top, upper);
}
