/* Broadcasting. Y is read where it lies if its runs are long. Otherwise it is spread out in a small buffer,
 * so that every pattern ends in long comparisons of two runs. */
#include "base/parallel.h"
#include "ops/compare/runs.h"
#include "tensor/rearrange.h"

enum { BUFFER_BYTES = 8192, LONG_RUN_BYTES = 2048, VALUE_RUN_BYTES = 256 };

/* X divides into spans. All through one, Y repeats the same `period` consecutive elements. */
typedef struct {
    Test test;
    int size;
    const uint8_t *x, *y;
    uint8_t *out;
    int64_t period, span;
    Rearrangement spread; /* of Y over X's shape, or for compare_by_span over the axes outside a span */
} Job;

static void compare_at(const Job *job, int64_t at, const void *y, int64_t count)
{
    TUNED(compare_runs)(job->test, job->out + at, job->x + at * job->size, y, count);
}

static void compare_alike(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    compare_at(job, begin, job->y + begin * job->size, end - begin);
}

static void compare_values_at(const Job *job, int64_t at, const void *values, int64_t runs, int64_t count)
{
    TUNED(compare_with_values)(job->test, job->out + at, job->x + at * job->size, values, runs, count);
}

static void compare_with_one(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    compare_values_at(job, begin, job->y, 1, end - begin);
}

/* For a period of 1. Each step takes whole spans, or a part of one. */
static void compare_by_span(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    _Alignas(CACHE_LINE) uint8_t values[BUFFER_BYTES];
    for (int64_t at = begin; at < end;) {
        int64_t first = at / job->span, count = min_i64(job->span - at % job->span, end - at);
        int64_t runs = count < job->span ? 1 : min_i64((end - at) / count, BUFFER_BYTES / job->size);
        TUNED(rearrange)(&job->spread, values, first * job->size, (first + runs) * job->size);
        compare_values_at(job, at, values, runs, count);
        at += runs * count;
    }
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

/* The most of `capacity` that is whole units, and whole blocks too if that many fit. */
static int64_t whole_units(int64_t unit, int64_t capacity)
{
    int64_t aligned = unit * (BLOCK >> __builtin_ctzll((uint64_t)unit | BLOCK));
    return capacity - capacity % (aligned <= capacity ? aligned : unit);
}

/* For short spans: the buffer is filled anew for each step. */
static void compare_spread(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    _Alignas(CACHE_LINE) uint8_t buffer[BUFFER_BYTES];
    int64_t length = whole_units(job->span, BUFFER_BYTES / job->size);
    for (int64_t at = begin, next = begin - begin % job->span + length; at < end; at = next, next += length) {
        int64_t stop = min_i64(end, next);
        TUNED(rearrange)(&job->spread, buffer, at * job->size, stop * job->size);
        compare_at(job, at, buffer, stop - at);
    }
}

/* For long spans of short periods: one filling serves a whole span. */
static void compare_repeating(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    _Alignas(CACHE_LINE) uint8_t buffer[LONG_RUN_BYTES];
    int64_t length = whole_units(job->period, LONG_RUN_BYTES / job->size);
    for (int64_t at = begin, stop; at < end; at = stop) {
        stop = min_i64(end, end_of_span(job, at));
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
    bool by_span = job->period == 1 && job->span >= BLOCK && job->span * job->size >= VALUE_RUN_BYTES;
    Shape spread = *shape;
    if (by_span) spread.rank = axis;
    TUNED(rearrange_plan)(&job->spread, job->y, job->size, &spread, 0, repeated);
    if (by_span) return compare_by_span;
    if (job->period * job->size >= LONG_RUN_BYTES / 2) return compare_in_place;
    return job->span * job->size > BUFFER_BYTES / 2 ? compare_repeating : compare_spread;
}

bool TUNED(compare_tuned)(const Call *call, Error *error)
{
    (void)error;
    const Tensor *x = call->in[0], *y = call->in[1];
    if (x->numel == 0) return true;
    Job job;
    job.test = (Test){x->dtype, call->op->variant};
    job.size = dtype_size(x->dtype);
    job.x = x->data;
    job.y = y->data;
    job.out = call->out[0]->data;
    ParallelTask *task = y->numel == x->numel ? compare_alike
                         : y->numel == 1      ? compare_with_one
                                              : plan_broadcast(&job, call);
    parallel_for(x->numel,
                 parallel_memory_grain(x->numel, job.size + (y->numel == x->numel ? job.size : 0) + 1), task,
                 &job);
    return true;
}
