/* What tuned_f32.c and tuned_f64.c give to tuned.c. The batch is not empty. */
#pragma once

#include "ops/inverse/inverse.h"

/* False if some matrices need the fallback (see fallback.h). Their results then start with a NaN. */
typedef bool TypedInverse(const void *input, void *output, Matrices batch);
DECLARE_TUNED(TypedInverse, invert_f32);
DECLARE_TUNED(TypedInverse, invert_f64);

/* False if memory ran out. */
typedef bool TypedGradient(const void *output, const void *d_output, void *d_input, Matrices batch);
DECLARE_TUNED(TypedGradient, gradient_f32);
DECLARE_TUNED(TypedGradient, gradient_f64);
