#include "op/vary.h"

#include "base/blocks.h"
#include "base/parallel.h"

#include <stdatomic.h>
#include <string.h>

/* Elements read and written that are worth a task. */
enum { GRAIN_ELEMENTS = 8192 };

typedef struct {
    const Variation *variation;
    atomic_bool has_failed;
} Job;

/* A thread's own copy of the call. */
typedef struct {
    Call call;
    Tensor input, outputs[MAX_SLOTS];
} Workspace;

static bool allocate(const Variation *variation, Workspace *own)
{
    own->call = *variation->call;
    own->input = *own->call.in[variation->input];
    own->input.data = scratch_alloc(tensor_bytes(&own->input));
    bool is_complete = own->input.data != NULL;
    if (is_complete) memcpy(own->input.data, own->call.in[variation->input]->data, tensor_bytes(&own->input));
    own->call.in[variation->input] = &own->input;
    for (int i = 0; own->call.op->outputs[i].name; i++) {
        own->outputs[i] = *own->call.out[i];
        own->call.out[i] = &own->outputs[i];
        if (i == variation->output) continue;
        own->outputs[i].data = scratch_alloc(tensor_bytes(&own->outputs[i]));
        is_complete &= own->outputs[i].data != NULL;
    }
    return is_complete;
}

static bool run_rows(const Variation *variation, Workspace *own, int64_t begin, int64_t end)
{
    const char *original = variation->call->in[variation->input]->data;
    size_t size = (size_t)dtype_size(own->input.dtype);
    int64_t choices = variation->replacements->shape.size[1];
    Tensor *output = &own->outputs[variation->output];
    for (int64_t row = begin; row < end; row++) {
        size_t offset = (size_t)(row / choices) * size;
        Error error;
        output->data = (char *)variation->rows->data + (size_t)row * tensor_bytes(output);
        memcpy((char *)own->input.data + offset, (char *)variation->replacements->data + (size_t)row * size,
               size);
        if (!variation->kernel(&own->call, &error)) return false;
        memcpy((char *)own->input.data + offset, original + offset, size);
    }
    return true;
}

static void vary_range(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    Workspace own;
    if (!allocate(job->variation, &own) || !run_rows(job->variation, &own, begin, end))
        job->has_failed = true;
    scratch_free(own.input.data);
    for (int i = 0; own.call.op->outputs[i].name; i++)
        if (i != job->variation->output) scratch_free(own.outputs[i].data);
}

bool vary_call(const Variation *variation)
{
    Job job = {variation, false};
    int64_t work =
        variation->call->in[variation->input]->numel + variation->call->out[variation->output]->numel;
    parallel_for(variation->replacements->numel, divide_up(GRAIN_ELEMENTS, work + 1), vary_range, &job);
    return !job.has_failed;
}
