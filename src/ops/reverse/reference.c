#include "ops/reverse/reverse.h"

#include <string.h>

/* Reverses the block of `bytes` that axes `axis` and onward span. */
static void reverse_block(char *out, const char *x, int64_t bytes, const Shape *shape, int axis,
                          unsigned flipped)
{
    if (axis == shape->rank) {
        memcpy(out, x, (size_t)bytes);
        return;
    }
    int64_t size = shape->size[axis], step = bytes / size;
    for (int64_t i = 0; i < size; i++) {
        int64_t source = flipped >> axis & 1 ? size - 1 - i : i;
        reverse_block(out + i * step, x + source * step, step, shape, axis + 1, flipped);
    }
}

bool reverse_reference(const Call *call, Error *error)
{
    (void)error;
    const Tensor *x = call->in[0];
    if (x->numel == 0) return true;
    reverse_block(call->out[0]->data, x->data, (int64_t)tensor_bytes(x), &x->shape, 0,
                  reverse_flipped_axes(call));
    return true;
}
