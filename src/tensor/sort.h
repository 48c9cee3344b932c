#pragma once

#include "tensor/tensor.h"

/* Fills `order`, int64 of the shape of `in`, with the indices that sort each run along the axis. Equal
 * elements keep their order in both directions, and NaN is the largest. Fails for want of memory. */
bool tensor_argsort(Tensor *order, const Tensor *in, int axis, bool descending, Error *error);
