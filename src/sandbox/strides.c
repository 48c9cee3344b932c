/* Every operation is one walk in the storage's order, a run of the innermost axis at a time. */
#include "sandbox/strides.h"

#include "tensor/layout.h"

#include <string.h>

enum { STORAGE, DENSE };

typedef enum { SCATTER, GATHER, COMPARE } Action;

int64_t strides_span(const Strides *strides)
{
    if (shape_numel(&strides->shape) == 0) return 0;
    int64_t span = 1;
    for (int axis = 0; axis < strides->shape.rank; axis++)
        span += (strides->shape.size[axis] - 1) * strides->stride[axis];
    return span;
}

/* The axes by falling stride. */
static void sort_axes(const Strides *strides, int order[MAX_RANK])
{
    for (int axis = 0; axis < strides->shape.rank; axis++) {
        int place = axis;
        for (; place > 0 && strides->stride[order[place - 1]] < strides->stride[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

static Layout plan_walk(const Strides *strides, const Shape *dense, Action action)
{
    Layout given, sorted = {.rank = strides->shape.rank};
    int order[MAX_RANK] = {0};
    layout_init(&given, &strides->shape);
    layout_place(&given, DENSE, dense);
    sort_axes(strides, order);
    for (int place = 0; place < sorted.rank; place++) {
        Axis *axis = &sorted.axes[place];
        *axis = given.axes[order[place]];
        axis->stride[STORAGE] = strides->stride[order[place]];
        if (axis->stride[STORAGE] == 0 && action != GATHER) axis->size = 1;
    }
    layout_simplify(&sorted);
    return sorted;
}

/* Inlined for each size of element, so that the copies are single moves. */
__attribute__((always_inline)) static inline char *act_on_run(Action action, char *storage, char *dense,
                                                              const Axis *run, size_t bytes)
{
    size_t storage_step = (size_t)run->stride[STORAGE] * bytes,
           dense_step = (size_t)run->stride[DENSE] * bytes;
    if (storage_step == bytes && dense_step == bytes) {
        size_t all = (size_t)run->size * bytes;
        if (action == SCATTER) memcpy(storage, dense, all);
        if (action == GATHER) memcpy(dense, storage, all);
        if (action != COMPARE || memcmp(storage, dense, all) == 0) return NULL;
    }
    for (int64_t i = 0; i < run->size; i++, storage += storage_step, dense += dense_step) {
        if (action == SCATTER) memcpy(storage, dense, bytes);
        if (action == GATHER) memcpy(dense, storage, bytes);
        if (action == COMPARE && memcmp(storage, dense, bytes) != 0) return storage;
    }
    return NULL;
}

static char *act_by_size(Action action, char *storage, char *dense, const Axis *run, int item_size)
{
    switch (item_size) {
    case 1: return act_on_run(action, storage, dense, run, 1);
    case 2: return act_on_run(action, storage, dense, run, 2);
    case 4: return act_on_run(action, storage, dense, run, 4);
    default: return act_on_run(action, storage, dense, run, 8);
    }
}

/* Stops at the first element that compares unequal, and returns it. */
static char *walk(Action action, const Strides *strides, char *storage, char *dense, const Shape *dense_shape,
                  int item_size)
{
    if (shape_numel(&strides->shape) == 0) return NULL;
    Layout layout = plan_walk(strides, dense_shape, action);
    Axis run = layout.axes[--layout.rank];
    Cursor cursor = {0};
    for (int64_t left = layout_count(&layout); left > 0; left--, cursor_advance(&cursor, &layout)) {
        char *found = act_by_size(action, storage + cursor.offset[STORAGE] * item_size,
                                  dense + cursor.offset[DENSE] * item_size, &run, item_size);
        if (found) return found;
    }
    return NULL;
}

void strides_scatter(const Strides *strides, void *storage, const Tensor *dense)
{
    walk(SCATTER, strides, storage, dense->data, &dense->shape, dtype_size(dense->dtype));
}

void strides_gather(const Strides *strides, const void *storage, Tensor *dense)
{
    walk(GATHER, strides, (char *)storage, dense->data, &dense->shape, dtype_size(dense->dtype));
}

void strides_fill(const Strides *strides, void *storage, int item_size, unsigned char byte)
{
    char element[sizeof(uint64_t)];
    memset(element, byte, sizeof element);
    walk(SCATTER, strides, storage, element, &(Shape){.rank = 0}, item_size);
}

const char *strides_find_change(const Strides *strides, const void *storage, const Tensor *dense)
{
    return walk(COMPARE, strides, (char *)storage, dense->data, &dense->shape, dtype_size(dense->dtype));
}

int64_t strides_locate(const Strides *strides, int64_t offset, Shape *index)
{
    int order[MAX_RANK] = {0};
    sort_axes(strides, order);
    index->rank = strides->shape.rank;
    for (int place = 0; place < index->rank; place++) {
        int axis = order[place];
        int64_t stride = strides->stride[axis];
        index->size[axis] = stride ? min_i64(offset / stride, strides->shape.size[axis] - 1) : 0;
        offset -= index->size[axis] * stride;
    }
    return offset;
}

bool tensor_repeats_along(const Tensor *tensor, int axis)
{
    const Shape *shape = &tensor->shape;
    if (tensor->numel == 0) return true;
    size_t step = (size_t)shape_product(shape, axis + 1, shape->rank) * (size_t)dtype_size(tensor->dtype);
    size_t block = step * (size_t)shape->size[axis];
    const char *data = tensor->data;
    for (size_t start = 0; start < tensor_bytes(tensor); start += block)
        if (memcmp(data + start, data + start + step, block - step) != 0) return false;
    return true;
}
