/* A dense, row-major tensor. It owns nothing: whoever made it keeps its data and its LoD alive. */
#pragma once

#include "tensor/dtype.h"
#include "tensor/lod.h"
#include "tensor/shape.h"

typedef struct {
    DType dtype;
    bool read_only; /* an input while a kernel runs; its pages may be write-protected */
    Shape shape;
    int64_t numel;
    const Lod *lod; /* NULL for none */
    void *data;     /* aligned to one element, and no more; never NULL when there is data to run on */
} Tensor;

static inline size_t tensor_bytes(const Tensor *tensor)
{
    return (size_t)tensor->numel * (size_t)dtype_size(tensor->dtype);
}

static inline bool tensors_overlap(const Tensor *a, const Tensor *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return first < second + tensor_bytes(b) && second < first + tensor_bytes(a);
}

static inline Tensor tensor_over(void *data, DType dtype, const Shape *shape)
{
    return (Tensor){.dtype = dtype, .shape = *shape, .numel = shape_numel(shape), .data = data};
}
