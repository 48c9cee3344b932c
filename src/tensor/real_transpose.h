/* Transposes elements as wide as the type that real.h has chosen. Their bits are only moved. */
#pragma once

#include "simd/transpose.h"
#include "tensor/move.h"

void TUNED(REAL(transpose_plane))(void *restrict out, const void *restrict in, const Plane *plane)
{
    Plane p = *plane;
    for (int64_t row = 0; row < p.rows; row += LANES) {
        int64_t height = min_i64(LANES, p.rows - row);
        for (int64_t column = 0; column < p.columns; column += LANES) {
            int64_t width = min_i64(LANES, p.columns - column);
            Vec square[LANES];
            load_columns(square, (const Real *)in + column * p.column_stride + row, p.column_stride, width,
                         height);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                if (i < height)
                    vec_store_first((Real *)out + (row + i) * p.out_stride + column, square[i], width);
        }
    }
}
