/* The tuned gradient for one type: -B^T G B^T, where B is the inverse and G its gradient. */
#pragma once

#include "base/blocks.h"
#include "ops/inverse/batch.h"
#include "ops/inverse/lanes.h"
#include "ops/inverse/typed.h"
#include "simd/gemm.h"
#include "simd/gemm_block.h"

#include <stdatomic.h>

enum { LARGEST_GRADIENT_IN_LANES = 8, LARGEST_PREFETCHED = 16, LARGEST_GRADIENT_IN_CACHE = 64 };

typedef struct {
    const Real *b, *g;
    Real *result;
    int64_t n;
    atomic_bool allocated;
} GradientJob;

/* Row i of the result, for a group of matrices. */
ALWAYS_INLINE void gradient_row(const Vec *b, const Vec *g, Vec *result, int i, int n)
{
    Vec left[LARGEST_GRADIENT_IN_LANES];
    UNROLLED
    for (int j = 0; j < n; j++) {
        left[j] = b[i] * g[j];
        UNROLLED
        for (int k = 1; k < n; k++) left[j] = vec_fma(b[k * n + i], g[k * n + j], left[j]);
    }
    UNROLLED
    for (int j = 0; j < n; j++) {
        Vec sum = {0};
        UNROLLED
        for (int k = 0; k < n; k++) sum = vec_fma(-left[k], b[j * n + k], sum);
        result[i * n + j] = sum;
    }
}

SPECIALISED void gradient_in_lanes(const GradientJob *job, int64_t begin, int64_t end, int n)
{
    enum { MOST = LARGEST_GRADIENT_IN_LANES * LARGEST_GRADIENT_IN_LANES };
    for (int64_t first = begin; first < end; first += LANES) {
        Vec b[MOST], g[MOST], result[MOST];
        int64_t at = first * n * n, count = min_i64(end - first, LANES);
        load_group(b, job->b + at, n * n, count);
        load_group(g, job->g + at, n * n, count);
        for (int i = 0; i < n; i++) gradient_row(b, g, result, i, n);
        store_group(result, job->result + at, n * n, count);
    }
}

static void small_gradients(void *context, int64_t begin, int64_t end)
{
    const GradientJob *job = context;
    switch (job->n) {
    case 1: gradient_in_lanes(job, begin, end, 1); break;
    case 2: gradient_in_lanes(job, begin, end, 2); break;
    case 3: gradient_in_lanes(job, begin, end, 3); break;
    case 4: gradient_in_lanes(job, begin, end, 4); break;
    case 5: gradient_in_lanes(job, begin, end, 5); break;
    case 6: gradient_in_lanes(job, begin, end, 6); break;
    case 7: gradient_in_lanes(job, begin, end, 7); break;
    default: gradient_in_lanes(job, begin, end, LARGEST_GRADIENT_IN_LANES);
    }
}

/* Everything fits the cache, so one padded transpose of B is all the packing that both products need. */
static void middle_gradients(void *context, int64_t begin, int64_t end)
{
    const GradientJob *job = context;
    enum { MOST = LARGEST_GRADIENT_IN_CACHE * LARGEST_GRADIENT_IN_CACHE };
    _Alignas(CACHE_LINE) Real transposed[MOST], product[MOST];
    int64_t n = job->n, width = round_up(n, LANES);
    Block right = {n, width, n, NULL, transposed, product, n, 1, width, STRIP, width, .alpha = 1};
    Block left = {n, n, n, transposed, product, NULL, width, 1, width, STRIP, n, .alpha = -1};
    for (int64_t at = begin * n * n; at < end * n * n; at += n * n) {
        if (n <= LARGEST_PREFETCHED) {
            prefetch_ahead(job->b + at, n * n);
            prefetch_ahead(job->g + at, n * n);
            prefetch_ahead(job->result + at, n * n);
        }
        for (int64_t i = 0; i < n; i += LANES)
            transpose_rows(transposed + i, width, job->b + at + i * n, n, n - i, n);
        right.a = job->g + at;
        left.c = job->result + at;
        multiply_block(&right);
        multiply_block(&left);
    }
}

static void large_gradients(void *context, int64_t begin, int64_t end)
{
    GradientJob *job = context;
    int64_t n = job->n, width = round_up(n, LANES);
    Real *product = scratch_alloc(n * width * sizeof(Real));
    if (!product) {
        job->allocated = false;
        return;
    }
    for (int64_t at = begin * n * n; at < end * n * n; at += n * n) {
        const Real *b = job->b + at;
        TUNED(REAL(gemm))
        (&(Gemm){n, n, n, b, job->g + at, product, n, n, width, .transpose_a = true, .alpha = 1});
        TUNED(REAL(gemm))
        (&(Gemm){n, n, n, product, b, job->result + at, width, n, n, .transpose_b = true, .alpha = -1});
    }
    scratch_free(product);
}

bool TUNED(REAL(gradient))(const void *output, const void *d_output, void *d_input, Matrices batch)
{
    GradientJob job = {output, d_output, d_input, batch.n, true};
    if (batch.n <= LARGEST_GRADIENT_IN_LANES && batch.count * 16 >= batch.n * batch.n)
        for_matrices(batch, LANES, small_gradients, &job);
    else
        for_matrices(batch, 1, batch.n <= LARGEST_GRADIENT_IN_CACHE ? middle_gradients : large_gradients,
                     &job);
    return job.allocated;
}
