#include "tensor/convert.h"

#include "base/parallel.h"
#include "tensor/element.h"
#include "tensor/text.h"

#include <stdatomic.h>

enum { GRAIN = 32768 };

typedef struct {
    Tensor *out;
    const Tensor *in;
    atomic_bool refused;
} Conversion;

void widen_to_double(DType dtype, const void *data, int64_t first, int64_t count, double *out)
{
    convert_elements(DTYPE_FLOAT64, out, dtype, element_at(dtype, data, first), count);
}

static void convert_range(void *context, int64_t begin, int64_t end)
{
    Conversion *job = context;
    DType to = job->out->dtype, from = job->in->dtype;
    if (!convert_elements(to, element_at(to, job->out->data, begin), from,
                          element_at(from, job->in->data, begin), end - begin))
        job->refused = true;
}

static bool convert_all(Tensor *out, const Tensor *in)
{
    Conversion job = {out, in, false};
    parallel_for(in->numel, GRAIN, convert_range, &job);
    return !job.refused;
}

bool tensor_convert(Tensor *out, const Tensor *in, Error *error)
{
    if (convert_all(out, in)) return true;
    for (int64_t i = 0; i < in->numel; i++)
        if (!scalar_store(scalar_load(in->dtype, in->data, i), out->dtype, out->data, i))
            return INVALID(error, "%s cannot hold %s, the element at %s", dtype_name(out->dtype),
                           text_of_element(in->dtype, in->data, i).text,
                           text_of_position(&in->shape, i).text);
    return true;
}

void tensor_round(Tensor *out, const Tensor *in)
{
    convert_all(out, in);
}

static void count_range(void *context, int64_t begin, int64_t end)
{
    Conversion *job = context;
    DType to = job->out->dtype;
    Block block;
    for (int64_t first = begin; first < end; first += BLOCK) {
        int64_t count = min_i64(BLOCK, end - first);
        /* In groups of a constant size, which the compiler vectorises. */
        for (int64_t group = 0; group < count; group += 16)
#pragma GCC unroll 16
            for (int64_t i = 0; i < 16; i++) block.integers[group + i] = first + group + i;
        if (!convert_elements(to, element_at(to, job->out->data, first), DTYPE_INT64, &block, count))
            job->refused = true;
    }
}

bool tensor_count_up(Tensor *out)
{
    Conversion job = {out, NULL, false};
    parallel_for(out->numel, GRAIN, count_range, &job);
    return !job.refused;
}
