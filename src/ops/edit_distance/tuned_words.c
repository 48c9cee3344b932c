/* One short pair. Each column waits for the one before, so the steps run in plain registers, which answer
 * soonest; vectors only find the matches. */
#include "ops/edit_distance/tiles.h"

typedef uint64_t Word;
#define add_words(a, b, width) ((void)(width), (a) + (b))
#include "ops/edit_distance/myers.h"

enum { MOST_BLOCKS = MOST_WORD_ROWS / BLOCK, FEW_ROWS = 16 };

typedef Word Matches[MOST_WORD_ROWS];

/* Packing a tile would take longer than comparing whole tokens. */
static void match_few_rows(Matches matches, const Pair *pair)
{
    for (int64_t at = 0; at < pair->columns.length; at += LANES) {
        Words tokens = load_words_within(pair->columns.tokens, at, pair->columns.length, (Words){0});
        Words bits = {0}, bit = splat_word(1);
        for (int64_t row = 0; row < pair->rows.length; row++, bit += bit)
            bits |= (Words)(tokens == (uint64_t)pair->rows.tokens[row]) & bit;
        store_vector(matches + at, (VecU8)bits);
    }
}

/* Every lane has the same rows, and a column of its own. */
ALWAYS_INLINE void match_block(Matches matches, Sequence rows, Sequence columns, const Planes *planes,
                               int plane_count)
{
    Tile tiles[8];
    for (int plane = 0; plane < plane_count; plane++) {
        Words words[PIECE_VECTORS] = {0};
        pack_piece(words, rows, (Words){0}, planes->bytes[plane], 0, BLOCK);
        UNROLLED
        for (int i = 0; i < 8; i++) tiles[plane].vectors[i] = splat_word(words[i / LANES][i % LANES]);
    }
    for (int64_t at = 0; at < columns.length; at += LANES) {
        Words tokens = load_words_within(columns.tokens, at, columns.length, (Words){0});
        store_vector(matches + at, (VecU8)rows_matching_tokens(tiles, tokens, planes, plane_count));
    }
}

static void match_blocks(Matches *matches, const Pair *pair)
{
    Planes planes = planes_of_pair(pair);
    for (int64_t row = 0; row < pair->rows.length; row += BLOCK)
        WITH_PLANE_COUNT(planes.count, match_block, *matches++, sequence_from(pair->rows, row), pair->columns,
                         &planes);
}

ALWAYS_INLINE int64_t sweep(Matches *matches, const Pair *pair, int blocks)
{
    Vertical vertical[MOST_BLOCKS];
    for (int block = 0; block < blocks; block++) vertical[block] = (Vertical){~(Word)0, 0};
    for (int64_t column = 0; column < pair->columns.length; column++) {
        Horizontal above = {0};
        UNROLLED
        for (int block = 0; block < blocks; block++)
            above = last_row(next_column(&vertical[block], matches[block][column], above, BLOCK));
    }
    int64_t distance = pair->columns.length;
    for (int block = 0; block < blocks; block++)
        distance +=
            sum_of_deltas(vertical[block].plus, vertical[block].minus, pair->rows.length - block * BLOCK);
    return distance;
}

int64_t TUNED(distance_in_words)(const Pair *pair)
{
    Matches matches[MOST_BLOCKS];
    if (pair->rows.length <= FEW_ROWS)
        match_few_rows(matches[0], pair);
    else
        match_blocks(matches, pair);
    switch (divide_up(pair->rows.length, BLOCK)) {
    case 1: return sweep(matches, pair, 1);
    case 2: return sweep(matches, pair, 2);
    default: return sweep(matches, pair, MOST_BLOCKS);
    }
}
