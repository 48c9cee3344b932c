/* Integer arithmetic one element at a time, wide enough to see every overflow. */
#pragma once

#include "tensor/operation.h"

typedef __int128 Wide;

Wide wide_load(DType dtype, const void *data, int64_t index);

/* False, storing nothing, if the dtype cannot hold the value. */
bool wide_store(Wide value, DType dtype, void *data, int64_t index);

/* OP_MULTIPLY or OP_POWER. False if a result does not fit, or an exponent is negative. */
bool exact_map(Operation operation, DType dtype, void *out, const void *const *in, int64_t count);
