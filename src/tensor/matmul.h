/* Matrix products as NumPy has them: leading axes broadcast, and a vector counts as a row or a column. */
#pragma once

#include "tensor/tensor.h"

bool matmul_shape(const Shape *a, const Shape *b, Shape *result, Error *error);

/* All three are float32, or all float64. */
void matmul_floats(Tensor *out, const Tensor *a, const Tensor *b);

/* All three are of one integer dtype. Fails if it cannot hold an element of the product. */
bool matmul_integers(Tensor *out, const Tensor *a, const Tensor *b, Error *error);
