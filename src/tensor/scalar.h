/* One element, as a value that any dtype widens to without loss. */
#pragma once

#include "tensor/dtype.h"

typedef struct {
    DTypeKind kind;
    union {
        uint64_t natural; /* KIND_UNSIGNED and KIND_BOOL */
        int64_t integer;
        double real;
    };
} Scalar;

Scalar scalar_load(DType dtype, const void *data, int64_t index);
double scalar_to_double(Scalar value);

/* While a kernel runs, a number that overflows a floating dtype becomes infinite, as it does in C. */
extern bool overflow_is_allowed;

/* Rounds to a floating dtype. False, storing nothing, if the dtype cannot hold the value: a fraction or an
 * integer out of range, a finite number that would overflow, or an infinity that it lacks. */
bool scalar_store(Scalar value, DType dtype, void *data, int64_t index);

/* As scalar_store for a floating dtype, but a number that is too large becomes infinite, or else NaN. */
void scalar_store_rounded(Scalar value, DType dtype, void *data, int64_t index);
