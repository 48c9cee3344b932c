/* Sums and extremes along one axis. Sums are pairwise, in an order that depends on the shape alone. */
#pragma once

#include "tensor/operation.h"
#include "tensor/tensor.h"

/* A tensor seen as [outer, length, inner], around the axis of that length. */
typedef struct {
    int64_t outer, length, inner;
} Span;

/* Stands for every axis at once. */
enum { ALL_AXES = -1 };

static inline Span span_of(const Tensor *tensor, int axis)
{
    if (axis == ALL_AXES) return (Span){1, tensor->numel, 1};
    const Shape *shape = &tensor->shape;
    return (Span){shape_product(shape, 0, axis), shape->size[axis],
                  shape_product(shape, axis + 1, shape->rank)};
}

/* Folds with OP_ADD, OP_MAXIMUM or OP_MINIMUM in the dtype of `out`, which must have loops and hold every
 * element of `in`. The length is not 0. Fails on overflow, or for want of memory. */
bool tensor_fold(Operation operation, Tensor *out, const Tensor *in, Span span, Error *error);

/* The first index of the extreme in each run of `length` elements, whose dtype must have loops. */
void tensor_locate(Operation operation, Tensor *out, const Tensor *in, int64_t length);
