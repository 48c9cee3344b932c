/* multiply_block, tile by tile. */
#pragma once

#include "simd/gemm_block.h"

/* Only a tile's last vector can be partial. */
ALWAYS_INLINE void finish_vector(Real *c, Vec sum, Vec alpha, bool accumulate, int64_t width)
{
    if (width >= LANES)
        vec_store(c, accumulate ? vec_fma(sum, alpha, vec_load(c)) : sum * alpha);
    else
        vec_store_first(c, accumulate ? vec_fma(sum, alpha, vec_load_first(c, width)) : sum * alpha, width);
}

SPECIALISED void multiply_tile(const Block *block, const Real *a, const Real *b, Real *c, int64_t width,
                               int rows, int vectors)
{
    const int64_t a_row = block->a_row, a_column = block->a_column, b_row = block->b_row,
                  c_row = block->c_row;
    Vec sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++) sums[i][j] = (Vec){0};
    }
    int64_t left = block->k;
    do {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            Vec factor = vec_splat(a[i * a_row]);
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i][j] = vec_fma(factor, vec_load(b + j * LANES), sums[i][j]);
        }
        a += a_column;
        b += b_row;
    } while (--left > 0);
    const Vec alpha = vec_splat(block->alpha);
    const bool accumulate = block->accumulate;
    UNROLLED
    for (int i = 0; i < rows; i++, c += c_row) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            finish_vector(c + j * LANES, sums[i][j], alpha, accumulate,
                          j < vectors - 1 ? LANES : width - j * LANES);
    }
}

ALWAYS_INLINE void multiply_rows(const Block *block, int64_t first, int rows)
{
    const Real *a = block->a + first * block->a_row, *b = block->b;
    Real *c = block->c + first * block->c_row;
    for (int64_t width = block->n; width > 0; width -= STRIP, b += block->b_strip, c += STRIP) {
        if (width > STRIP - LANES)
            multiply_tile(block, a, b, c, width, rows, TILE_VECTORS);
        else if (width <= LANES)
            multiply_tile(block, a, b, c, width, rows, 1);
        else if (TILE_VECTORS > 2 && width <= 2 * LANES)
            multiply_tile(block, a, b, c, width, rows, 2);
        else if (TILE_VECTORS > 3)
            multiply_tile(block, a, b, c, width, rows, TILE_VECTORS - 1);
    }
}

void multiply_block(const Block *block)
{
    for (int64_t row = 0; row < block->m;) {
        int64_t left = block->m - row;
        if (left >= TILE_ROWS && left != 8) {
            multiply_rows(block, row, TILE_ROWS);
            row += TILE_ROWS;
        } else if (left >= 4) {
            multiply_rows(block, row, 4);
            row += 4;
        } else if (left >= 2) {
            multiply_rows(block, row, 2);
            row += 2;
        } else {
            multiply_rows(block, row++, 1);
        }
    }
}
