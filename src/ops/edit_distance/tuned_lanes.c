/* A group of pairs, one in each field of a vector. */
#include "base/blocks.h"
#include "ops/edit_distance/tiles.h"

typedef Words Word;
#define add_words add_fields
#include "ops/edit_distance/myers.h"

enum { MOST_FIELDS = LANES * 4 };

typedef struct {
    const Sequence *rows[MOST_FIELDS], *columns[MOST_FIELDS];
    Words column_counts;
    int64_t most_rows, most_columns;
    int64_t above, below;           /* how many rows the band reaches from the main diagonal */
    int64_t row_blocks, tile_count; /* a plane has the tiles of the rows, then those of the columns */
    Tile *tiles;
} Group;

/* Spare fields repeat the first pair. */
ALWAYS_INLINE void gather(Group *group, Pair *const *pairs, int count, int width)
{
    int64_t most_rows = 0, most_columns = 0, threshold = 0, gap = 0;
    for (int field = 0; field < LANES * 64 / width; field++) {
        const Pair *pair = pairs[field < count ? field : 0];
        group->rows[field] = &pair->rows;
        group->columns[field] = &pair->columns;
        memcpy((char *)&group->column_counts + field * width / 8, &pair->columns.length, width / 8);
        most_rows = max_i64(most_rows, pair->rows.length);
        most_columns = max_i64(most_columns, pair->columns.length);
        threshold = max_i64(threshold, pair->threshold);
        gap = max_i64(gap, length_gap(pair));
    }
    group->most_rows = most_rows;
    group->most_columns = most_columns;
    group->above = threshold / 2;
    group->below = threshold / 2 + gap;
}

ALWAYS_INLINE Words pack_plane(const Group *group, Tile *tiles, Words sample, int byte, int width)
{
    Words differences = {0};
    for (int64_t index = 0; index < group->tile_count; index++) {
        bool of_rows = index < group->row_blocks;
        differences |= pack_tile(&tiles[index], of_rows ? group->rows : group->columns,
                                 (of_rows ? index : index - group->row_blocks) * BLOCK, sample, byte, width);
    }
    return differences;
}

/* Packing the lowest byte shows which others are needed. Returns the number of planes. */
ALWAYS_INLINE int pack(const Group *group, int width)
{
    Words sample = splat_word(group->rows[0]->tokens[0]);
    Planes planes = planes_of(pack_plane(group, group->tiles, sample, 0, width));
    for (int plane = 1; plane < planes.count; plane++)
        pack_plane(group, group->tiles + plane * group->tile_count, sample, planes.bytes[plane], width);
    return planes.count;
}

/* Moves blocks [first, end) on by a column. A pair's deltas stand still after its last column. */
ALWAYS_INLINE void sweep_column(const Group *group, Vertical *restrict vertical, uint64_t column,
                                Words position, int64_t first, int64_t end, int width, int planes)
{
    const Tile *rows = group->tiles, *columns = rows + group->row_blocks + column / BLOCK;
    int64_t stride = group->tile_count;
    Words tokens[8], counts = group->column_counts;
    for (int plane = 0; plane < planes; plane++)
        tokens[plane] = spread_byte(columns[plane * stride].vectors[column % 8], column % BLOCK / 8, width);
    Horizontal above = {0};
    for (int64_t block = first; block < end; block++) {
        Vertical next = vertical[block];
        above =
            last_row(next_column(&next, matching_rows(rows + block, stride, tokens, planes), above, width));
        vertical[block].plus = select_below(position, counts, next.plus, vertical[block].plus, width);
        vertical[block].minus = select_below(position, counts, next.minus, vertical[block].minus, width);
    }
}

/* Blocks outside the band keep their deltas, which then stand for paths along the band's edges. */
ALWAYS_INLINE void sweep(const Group *group, Vertical *restrict vertical, int width, bool one_block,
                         int planes)
{
    int64_t blocks = one_block ? 1 : group->row_blocks, first = 0, end = 1;
    for (int64_t block = 0; block < blocks; block++) vertical[block] = (Vertical){~(Words){0}, {0}};
    Words position = {0};
    for (int64_t column = 0; column < group->most_columns; column++, position += splat_field(1, width)) {
        while (end < blocks && end * BLOCK <= column + group->below) end++;
        first += !one_block && (first + 1) * BLOCK <= column - group->above;
        sweep_column(group, vertical, column, position, first, end, width, planes);
    }
}

ALWAYS_INLINE uint64_t field_of(const Words *words, int field, int width)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)words + field * width / 8, width / 8);
    return value;
}

ALWAYS_INLINE int64_t block_sum(const Vertical *vertical, int field, int64_t rows, int width)
{
    return sum_of_deltas(field_of(&vertical->plus, field, width), field_of(&vertical->minus, field, width),
                         rows);
}

ALWAYS_INLINE void settle_short(Pair *const *pairs, int count, int width)
{
    Tile tiles[8 * 2];
    Vertical vertical;
    Group group;
    gather(&group, pairs, count, width);
    group.row_blocks = 1;
    group.tile_count = 2;
    group.tiles = tiles;
    int planes = pack(&group, width);
    WITH_PLANE_COUNT(planes, sweep, &group, &vertical, width, true);
    for (int field = 0; field < count; field++)
        pairs[field]->distance =
            pairs[field]->columns.length + block_sum(&vertical, field, pairs[field]->rows.length, width);
}

static void judge(Pair *pair, const Group *group, const Vertical *vertical, int field)
{
    int64_t distance = pair->columns.length;
    for (int64_t row = 0; row < pair->rows.length; row += BLOCK)
        distance += block_sum(vertical++, field, pair->rows.length - row, BLOCK);
    pair->threshold = min_i64(distance - length_gap(pair), pair->columns.length);
    if (pair->threshold / 2 <= group->above) pair->distance = distance;
}

static bool settle_long(Pair *const *pairs, int count)
{
    Group group;
    gather(&group, pairs, count, BLOCK);
    group.row_blocks = divide_up(group.most_rows, BLOCK);
    group.tile_count = group.row_blocks + divide_up(group.most_columns, BLOCK);
    group.tiles = scratch_alloc(8 * group.tile_count * sizeof(Tile) + group.row_blocks * sizeof(Vertical));
    if (!group.tiles) return false;
    Vertical *vertical = (Vertical *)(group.tiles + 8 * group.tile_count);
    int planes = pack(&group, BLOCK);
    WITH_PLANE_COUNT(planes, sweep, &group, vertical, BLOCK, false);
    for (int field = 0; field < count; field++) judge(pairs[field], &group, vertical, field);
    scratch_free(group.tiles);
    return true;
}

bool TUNED(settle_in_lanes)(Pair *const *pairs, int count, int width)
{
    if (pairs[0]->rows.length > BLOCK) return settle_long(pairs, count);
    if (width == 16)
        settle_short(pairs, count, 16);
    else if (width == 32)
        settle_short(pairs, count, 32);
    else
        settle_short(pairs, count, 64);
    return true;
}
