#include "ops/inverse/typed.h"

#include <math.h>

static bool needs_fallback(const Tensor *output, int64_t index, int64_t n)
{
    int64_t at = index * n * n;
    return output->dtype == DTYPE_FLOAT32 ? isnan(((float *)output->data)[at])
                                          : isnan(((double *)output->data)[at]);
}

/* In order, so that an error names the lowest index. */
static bool fall_back(const Call *call, Matrices batch, Error *error)
{
    for (int64_t i = 0; i < batch.count; i++)
        if (needs_fallback(call->out[0], i, batch.n) && !inverse_reference_range(call, i, i + 1, error))
            return false;
    return true;
}

bool TUNED(inverse_tuned)(const Call *call, Error *error)
{
    Matrices batch = matrices_of(call);
    if (batch.count == 0) return true;
    void *input = call->in[0]->data, *output = call->out[0]->data;
    bool all_safe = call->dtype == DTYPE_FLOAT32 ? TUNED(invert_f32)(input, output, batch)
                                                 : TUNED(invert_f64)(input, output, batch);
    return all_safe || fall_back(call, batch, error);
}

bool TUNED(inverse_grad_tuned)(const Call *call, Error *error)
{
    Matrices batch = matrices_of(call);
    if (batch.count == 0) return true;
    void *output = call->in[0]->data, *d_output = call->in[1]->data, *d_input = call->out[0]->data;
    bool done = call->dtype == DTYPE_FLOAT32 ? TUNED(gradient_f32)(output, d_output, d_input, batch)
                                             : TUNED(gradient_f64)(output, d_output, d_input, batch);
    return done || OUT_OF_MEMORY(error);
}
