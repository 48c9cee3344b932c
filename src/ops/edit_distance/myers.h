/* Myers's bit-parallel step, in Hyyro's form. A file first defines Word, and add_words(a, b, width). */
#pragma once

/* For each row, whether the distance is one more or one less than in the neighbouring cell. */
typedef struct {
    Word plus, minus;
} Deltas;

/* Moves a block's vertical deltas on by a column, and gives its horizontal ones. The lowest bit of `above` is
 * the horizontal delta of the row above the block. */
ALWAYS_INLINE Deltas next_column(Deltas *vertical, Word matches, Deltas above, int width)
{
    Word plus = vertical->plus, minus = vertical->minus;
    Word free = matches | above.minus;
    Word sum = add_words(free & plus, plus, width);
    Word level = (sum ^ plus) | free | minus; /* the distance is that of the cell up and to the left */
    Deltas horizontal = {minus | ~(sum | plus | free), plus & (~sum | free)};
    Word shifted_plus = add_words(horizontal.plus, horizontal.plus, width) | above.plus;
    Word shifted_minus = add_words(horizontal.minus, horizontal.minus, width) | above.minus;
    *vertical = (Deltas){shifted_minus | ~(level | shifted_plus), shifted_plus & level};
    return horizontal;
}

ALWAYS_INLINE Deltas last_row(Deltas horizontal)
{
    return (Deltas){horizontal.plus >> 63, horizontal.minus >> 63};
}

/* The sum of the deltas of a block's first `rows` rows, at least one. */
ALWAYS_INLINE int64_t sum_of_deltas(uint64_t plus, uint64_t minus, int64_t rows)
{
    int64_t unused = max_i64(64 - rows, 0);
    return __builtin_popcountll(plus << unused) - __builtin_popcountll(minus << unused);
}
