#include "base/parallel.h"
#include "ops/reverse/reverse.h"
#include "simd/stream.h"
#include "tensor/rearrange.h"

typedef struct {
    Rearrangement plan;
    uint8_t *out;
} Job;

static void write_range(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    TUNED(rearrange)(&job->plan, job->out + begin, begin, end);
}

static void stream_range(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    _Alignas(CACHE_LINE) uint8_t stage[STAGE_BYTES];
    for (int64_t at = begin; at < end; at += STAGE_BYTES) {
        int64_t stop = min_i64(end, at + STAGE_BYTES);
        TUNED(rearrange)(&job->plan, stage, at, stop);
        stream_bytes(job->out + at, stage, stop - at);
    }
    finish_streaming();
}

bool TUNED(reverse_tuned)(const Call *call, Error *error)
{
    (void)error;
    const Tensor *x = call->in[0];
    int64_t bytes = (int64_t)tensor_bytes(x);
    if (bytes == 0) return true;
    Job job;
    job.out = call->out[0]->data;
    TUNED(rearrange_plan)(&job.plan, x->data, dtype_size(x->dtype), &x->shape, reverse_flipped_axes(call), 0);
    parallel_for(bytes, parallel_memory_grain(bytes, 2),
                 worth_streaming(2 * bytes) ? stream_range : write_range, &job);
    return true;
}
