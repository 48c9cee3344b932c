/* The adjoints of take, gather and unfold: each adds a term to the place from which that copy would read it.
 * Sums and terms are both in a dtype_to_accumulate. A place gets its terms in their own order, whatever the
 * number of threads. Each function fails if an integer sum overflows. */
#pragma once

#include "tensor/move.h"

static inline DType dtype_to_accumulate(DType terms)
{
    if (dtype_is_float(terms)) return DTYPE_FLOAT64;
    return terms == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
}

bool tensor_index_add(Tensor *sums, const Tensor *terms, int axis, const Tensor *indices, Error *error);
bool tensor_scatter_add(Tensor *sums, const Tensor *terms, int axis, const Tensor *indices, Error *error);
bool tensor_add_windows(Tensor *sums, const Tensor *terms, Windows windows, Error *error);
