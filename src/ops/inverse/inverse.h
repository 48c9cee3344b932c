/* The kernels of inverse and inverse_grad. */
#pragma once

#include "op/operator.h"

/* The first input, seen as `count` matrices of order `n`. An empty tensor has none. */
typedef struct {
    int64_t count, n;
} Matrices;

static inline Matrices matrices_of(const Call *call)
{
    const Shape *shape = &call->in[0]->shape;
    int64_t n = shape->size[shape->rank - 1];
    return (Matrices){n == 0 ? 0 : shape_product(shape, 0, shape->rank - 2), n};
}

Kernel inverse_reference, inverse_grad_reference;

/* The reference for the matrices [begin, end) of the batch. */
bool inverse_reference_range(const Call *call, int64_t begin, int64_t end, Error *error);

DECLARE_TUNED(Kernel, inverse_tuned);
DECLARE_TUNED(Kernel, inverse_grad_tuned);
