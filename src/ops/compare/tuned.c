/* Broadcasting. Y is read where it lies if its runs are long. Otherwise it is spread out in a small buffer,
 * so that every pattern ends in long comparisons of two runs. */
#include "base/parallel.h"
#include "ops/compare/runs.h"
#include "simd/rearrange.h"

enum { GRAIN_BYTES = 64 << 10, BUFFER_BYTES = 4096, LONG_RUN_BYTES = 2048 };

/* X divides into spans. All through one, Y repeats the same `period` consecutive elements. */
typedef struct {
    DType dtype;
    Comparison comparison;
    int size;
    const uint8_t *x, *y;
    uint8_t *out;
    int64_t period, span;
    Rearrangement spread; /* of Y over X's shape */
} Job;

static void compare_at(const Job *job, int64_t at, const void *y, int64_t count)
{
    TUNED(compare_runs)(job->dtype, job->comparison, job->out + at, job->x + at * job->size, y, count);
}

static void compare_alike(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    compare_at(job, begin, job->y + begin * job->size, end - begin);
}

static int64_t end_of_span(const Job *job, int64_t at)
{
    return (at / job->span + 1) * job->span;
}

static void compare_in_place(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    for (int64_t at = begin; at < end;) {
        int64_t phase = at % job->period, stop = min_i64(end, end_of_span(job, at));
        const uint8_t *y = TUNED(rearrange_source)(&job->spread, (at - phase) * job->size);
        for (int64_t count; at < stop; at += count, phase = 0) {
            count = min_i64(job->period - phase, stop - at);
            compare_at(job, at, y + phase * job->size, count);
        }
    }
}

/* Whole periods, and whole cache lines of the output too if that many fit. */
static int64_t reusable_length(int64_t period, int64_t capacity)
{
    int64_t aligned = period * (CACHE_LINE >> __builtin_ctzll((uint64_t)period | CACHE_LINE));
    return capacity - capacity % (aligned <= capacity ? aligned : period);
}

static void compare_spread(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    _Alignas(CACHE_LINE) uint8_t buffer[BUFFER_BYTES];
    int64_t length = BUFFER_BYTES / job->size;
    bool reuse = job->span > length;
    if (reuse) length = reusable_length(job->period, length);
    for (int64_t at = begin, stop; at < end; at = stop) {
        stop = min_i64(end, reuse ? end_of_span(job, at) : at + length);
        TUNED(rearrange)(&job->spread, buffer, at * job->size, min_i64(stop, at + length) * job->size);
        for (; at < stop; at += length) compare_at(job, at, buffer, min_i64(length, stop - at));
    }
}

static ParallelTask *plan_broadcast(Job *job, const Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    unsigned repeated = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (compare_y_size(call, axis) != shape->size[axis]) repeated |= 1U << axis;
    int axis = shape->rank;
    while (axis > 0 && !(repeated >> (axis - 1) & 1)) axis--;
    job->period = shape_product(shape, axis, shape->rank);
    while (axis > 0 && compare_y_size(call, axis - 1) == 1) axis--;
    job->span = shape_product(shape, axis, shape->rank);
    TUNED(rearrange_plan)(&job->spread, job->y, job->size, shape, 0, repeated);
    return job->period * job->size >= LONG_RUN_BYTES ? compare_in_place : compare_spread;
}

bool TUNED(compare_tuned)(const Call *call, Error *error)
{
    (void)error;
    const Tensor *x = call->in[0], *y = call->in[1];
    if (x->numel == 0) return true;
    Job job;
    job.dtype = x->dtype;
    job.comparison = call->op->variant;
    job.size = dtype_size(x->dtype);
    job.x = x->data;
    job.y = y->data;
    job.out = call->out[0]->data;
    ParallelTask *task = y->numel == x->numel ? compare_alike : plan_broadcast(&job, call);
    parallel_for(x->numel, GRAIN_BYTES / job.size, task, &job);
    return true;
}
