/* The parts of the tuned kernel, for one instruction set.
 *
 * All speak of the table of distances between prefixes, with a row for each token of the longer sequence and
 * a column for each token of the shorter. A block is 64 rows. A pair's distance is at least the gap between
 * its lengths, and the rest is its excess. A path with an excess of at most `threshold` strays at most
 * threshold / 2 diagonals beyond those of the two corners, so a result within that threshold proves that band
 * wide enough. */
#pragma once

#include "ops/edit_distance/edit_distance.h"
#include "simd/words.h"

enum {
    UNSETTLED = -1,
    BLOCK = 64,
    CYCLES_PER_CELL = 8,
    MOST_WORD_ROWS = 3 * BLOCK,
    STRIP_VECTORS = 2,
    STRIP_ROWS = STRIP_VECTORS * LANES * BLOCK,
    STRIP_MARGIN = STRIP_VECTORS * LANES,
};

typedef struct {
    Sequence rows, columns;
    int64_t threshold; /* a guess at the excess, which is never above the number of columns */
    int64_t distance;
} Pair;

ALWAYS_INLINE int64_t length_gap(const Pair *pair)
{
    return pair->rows.length - pair->columns.length;
}

/* The bytes in which tokens differ from each other. Only these are compared, so that no token is ever hashed.
 */
typedef struct {
    int count;
    int bytes[8]; /* the first is always 0 */
} Planes;

/* tuned_diagonals.c: drops the tokens that both sequences start or end with. */
void TUNED(trim_affixes)(Pair *pair);
/* Settles the pair if that takes about `affordable` edits or fewer, and otherwise sets its threshold. The
 * cells that it visits are half the square of the edits. */
void TUNED(follow_diagonals)(Pair *pair, int64_t affordable);

/* tuned_words.c: the distance of a pair of at most MOST_WORD_ROWS rows and at least one column. */
int64_t TUNED(distance_in_words)(const Pair *pair);

/* tuned_lanes.c: a group of pairs side by side, in fields of `width` bits; those with more rows than that
 * need a width of 64. A pair whose threshold proves too small gets one that is enough. False if memory ran
 * out.
 */
bool TUNED(settle_in_lanes)(Pair *const *pairs, int count, int width);

/* tuned_band.c: one pair of any size, on two threads if `split`. False if memory ran out. */
bool TUNED(settle_in_band)(Pair *pair, bool split);

/* tuned_strip.c: turns the horizontal deltas above at most STRIP_ROWS rows into those below them, the
 * distance growing by one with each row at the left edge. STRIP_MARGIN tokens on either side of the columns,
 * and as many deltas after them, must be readable. */
void TUNED(sweep_strip)(Sequence rows, Sequence columns, const Planes *planes, int8_t *deltas);
