/* Integer arithmetic one element at a time, wide enough to see every overflow. */
#pragma once

#include "tensor/element.h"
#include "tensor/operation.h"

typedef __int128 Wide;

ALWAYS_INLINE Wide wide_load(DType dtype, const void *data, int64_t index)
{
    int64_t value = load_integer(dtype, data, index);
    return dtype == DTYPE_UINT64 ? (Wide)(uint64_t)value : value;
}

/* False, storing nothing, if the dtype cannot hold the value. */
ALWAYS_INLINE bool wide_store(Wide value, DType dtype, void *data, int64_t index)
{
    if (value < integer_lowest(dtype) || value > integer_highest(dtype)) return false;
    store_bits(integer_size(dtype), data, index, (uint64_t)value);
    return true;
}

/* OP_MULTIPLY or OP_POWER. False if a result does not fit, or an exponent is negative. */
bool exact_map(Operation operation, DType dtype, void *out, const void *const *in, int64_t count);

/* OP_FLOOR_DIVIDE or OP_MODULO. False if a divisor is 0, or a quotient does not fit. */
bool exact_divide(Operation operation, DType dtype, void *out, const void *const *in, int64_t count);
