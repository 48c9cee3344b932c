#include "tensor/element.h"
#include "tensor/move.h"

/* Down the columns, so that the inner loop is the long one. */
ALWAYS_INLINE void copy_short_rows(int size, void *restrict out, const void *restrict in, Plane plane)
{
    for (int64_t column = 0; column < plane.columns; column++)
#pragma GCC unroll 4
        for (int64_t row = 0; row < plane.rows; row++)
            store_bits(size, out, row * plane.out_stride + column,
                       load_bits(size, in, row * plane.row_stride + column * plane.column_stride));
}

ALWAYS_INLINE void copy_row(int size, void *restrict out, const void *restrict in, int64_t stride,
                            int64_t count)
{
    if (stride == 1) {
        memcpy(out, in, (size_t)(count * size));
    } else if (stride == 0) {
        uint64_t bits = load_bits(size, in, 0);
        for (int64_t i = 0; i < count; i++) store_bits(size, out, i, bits);
    } else {
        /* Whole words of small elements take fewer stores. */
        int64_t group = 8 / size, i = 0;
        for (; size < 4 && i + group <= count; i += group) {
            uint64_t word = 0;
            for (int j = 0; j < group; j++) word |= load_bits(size, in, (i + j) * stride) << 8 * size * j;
            memcpy((char *)out + i * size, &word, sizeof word);
        }
        for (; i < count; i++) store_bits(size, out, i, load_bits(size, in, i * stride));
    }
}

ALWAYS_INLINE void copy_sized(int size, char *restrict out, const char *restrict in, Plane plane)
{
    if (plane.columns < 8 && plane.rows > plane.columns) {
        copy_short_rows(size, out, in, plane);
        return;
    }
    for (int64_t row = 0; row < plane.rows; row++)
        copy_row(size, out + row * plane.out_stride * size, in + row * plane.row_stride * size,
                 plane.column_stride, plane.columns);
}

void TUNED(copy_plane)(int size, void *restrict out, const void *restrict in, const Plane *plane)
{
    if (size >= 4 && plane->row_stride == 1 && plane->column_stride > 1 &&
        min_i64(plane->rows, plane->columns) > 4) {
        (size == 4 ? TUNED(transpose_plane_f32) : TUNED(transpose_plane_f64))(out, in, plane);
        return;
    }
    switch (size) {
    case 1: copy_sized(1, out, in, *plane); break;
    case 2: copy_sized(2, out, in, *plane); break;
    case 4: copy_sized(4, out, in, *plane); break;
    default: copy_sized(8, out, in, *plane); break;
    }
}
