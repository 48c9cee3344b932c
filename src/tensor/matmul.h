/* Matrix products as NumPy has them: leading axes broadcast, and a vector counts as a row or a column. */
#pragma once

#include "tensor/layout.h"
#include "tensor/tensor.h"

bool matmul_shape(const Shape *a, const Shape *b, Shape *result, Error *error);

/* Each m x n matrix of the result is a product over k terms. */
typedef struct {
    int64_t m, n, k;
    Layout batches; /* of the two factors, counted in matrices */
} MatmulPlan;

MatmulPlan matmul_plan(const Shape *result, const Shape *left, const Shape *right);

/* All three are float32, or all float64. */
void matmul_floats(Tensor *out, const Tensor *a, const Tensor *b);

/* All three are of one integer dtype. Fails if it cannot hold an element of the product. */
bool matmul_integers(Tensor *out, const Tensor *a, const Tensor *b, Error *error);
