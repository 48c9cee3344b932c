#pragma once

#include "base/isa.h"
#include "tensor/fold.h"

/* Running sums of float64, int64 or uint64; `out` may be `in`. Floats are summed with compensation. */
bool tensor_scan(Tensor *out, const Tensor *in, Span span, Error *error);

/* Scans `width` columns, at most a block, of rows that lie `stride` apart. */
typedef void ColumnScanner(double *out, const double *in, int64_t rows, int64_t width, int64_t stride);
DECLARE_TUNED(ColumnScanner, scan_columns);
