#include "tensor/take.h"

#include "base/parallel.h"
#include "tensor/element.h"
#include "tensor/fold.h"
#include "tensor/layout.h"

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

bool indices_check(const Tensor *indices, const Shape *shape, int axis, Error *error)
{
    const int64_t *values = indices->data;
    for (int64_t i = 0; i < indices->numel; i++)
        if ((uint64_t)values[i] >= (uint64_t)shape->size[axis])
            return INVALID(error,
                           "index %" PRId64 " is out of range for axis %d of shape %s (indices count from 0)",
                           values[i], axis, shape_text(shape).text);
    return true;
}

void tensor_take(Tensor *out, const Tensor *in, int axis, const Tensor *indices)
{
    Span span = span_of(in, axis);
    Take take = {out->data,      in->data,    indices->data,
                 indices->numel, span.length, span.inner * dtype_size(in->dtype)};
    if (out->numel > 0)
        parallel_for(span.outer * take.count, GRAIN_BYTES / (take.size + 8), take_range, &take);
}

void index_walk_init(IndexWalk *walk, const Shape *indices, const Shape *indexed, int axis,
                     const Shape *paired)
{
    Layout *rows = &walk->rows;
    layout_init(rows, indices);
    layout_place(rows, WALK_INDICES, indices);
    layout_place(rows, WALK_INDEXED, indexed);
    layout_place(rows, WALK_PAIRED, paired);
    walk->index_stride = rows->axes[axis].stride[WALK_INDEXED];
    rows->axes[axis].stride[WALK_INDEXED] = 0;
    layout_simplify(rows);
    walk->row = rows->axes[--rows->rank];
}

typedef struct {
    Tensor *out;
    const Tensor *in;
    const int64_t *indices;
    IndexWalk walk;
} Gather;

ALWAYS_INLINE void gather_row(int size, const Gather *gather, const Cursor *at)
{
    const IndexWalk *walk = &gather->walk;
    int64_t first = at->offset[WALK_INDICES], base = at->offset[WALK_INDEXED];
    int64_t count = walk->row.size, stride = walk->row.stride[WALK_INDEXED],
            index_stride = walk->index_stride;
    for (int64_t i = 0; i < count; i++) {
        int64_t from = base + i * stride + gather->indices[first + i] * index_stride;
        store_bits(size, gather->out->data, first + i, load_bits(size, gather->in->data, from));
    }
}

static void gather_rows(void *context, int64_t begin, int64_t end)
{
    const Gather *gather = context;
    Cursor at;
    cursor_seek(&at, &gather->walk.rows, begin);
    for (int64_t row = begin; row < end; row++, cursor_advance(&at, &gather->walk.rows)) {
        switch (dtype_size(gather->in->dtype)) {
        case 1: gather_row(1, gather, &at); break;
        case 2: gather_row(2, gather, &at); break;
        case 4: gather_row(4, gather, &at); break;
        default: gather_row(8, gather, &at); break;
        }
    }
}

void tensor_gather(Tensor *out, const Tensor *in, int axis, const Tensor *indices)
{
    if (out->numel == 0) return;
    Gather gather = {.out = out, .in = in, .indices = indices->data};
    index_walk_init(&gather.walk, &indices->shape, &in->shape, axis, &out->shape);
    int64_t row_bytes = gather.walk.row.size * (dtype_size(in->dtype) + (int64_t)sizeof(int64_t));
    parallel_for(layout_count(&gather.walk.rows), GRAIN_BYTES / row_bytes, gather_rows, &gather);
}
