/* Numbers that are all small multiples of one power of two: their sums and products need no rounding. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

/* The largest power of two that divides every finite element, and their largest magnitude. False as soon as
 * the second is more than `most_steps` times the first. */
typedef bool GridFinder(const Tensor *tensor, double most_steps, double *quantum, double *magnitude);
DECLARE_TUNED(GridFinder, find_grid);
