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

/* Indexed by a delta plus one: it in the last row of a block. */
static const uint64_t MINUS_BIT[] = {1ULL << 63, 0, 0}, PLUS_BIT[] = {0, 0, 1ULL << 63};

/* A delta of -1 from above passes through a fresh block and leaves it fresh, so that is what the blocks get
 * until their first column arrives. */
ALWAYS_INLINE void sweep(const Strip *strip, Sequence columns, int8_t *restrict deltas, int vectors,
                         int planes)
{
    Deltas vertical[STRIP_VECTORS], horizontal[STRIP_VECTORS];
    for (int v = 0; v < vectors; v++) {
        vertical[v] = (Deltas){~(Words){0}, {0}};
        horizontal[v] = (Deltas){{0}, ~(Words){0}};
    }
    for (int64_t column = 0; column < columns.length + strip->lag; column++) {
        Deltas higher = {splat_word(PLUS_BIT[deltas[column] + 1]), splat_word(MINUS_BIT[deltas[column] + 1])};
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            Deltas above = {shift_lanes_down(horizontal[v].plus, higher.plus),
                            shift_lanes_down(horizontal[v].minus, higher.minus)};
            Words tokens = load_words(columns.tokens + column + 1 - (v + 1) * LANES);
            Words matches = rows_matching_tokens(strip->tiles[v], tokens, strip->planes, planes);
            higher = horizontal[v];
            horizontal[v] = next_column(&vertical[v], matches, last_row(above), BLOCK);
        }
        if (column >= strip->lag)
            deltas[column - strip->lag] =
                (int8_t)(have_common_bits(horizontal[vectors - 1].plus, strip->bottom) -
                         have_common_bits(horizontal[vectors - 1].minus, strip->bottom));
    }
}

void TUNED(sweep_strip)(Sequence rows, Sequence columns, const Planes *planes, int8_t *deltas)
{
    Strip strip;
    strip.planes = planes;
    strip.lag = (rows.length - 1) / BLOCK;
    strip.bottom =
        (Words)(lane_numbers() == LANES - 1 - strip.lag % LANES) & 1ULL << (rows.length - 1) % BLOCK;
    for (int v = 0; v <= strip.lag / LANES; v++)
        pack_vector(strip.tiles[v], sequence_from(rows, v * LANES * BLOCK), planes);
    if (strip.lag < LANES)
        WITH_PLANE_COUNT(planes->count, sweep, &strip, columns, deltas, 1);
    else
        WITH_PLANE_COUNT(planes->count, sweep, &strip, columns, deltas, STRIP_VECTORS);
}
