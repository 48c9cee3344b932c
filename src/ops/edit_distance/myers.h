/* Myers's bit-parallel step. A file first defines Word, and add_words(a, b, width). */
#pragma once

/* For each row, whether the distance is one more or one less than in the row above. */
typedef struct {
    Word plus, minus;
} Vertical;

/* The same beside the column before. Keeping `plus` inverted saves every negation, and makes +1 all zeros. */
typedef struct {
    Word not_plus, minus;
} Horizontal;

/* Moves a block on by a column. The lowest bits of `above` belong to the row above the block. */
ALWAYS_INLINE Horizontal next_column(Vertical *vertical, Word matches, Horizontal above, int width)
{
    Word plus = vertical->plus, minus = vertical->minus;
    Word seeds = matches | above.minus, level = matches | minus;
    /* The sum carries each seed, a cell no higher than its upper left neighbour, down a run of +1. */
    Word sum = add_words(seeds & plus, plus, width);
    Horizontal horizontal = {(sum | (plus | seeds)) & ~minus, plus & (~sum | seeds)};
    Word not_plus = add_words(horizontal.not_plus, horizontal.not_plus, width) | above.not_plus;
    Word shifted_minus = add_words(horizontal.minus, horizontal.minus, width) | above.minus;
    *vertical = (Vertical){shifted_minus | (not_plus & ~level), level & ~not_plus};
    return horizontal;
}

ALWAYS_INLINE Horizontal last_row(Horizontal horizontal)
{
    return (Horizontal){horizontal.not_plus >> 63, horizontal.minus >> 63};
}

/* The sum of the deltas of a block's first `rows` rows, at least one. */
ALWAYS_INLINE int64_t sum_of_deltas(uint64_t plus, uint64_t minus, int64_t rows)
{
    int64_t unused = max_i64(64 - rows, 0);
    return __builtin_popcountll(plus << unused) - __builtin_popcountll(minus << unused);
}
