/* Going through a batch of matrices. */
#pragma once

#include "base/parallel.h"
#include "ops/inverse/inverse.h"
#include "simd/real.h"

/* From this order on, threads share the elimination of one matrix. Below it, moving rows between their caches
 * can cost more than they save. */
enum { SHARED_ORDER = 224 };

/* Calls `task` on ranges of the batch. Each begins at a multiple of `group` matrices. */
ALWAYS_INLINE void for_matrices(Matrices batch, int64_t group, ParallelTask *task, void *context)
{
    /* In lane operations; moving an element costs about as much as 16 of them. */
    const int64_t task_work = 8192 * LANES;
    int64_t work = batch.n >= SHARED_ORDER ? task_work : (batch.n + 16) * batch.n * batch.n;
    if (batch.count == 1 || batch.count * work < 2 * task_work) {
        task(context, 0, batch.count);
        return;
    }
    int64_t left_over = batch.n >= SHARED_ORDER ? batch.count % parallel_threads() : 0;
    parallel_for(batch.count - left_over, round_up(divide_up(task_work, work), group), task, context);
    if (left_over > 0) task(context, batch.count - left_over, batch.count);
}

/* Fetches what follows `count` elements that are about to be used out of order, which defeats the CPU's own
 * prefetching. Asking for memory past the end of a buffer is harmless. */
ALWAYS_INLINE void prefetch_ahead(const Real *elements, int64_t count)
{
    int64_t bytes = count * (int64_t)sizeof(Real);
    uintptr_t ahead = (uintptr_t)elements + max_i64(bytes, 2048);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const void *)(ahead + at));
}
