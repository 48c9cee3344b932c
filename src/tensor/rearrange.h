/* Writes out a tensor with some axes flipped or repeated, at about the speed of a copy whatever the shape.
 *
 * Neighbouring axes that move alike are merged. The innermost axes that fit in a vector together make a
 * tile, and the next axis is a run of tiles. One permutation, worked out once, then turns a vector loaded
 * from the source into a window of as many whole tiles as fit. For tuned*.c only. */
#pragma once

#include "base/isa.h"
#include "simd/vector.h"
#include "tensor/shape.h"

typedef enum { MOVE_NOTHING, MOVE_WORDS, MOVE_BYTES } LaneMove;

typedef struct {
    int64_t size;
    int64_t stride; /* in the source, in bytes: negative if flipped, 0 if repeated */
} StridedAxis;

typedef struct {
    const uint8_t *source;
    int64_t origin;                 /* the source offset of the first window */
    StridedAxis axes[MAX_RANK + 2]; /* innermost first; the bytes of an element are an axis too */
    int rank;
    int run_axis; /* the axes before it make the tile; `rank` if the whole output is one tile */
    LaneMove move;
    int64_t tile_bytes, window_tiles;
    int64_t ahead; /* from a window to the same one in a later run, to prefetch */
    uint8_t indices[2 * VECTOR_BYTES];
    int64_t tail_from; /* a load from this offset on reads `tail`, a padded copy of the source's end */
    uint8_t tail[2 * VECTOR_BYTES];
} Rearrangement;

/* `shape` is the output's, and is not empty. `flipped` and `repeated` have a bit for each such axis; along a
 * repeated axis the source has size 1. */
void TUNED(rearrange_plan)(Rearrangement *plan, const void *source, int element_size, const Shape *shape,
                           unsigned flipped, unsigned repeated);

/* Writes bytes [begin, end) of the output at `to`. */
void TUNED(rearrange)(const Rearrangement *plan, void *to, int64_t begin, int64_t end);

/* Where a byte of the output comes from, for a plan whose runs are plain copies (MOVE_NOTHING). */
const void *TUNED(rearrange_source)(const Rearrangement *plan, int64_t position);
