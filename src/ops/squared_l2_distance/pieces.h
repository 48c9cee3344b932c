/* How the tuned kernels cut [N, D] into pieces that fit a stage: some whole rows, or a segment of a long one.
 * The cuts depend on the shape alone, and so does the order of every sum. */
#pragma once

#include "base/blocks.h"
#include "base/parallel.h"
#include "ops/squared_l2_distance/distance.h"
#include "simd/real.h"
#include "simd/stream.h"

enum {
    PIECE_LENGTH = STAGE_BYTES / sizeof(Real),
    /* Narrower rows would waste lanes, so a piece of them is treated as one long run. */
    WIDE_ROW = 4 * LANES,
};

/* A band is the rows of one piece, and has `segments` pieces. */
typedef struct {
    int64_t rows, width;
    int64_t band_rows, bands, segments;
} Cuts;

typedef struct {
    int64_t row, rows;
    int64_t column, width;
    int64_t start, length; /* as a run of elements */
} Piece;

static inline Cuts cut(int64_t rows, int64_t width)
{
    int64_t fit = max_i64(PIECE_LENGTH / width, 1);
    int64_t band_rows = min_i64(rows, fit > LANES ? fit - fit % LANES : fit);
    return (Cuts){rows, width, band_rows, divide_up(rows, band_rows), divide_up(width, PIECE_LENGTH)};
}

/* In pieces. Either kernel moves about three elements for each of X's. */
static inline int64_t grain_of(const Cuts *cuts)
{
    return parallel_memory_grain(cuts->bands * cuts->segments, 3 * (int64_t)STAGE_BYTES);
}

static inline Piece piece_at(const Cuts *cuts, int64_t band, int64_t segment)
{
    int64_t row = band * cuts->band_rows, rows = min_i64(cuts->band_rows, cuts->rows - row);
    int64_t column = segment * PIECE_LENGTH, width = min_i64(PIECE_LENGTH, cuts->width - column);
    return (Piece){row, rows, column, width, row * cuts->width + column, rows * width};
}

/* `count` is at most LANES. When it is the constant LANES, no mask remains. */
ALWAYS_INLINE Vec load_some(const Real *from, int64_t count)
{
    return __builtin_constant_p(count) && count == LANES ? vec_load(from) : vec_load_first(from, count);
}

ALWAYS_INLINE void store_some(Real *to, Vec vector, int64_t count)
{
    if (__builtin_constant_p(count) && count == LANES)
        vec_store(to, vector);
    else
        vec_store_first(to, vector, count);
}
