/* A strip of one pair's rows, with a block in each lane. The first block is in the highest lane, and each
 * lane runs one column behind the lane above, whose last row it needs. */
#include "ops/edit_distance/tiles.h"

typedef Words Word;
#define add_words add_fields
#include "ops/edit_distance/myers.h"

typedef struct {
    Tile tiles[STRIP_VECTORS][8];
    Words bottom; /* the bit of the strip's last row, in the last vector */
    int64_t lag;  /* of the last block behind the first */
    const Planes *planes;
} Strip;

static void pack_vector(Tile *tiles, Sequence rows, const Planes *planes)
{
    Sequence blocks[LANES];
    const Sequence *lanes[LANES];
    for (int block = 0; block < LANES; block++) {
        blocks[block] = sequence_from(rows, block * BLOCK);
        lanes[LANES - 1 - block] = &blocks[block];
    }
    for (int plane = 0; plane < planes->count; plane++)
        pack_tile(&tiles[plane], lanes, 0, (Words){0}, planes->bytes[plane], BLOCK);
}

/* The last row of a block, by its delta plus one. */
static const uint64_t NOT_PLUS_BIT[] = {1ULL << 63, 1ULL << 63, 0}, MINUS_BIT[] = {1ULL << 63, 0, 0};

ALWAYS_INLINE Horizontal from_delta(int64_t delta)
{
    return (Horizontal){splat_word(NOT_PLUS_BIT[delta + 1]), splat_word(MINUS_BIT[delta + 1])};
}

ALWAYS_INLINE int8_t delta_in_row(Horizontal horizontal, Words row)
{
    return (int8_t)(1 - have_common_bits(horizontal.not_plus, row) - have_common_bits(horizontal.minus, row));
}

ALWAYS_INLINE Words matches_at(const Strip *strip, const int64_t *newest, int vector, int planes)
{
    Words tokens = load_words(newest + 1 - (vector + 1) * LANES);
    return rows_matching_tokens(strip->tiles[vector], tokens, strip->planes, planes);
}

/* A delta of -1 from above passes through a fresh block and leaves it fresh, so that is what the blocks get
 * until their first column arrives. */
ALWAYS_INLINE void sweep(const Strip *strip, Sequence columns, int8_t *restrict deltas, int vectors,
                         int planes)
{
    Vertical vertical[STRIP_VECTORS];
    Horizontal horizontal[STRIP_VECTORS];
    Words matches[STRIP_VECTORS]; /* found a step ahead, so that no step waits for them */
    for (int v = 0; v < vectors; v++) {
        matches[v] = matches_at(strip, columns.tokens, v, planes);
        vertical[v] = (Vertical){~(Words){0}, {0}};
        horizontal[v] = from_delta(-1);
    }
    for (int64_t column = 0; column < columns.length + strip->lag; column++) {
        Horizontal higher = from_delta(deltas[column]);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            Horizontal above = {shift_lanes_down(horizontal[v].not_plus, higher.not_plus),
                                shift_lanes_down(horizontal[v].minus, higher.minus)};
            higher = horizontal[v];
            horizontal[v] = next_column(&vertical[v], matches[v], last_row(above), BLOCK);
            matches[v] = matches_at(strip, columns.tokens + column + 1, v, planes);
        }
        if (column >= strip->lag)
            deltas[column - strip->lag] = delta_in_row(horizontal[vectors - 1], strip->bottom);
    }
}

void TUNED(sweep_strip)(Sequence rows, Sequence columns, const Planes *planes, int8_t *deltas)
{
    Strip strip; /* too large to clear */
    strip.planes = planes;
    strip.lag = (rows.length - 1) / BLOCK;
    strip.bottom = (Words)(lane_numbers() == LANES - 1 - strip.lag % LANES) &
                   splat_word(1ULL << (rows.length - 1) % BLOCK);
    for (int v = 0; v <= strip.lag / LANES; v++)
        pack_vector(strip.tiles[v], sequence_from(rows, v * LANES * BLOCK), planes);
    if (strip.lag < LANES)
        WITH_PLANE_COUNT(planes->count, sweep, &strip, columns, deltas, 1);
    else
        WITH_PLANE_COUNT(planes->count, sweep, &strip, columns, deltas, STRIP_VECTORS);
}
