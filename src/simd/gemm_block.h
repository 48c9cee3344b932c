/* The inner part of a matrix product, for a tuned kernel that arranges its own operands, caches and threads.
 */
#pragma once

#include "simd/real.h"

/* A tile of C stays in registers. A strip is the columns of B that one tile needs. */
enum { TILE_ROWS = 6, TILE_VECTORS = VECTOR_REGISTERS / 8, STRIP = TILE_VECTORS * LANES };

/* C = alpha A B, or C += that, with k >= 1. The rows of B must be readable up to a whole number of vectors.
 */
typedef struct {
    int64_t m, n, k;
    const Real *a, *b;
    Real *c;
    int64_t a_row, a_column, b_row, b_strip, c_row; /* distances, in elements */
    Real alpha;
    bool accumulate;
} Block;

#define multiply_block TUNED(REAL(multiply_block))
void multiply_block(const Block *block);
