/* Matrix products on row-major data: C = alpha op(A) op(B), or C += that. */
#pragma once

#include "base/isa.h"

/* op(A) is m x k, op(B) is k x n and C is m x n; any size may be 0. A leading dimension is the distance in
 * elements between the rows as they are stored. C overlaps neither A nor B. */
typedef struct {
    int64_t m, n, k;
    const void *a, *b;
    void *c;
    int64_t lda, ldb, ldc;
    bool transpose_a, transpose_b;
    bool accumulate; /* if false, C is not read */
    double alpha;
} Gemm;

/* Threaded when that pays, with the same bits for any number of threads. Called from a parallel task, it
 * stays on that thread. It cannot fail. */
typedef void GemmKernel(const Gemm *product);
DECLARE_TUNED(GemmKernel, gemm_f32);
DECLARE_TUNED(GemmKernel, gemm_f64);

static inline void gemm_f32(const Gemm *product)
{
    CHOOSE_TUNED(gemm_f32)(product);
}

static inline void gemm_f64(const Gemm *product)
{
    CHOOSE_TUNED(gemm_f64)(product);
}
