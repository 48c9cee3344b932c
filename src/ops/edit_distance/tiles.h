/* Finds the rows that match a column's token, for a whole vector of rows at once.
 *
 * A tile holds one byte of the token of each row of a vector: row 8 b + i of a word lies in byte b of that
 * word in the tile's vector i. Comparing its eight vectors with a token therefore gives each row's bit in
 * place. */
#pragma once

#include "ops/edit_distance/tuned.h"

typedef struct {
    Words vectors[8];
} Tile;

enum { PIECE_VECTORS = 8 / LANES };

/* Calls `function`, whose last argument is the number of planes, with a constant for the usual numbers. */
#define WITH_PLANE_COUNT(count, function, ...) \
    ((count) == 1   ? function(__VA_ARGS__, 1) \
     : (count) == 2 ? function(__VA_ARGS__, 2) \
                    : function(__VA_ARGS__, count))

ALWAYS_INLINE Planes planes_of(Words differences)
{
    Planes planes = {.count = 1};
    for (uint64_t rest = or_of_lanes(differences) >> 8, byte = 1; rest; rest >>= 8, byte++)
        if (rest & 0xff) planes.bytes[planes.count++] = (int)byte;
    return planes;
}

ALWAYS_INLINE Words differences_from(Words sample, Sequence sequence)
{
    Words differences = {0};
    for (int64_t at = 0; at < sequence.length; at += LANES)
        differences |= load_words_within(sequence.tokens, at, sequence.length, sample) ^ sample;
    return differences;
}

ALWAYS_INLINE Planes planes_of_pair(const Pair *pair)
{
    Words sample = splat_word(pair->rows.tokens[0]);
    return planes_of(differences_from(sample, pair->rows) | differences_from(sample, pair->columns));
}

/* The length may come out negative, which counts as empty. */
ALWAYS_INLINE Sequence sequence_from(Sequence sequence, int64_t first)
{
    return (Sequence){sequence.tokens + first, sequence.length - first};
}

/* Adds `width` rows, from bit `first_bit` on, to the eight words that one lane has in a tile. Missing rows
 * copy `sample`. Returns the bits in which the tokens differ from that. */
ALWAYS_INLINE Words pack_piece(Words words[PIECE_VECTORS], Sequence piece, Words sample, int byte,
                               int first_bit, int width)
{
    Words differences = {0};
    UNROLLED
    for (int at = 0; at < width; at += LANES) {
        Words tokens = load_words_within(piece.tokens, at, piece.length, sample);
        differences |= tokens ^ sample;
        words[at % 8 / LANES] |= (tokens >> 8 * byte & 0xff) << (first_bit + at / 8 * 8);
    }
    return differences;
}

/* pack_piece for each field of a vector, from row `first` of its sequence on. */
ALWAYS_INLINE Words pack_tile(Tile *tile, const Sequence *const *sequences, int64_t first, Words sample,
                              int byte, int width)
{
    Words differences = {0};
    Vec squares[PIECE_VECTORS][LANES];
    for (int lane = 0; lane < LANES; lane++) {
        Words words[PIECE_VECTORS] = {0};
        UNROLLED
        for (int bit = 0; bit < 64; bit += width)
            differences |= pack_piece(words, sequence_from(**sequences++, first), sample, byte, bit, width);
        for (int part = 0; part < PIECE_VECTORS; part++) squares[part][lane] = (Vec)words[part];
    }
    for (int part = 0; part < PIECE_VECTORS; part++) {
        transpose_squares(squares[part], LANES);
        for (int i = 0; i < LANES; i++) tile->vectors[part * LANES + i] = (Words)squares[part][i];
    }
    return differences;
}

/* For each plane there is a tile, `stride` after the last, and a token whose byte fills each field. */
ALWAYS_INLINE Words matching_rows(const Tile *tiles, int64_t stride, const Words *tokens, int planes)
{
    if (planes == 1) return equal_byte_bits(tiles->vectors, tokens[0]);
    Words differences[8];
    UNROLLED
    for (int i = 0; i < 8; i++) differences[i] = tiles->vectors[i] ^ tokens[0];
    for (int plane = 1; plane < planes; plane++) {
        UNROLLED
        for (int i = 0; i < 8; i++) differences[i] |= tiles[plane * stride].vectors[i] ^ tokens[plane];
    }
    return equal_byte_bits(differences, (Words){0});
}

/* matching_rows for a whole token in each word. */
ALWAYS_INLINE Words rows_matching_tokens(const Tile *tiles, Words tokens, const Planes *planes,
                                         int plane_count)
{
    Words bytes[8];
    bytes[0] = spread_byte(tokens, 0, 64);
    for (int plane = 1; plane < plane_count; plane++)
        bytes[plane] = spread_byte(tokens, planes->bytes[plane], 64);
    return matching_rows(tiles, 1, bytes, plane_count);
}
