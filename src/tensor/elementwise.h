/* Elementwise operations with broadcasting. */
#pragma once

#include "tensor/operation.h"
#include "tensor/tensor.h"

/* Works in `dtype`, which must be the operation_dtype of the operands. `out` has their broadcast shape, and
 * that dtype or bool. Fails if an integer result does not exist or fit. */
bool tensor_elementwise(Operation operation, DType dtype, Tensor *out, const Tensor *const *in, Error *error);
