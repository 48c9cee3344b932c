/* Inverting one matrix at a time: a padded copy is eliminated, then put in order and judged. */
#pragma once

#include "base/blocks.h"
#include "ops/inverse/eliminate.h"
#include "ops/inverse/fallback.h"
#include "ops/inverse/weights.h"
#include "simd/transpose.h"

/* The passes before and after elimination work on bands of rows, each with its own sums, so that the totals
 * do not depend on the threads. */
enum { BAND_ROWS = 128 };

typedef struct {
    Real magnitudes, condition;
} Sums;

typedef struct {
    Elimination e; /* its weights have a row for each band */
    const Real *input;
    Real *output;
    int64_t bands;
    int32_t *row_of_pivot;
    Vec *columns; /* `width` vectors for each band */
    Sums *sums;
    Real *panels;
} Inversion;

/* Returns the sum of the row's magnitudes, spread over the lanes. */
ALWAYS_INLINE Vec copy_row(Real *to, const Real *from, int64_t n)
{
    Vec sums = {0};
    for (int64_t j = 0; j < n; j += LANES) {
        Vec entries = j + LANES <= n ? vec_load(from + j) : vec_load_first(from + j, n - j);
        vec_store(to + j, entries);
        sums += vec_abs(entries);
    }
    return sums;
}

static void read_band(const Inversion *job, int64_t band)
{
    const Elimination e = job->e;
    Real *column_sums = e.weights + band * e.width, magnitudes = 0;
    for (int64_t j = 0; j < e.width; j += LANES) vec_store(column_sums + j, (Vec){0});
    for (int64_t i = band * BAND_ROWS; i < min_i64((band + 1) * BAND_ROWS, e.n); i++) {
        Real *row = e.rows + i * e.stride;
        Real row_sum = vec_sum(copy_row(row, job->input + i * e.n, e.n));
        Vec scale = rough_reciprocal(vec_splat(row_sum));
        for (int64_t j = 0; j < e.width; j += LANES)
            vec_store(column_sums + j, vec_fma(vec_abs(vec_load(row + j)), scale, vec_load(column_sums + j)));
        e.limits[i] = safe_growth(e.n) * row_sum;
        magnitudes += row_sum;
    }
    job->sums[band] = (Sums){magnitudes, 0};
}

static void read_bands(void *context, int64_t begin, int64_t end)
{
    for (int64_t band = begin; band < end; band++) read_band(context, band);
}

static void read_matrix(Inversion *job)
{
    const Elimination e = job->e;
    for_parts(job->e.n, job->bands, read_bands, job);
    for (int64_t j = 0; j < e.width; j += LANES) {
        Vec sums = {0};
        for (int64_t band = 0; band < job->bands; band++) sums += vec_load(e.weights + band * e.width + j);
        vec_store(e.weights + j, rough_reciprocal(sums));
        UNROLLED
        for (int i = 0; i < BASE_ROWS; i++) vec_store(e.rows + (e.n + i) * e.stride + j, (Vec){0});
    }
}

/* Transposes the rows that become rows [first, first + LANES) of the inverse, so that their columns can be
 * picked as whole vectors. */
ALWAYS_INLINE void gather_columns(const Inversion *job, int64_t first, Vec *columns)
{
    const Elimination e = job->e;
    const int32_t *sources = job->row_of_pivot + first;
    for (int64_t j = 0; j < e.width; j += LANES) {
        Vec square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++) square[i] = vec_load(e.rows + sources[i] * e.stride + j);
        transpose_squares(square, LANES);
        UNROLLED
        for (int i = 0; i < LANES; i++) columns[j + i] = square[i];
    }
}

/* A column of the inverse is what a row of the input is multiplied by in the condition number. */
static void write_rows(const Inversion *job, int64_t first, Vec *columns, Sums *sums)
{
    const int64_t n = job->e.n, rows = min_i64(LANES, n - first);
    const int32_t *pivots = job->e.pivots;
    const Real *input = job->input + first;
    Vec magnitudes[2] = {0}, condition[2] = {0};
    gather_columns(job, first, columns);
    for (int64_t j = 0; j < n; j += LANES) {
        Vec square[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            square[i] = (Vec){0};
            if (j + i >= n) continue;
            square[i] = columns[pivots[j + i]];
            Vec entries = vec_abs(square[i]);
            magnitudes[i % 2] += entries;
            condition[i % 2] =
                vec_fma(entries, vec_abs(vec_load_first(input + (j + i) * n, rows)), condition[i % 2]);
        }
        store_columns(square, job->output + first * n + j, n, rows, min_i64(LANES, n - j));
    }
    sums->magnitudes += vec_sum(magnitudes[0] + magnitudes[1]);
    sums->condition += vec_sum(condition[0] + condition[1]);
}

static void write_bands(void *context, int64_t begin, int64_t end)
{
    const Inversion *job = context;
    for (int64_t first = begin * BAND_ROWS; first < min_i64(end * BAND_ROWS, job->e.n); first += LANES)
        write_rows(job, first, job->columns + begin * job->e.width, &job->sums[first / BAND_ROWS]);
}

/* False if the result needs the fallback. */
static bool write_inverse(Inversion *job)
{
    const Elimination *e = &job->e;
    for (int32_t k = 0; k < e->n; k++) job->row_of_pivot[e->pivots[k]] = k;
    for_parts(job->e.n, job->bands, write_bands, job);
    Sums total = {0, 0};
    for (int64_t band = 0; band < job->bands; band++) {
        total.magnitudes += job->sums[band].magnitudes;
        total.condition += job->sums[band].condition;
    }
    return !unsafe_lanes(vec_splat(total.magnitudes), vec_splat(total.condition))[0];
}

/* One block, which starts at job->columns. False if memory has run out. */
static bool allocate_inversion(Inversion *job, int64_t n)
{
    int64_t width = round_up(n, LANES), bands = divide_up(n, BAND_ROWS);
    /* Rows a large power of two apart would compete for the same cache sets. */
    int64_t stride = width * sizeof(Real) % 512 == 0 ? width + CACHE_LINE / (int)sizeof(Real) : width;
    int64_t padded = (n + BASE_ROWS) * stride;
    int64_t reals = bands * width * (LANES + 1) + width + padded + elimination_elements(n, stride);
    Vec *columns = scratch_alloc(reals * sizeof(Real) + bands * sizeof(Sums) + 2 * width * sizeof(int32_t));
    if (!columns) return false;
    Real *weights = (Real *)(columns + bands * width), *limits = weights + bands * width,
         *rows = limits + width;
    Sums *sums = (Sums *)((Real *)columns + reals);
    int32_t *pivots = (int32_t *)(sums + bands);
    *job = (Inversion){.e = {n, width, stride, rows, weights, limits, pivots},
                       .bands = bands,
                       .row_of_pivot = pivots + width,
                       .columns = columns,
                       .sums = sums,
                       .panels = rows + padded};
    for (int64_t j = n; j < width; j++) job->row_of_pivot[j] = (int32_t)n; /* a row of zeros */
    return true;
}

/* False if any matrix needs the fallback. Without memory they all do, and the reference reports that. */
static bool invert_by_rows(const Real *input, Real *output, int64_t count, int64_t n)
{
    Inversion job;
    bool allocated = allocate_inversion(&job, n), all_safe = true;
    for (int64_t i = 0; i < count; i++) {
        job.input = input + i * n * n;
        job.output = output + i * n * n;
        if (allocated) read_matrix(&job);
        if (allocated && eliminate(&job.e, job.panels) && write_inverse(&job)) continue;
        job.output[0] = NAN;
        all_safe = false;
    }
    if (allocated) scratch_free(job.columns);
    return all_safe;
}
