#include "base/parallel.h"
#include "tensor/element.h"
#include "tensor/fold.h"
#include "tensor/move.h"

#include <inttypes.h>

enum { GRAIN_BYTES = 128 << 10 };

typedef struct {
    char *out;
    const char *in;
    const int64_t *indices;
    int64_t count, length;
    int64_t size; /* in bytes, of what one index picks */
} Take;

ALWAYS_INLINE void pick(int64_t size, char *restrict out, const char *in, const int64_t *indices,
                        int64_t count)
{
    for (int64_t i = 0; i < count; i++) memcpy(out + i * size, in + indices[i] * size, (size_t)size);
}

static void take_range(void *context, int64_t begin, int64_t end)
{
    const Take *take = context;
    int64_t outer = begin / take->count, first = begin % take->count;
    for (int64_t count; begin < end; begin += count, outer++, first = 0) {
        char *out = take->out + begin * take->size;
        const char *in = take->in + outer * take->length * take->size;
        count = min_i64(take->count - first, end - begin);
        switch (take->size) {
        case 1: pick(1, out, in, take->indices + first, count); break;
        case 2: pick(2, out, in, take->indices + first, count); break;
        case 4: pick(4, out, in, take->indices + first, count); break;
        case 8: pick(8, out, in, take->indices + first, count); break;
        default: pick(take->size, out, in, take->indices + first, count); break;
        }
    }
}

bool tensor_take(Tensor *out, const Tensor *in, int axis, const Tensor *indices, Error *error)
{
    Span span = span_of(in, axis);
    Take take = {out->data,      in->data,    indices->data,
                 indices->numel, span.length, span.inner * dtype_size(in->dtype)};
    for (int64_t i = 0; i < take.count; i++)
        if ((uint64_t)take.indices[i] >= (uint64_t)span.length)
            return INVALID(error,
                           "index %" PRId64 " is out of range for axis %d of shape %s (indices count from 0)",
                           take.indices[i], axis, shape_text(&in->shape).text);
    if (out->numel > 0)
        parallel_for(span.outer * take.count, GRAIN_BYTES / (take.size + 8), take_range, &take);
    return true;
}
