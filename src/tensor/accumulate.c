#include "tensor/accumulate.h"

#include "base/parallel.h"
#include "tensor/fold.h"
#include "tensor/take.h"

#include <stdatomic.h>

enum { GRAIN_TERMS = 16 << 10 };

typedef struct {
    Tensor *sums;
    const Tensor *terms;
    Span span; /* of the sums */
    const Tensor *indices;
    Windows windows;
    atomic_bool overflowed;
} Job;

typedef struct {
    int64_t first, stride;
} Run;

/* Adds a run of terms to a run of sums. */
ALWAYS_INLINE void add_run(Job *job, Run to, Run from, int64_t count)
{
    void *sums = job->sums->data;
    const void *terms = job->terms->data;
    if (job->sums->dtype == DTYPE_FLOAT64) {
        for (int64_t i = 0; i < count; i++)
            ((double *)sums)[to.first + i * to.stride] +=
                ((const double *)terms)[from.first + i * from.stride];
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t *sum = (int64_t *)sums + to.first + i * to.stride;
        int64_t term = ((const int64_t *)terms)[from.first + i * from.stride];
        if (job->sums->dtype == DTYPE_INT64
                ? __builtin_add_overflow(*sum, term, sum)
                : __builtin_add_overflow((uint64_t)*sum, (uint64_t)term, (uint64_t *)sum))
            job->overflowed = true;
    }
}

static bool check_sums(const Job *job, Error *error)
{
    return !job->overflowed || INVALID(error, "a sum overflows %s", dtype_name(job->sums->dtype));
}

/* Threads share the outer axes, and so never a sum. */
static bool run_by_outer_index(Job *job, ParallelTask *task, Error *error)
{
    if (job->terms->numel > 0)
        parallel_for(job->span.outer, GRAIN_TERMS / (job->terms->numel / job->span.outer), task, job);
    return check_sums(job, error);
}

static void add_slices(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    const int64_t *indices = job->indices->data;
    int64_t count = job->indices->numel, length = job->span.length, inner = job->span.inner;
    for (int64_t outer = begin; outer < end; outer++)
        for (int64_t i = 0; i < count; i++)
            add_run(job, (Run){(outer * length + indices[i]) * inner, 1},
                    (Run){(outer * count + i) * inner, 1}, inner);
}

bool tensor_index_add(Tensor *sums, const Tensor *terms, int axis, const Tensor *indices, Error *error)
{
    Job job = {.sums = sums, .terms = terms, .span = span_of(sums, axis), .indices = indices};
    return run_by_outer_index(&job, add_slices, error);
}

/* The terms are [outer, windows, inner, size]. */
static void add_windows(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    Windows windows = job->windows;
    int64_t count = job->terms->shape.size[windows.axis], inner = job->span.inner;
    for (int64_t outer = begin; outer < end; outer++) {
        for (int64_t w = 0; w < count; w++) {
            int64_t to = (outer * job->span.length + w * windows.step) * inner;
            int64_t from = (outer * count + w) * inner * windows.size;
            for (int64_t k = 0; k < windows.size; k++)
                add_run(job, (Run){to + k * windows.dilation * inner, 1}, (Run){from + k, windows.size},
                        inner);
        }
    }
}

bool tensor_add_windows(Tensor *sums, const Tensor *terms, Windows windows, Error *error)
{
    Job job = {.sums = sums, .terms = terms, .span = span_of(sums, windows.axis), .windows = windows};
    return run_by_outer_index(&job, add_windows, error);
}

bool tensor_scatter_add(Tensor *sums, const Tensor *terms, int axis, const Tensor *indices, Error *error)
{
    if (indices->numel == 0) return true;
    Job job = {.sums = sums, .terms = terms};
    IndexWalk walk;
    index_walk_init(&walk, &indices->shape, &sums->shape, axis, &terms->shape);
    Cursor at = {0};
    for (int64_t rows = layout_count(&walk.rows); rows > 0; rows--, cursor_advance(&at, &walk.rows)) {
        const int64_t *row = (const int64_t *)indices->data + at.offset[WALK_INDICES];
        for (int64_t i = 0; i < walk.row.size; i++) {
            int64_t to =
                at.offset[WALK_INDEXED] + i * walk.row.stride[WALK_INDEXED] + row[i] * walk.index_stride;
            int64_t from = at.offset[WALK_PAIRED] + i * walk.row.stride[WALK_PAIRED];
            add_run(&job, (Run){to, 0}, (Run){from, 0}, 1);
        }
    }
    return check_sums(&job, error);
}
