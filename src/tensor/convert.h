/* Conversion between dtypes. Each element is rounded once, to nearest. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

void widen_to_double(DType dtype, const void *data, int64_t first, int64_t count, double *out);

/* Converts on the calling thread. False if `to` cannot hold some value, as scalar_store has it; the result is
 * then unspecified for an integer dtype, and not finite for a floating one. */
typedef bool Converter(DType to, void *restrict out, DType from, const void *restrict in, int64_t count);
DECLARE_TUNED(Converter, convert_elements);

static inline bool convert_elements(DType to, void *out, DType from, const void *in, int64_t count)
{
    return CHOOSE_TUNED(convert_elements)(to, out, from, in, count);
}

/* Fills `out`, which has as many elements as `in`. The error names the first value that does not fit. */
bool tensor_convert(Tensor *out, const Tensor *in, Error *error);

/* Fills `out` with 0, 1, 2, ... False if its dtype cannot hold them all. */
bool tensor_count_up(Tensor *out);

/* As tensor_convert to a floating dtype, but a number that is too large becomes infinite, or else NaN. */
void tensor_round(Tensor *out, const Tensor *in);
