/* Transposes in registers, for the type that real.h has chosen. */
#pragma once

#include "simd/real.h"

/* Shuffles are cheapest within 16 bytes, so those are interleaved first and then moved whole. */
#define PIECE (128 / REAL_BITS)
#define INTERLEAVED(lane, half) \
    ((lane) / PIECE * PIECE + (lane) % PIECE / 2 + (half)*PIECE / 2 + (lane) % 2 * LANES)
#define LOW_BLOCKS(lane, size) ((lane) & (size) ? (lane) - (size) + LANES : (lane))
#define HIGH_BLOCKS(lane, size) ((lane) & (size) ? (lane) + LANES : ((lane) + (size)) % LANES)
#define SHUFFLE(a, b, f, x) __builtin_shufflevector(a, b, EACH_LANE(f, x))
#define BLOCKS(a, b, f, size) \
    ((size) == 2 ? SHUFFLE(a, b, f, 2) : (size) == 4 ? SHUFFLE(a, b, f, 4) : SHUFFLE(a, b, f, 8))

ALWAYS_INLINE void transpose_pieces(Vec *rows)
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(PIECE); round++) {
        Vec mixed[PIECE];
        UNROLLED
        for (int i = 0; i < PIECE / 2; i++) {
            mixed[2 * i] = SHUFFLE(rows[i], rows[i + PIECE / 2], INTERLEAVED, 0);
            mixed[2 * i + 1] = SHUFFLE(rows[i], rows[i + PIECE / 2], INTERLEAVED, 1);
        }
        UNROLLED
        for (int i = 0; i < PIECE; i++) rows[i] = mixed[i];
    }
}

/* Transposes each `size` x `size` square of `size` vectors. The size is a constant: 1, or a power of two from
 * PIECE to LANES. */
ALWAYS_INLINE void transpose_squares(Vec *rows, int size)
{
    UNROLLED
    for (int i = 0; i + PIECE <= size; i += PIECE) transpose_pieces(rows + i);
    UNROLLED
    for (int level = __builtin_ctz(PIECE); level < __builtin_ctz(size); level++) {
        UNROLLED
        for (int pair = 0; pair < size / 2; pair++) {
            int block = 1 << level, i = pair + (pair & -block);
            Vec upper = rows[i], lower = rows[i + block];
            rows[i] = BLOCKS(upper, lower, LOW_BLOCKS, block);
            rows[i + block] = BLOCKS(upper, lower, HIGH_BLOCKS, block);
        }
    }
}

/* Reads up to LANES rows of up to LANES elements, and gives their columns. What is absent counts as zero. */
ALWAYS_INLINE void load_columns(Vec *columns, const Real *from, int64_t stride, int64_t rows, int64_t width)
{
    UNROLLED
    for (int i = 0; i < LANES; i++)
        columns[i] = i < rows ? vec_load_first(from + i * stride, width) : (Vec){0};
    transpose_squares(columns, LANES);
}

/* The reverse of load_columns. */
ALWAYS_INLINE void store_columns(const Vec *columns, Real *to, int64_t stride, int64_t rows, int64_t width)
{
    Vec square[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++) square[i] = columns[i];
    transpose_squares(square, LANES);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (i < rows) vec_store_first(to + i * stride, square[i], width);
}

/* Writes the columns of up to LANES rows, each as one vector, `to_stride` apart. Their number is rounded up
 * to a multiple of LANES. */
ALWAYS_INLINE void transpose_rows(Real *to, int64_t to_stride, const Real *from, int64_t stride, int64_t rows,
                                  int64_t width)
{
    for (int64_t j = 0; j < width; j += LANES) {
        Vec square[LANES];
        load_columns(square, from + j, stride, rows, min_i64(width - j, LANES));
        UNROLLED
        for (int i = 0; i < LANES; i++) vec_store(to + (j + i) * to_stride, square[i]);
    }
}
