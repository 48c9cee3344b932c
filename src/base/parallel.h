/* A thread pool for kernels. The caller works too and takes over whatever a late thread has not begun, so a
 * busy core costs little; OpenMP's barrier would wait for it. The pool restarts itself after a fork. */
#pragma once

#include "base/common.h"

enum { MAX_THREADS = 256 };

typedef void ParallelTask(void *context, int64_t begin, int64_t end);

/* Calls `task` on ranges that together cover [0, count) once. Each begins at a multiple of `grain`, which
 * should be a few microseconds of work. A nested call runs on the calling thread. */
void parallel_for(int64_t count, int64_t grain, ParallelTask *task, void *context);

/* The grain for work that only moves memory: `count` items, each of which reads and writes `bytes` in all. It
 * is a power of two, or all of the items if they take less time than handing some over would. */
static inline int64_t parallel_memory_grain(int64_t count, int64_t bytes)
{
    enum { SHARED_FROM_BYTES = 400 << 10, GRAIN_BYTES = 64 << 10 };
    if (count * bytes < SHARED_FROM_BYTES) return count;
    return max_i64(GRAIN_BYTES >> (63 - __builtin_clzll((uint64_t)bytes)), 1);
}

/* The default is machine_cores(). */
int parallel_threads(void);
void parallel_set_threads(int count);
/* How many threads the pool has started in this process. */
int parallel_helpers(void);
