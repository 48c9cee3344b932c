/* Similar pairs, whose equal stretches can be skipped: common affixes, and Ukkonen's diagonal transitions. */
#include "ops/edit_distance/tuned.h"

#include <math.h>

enum { MOST_EDITS = 2048, CYCLES_PER_CELL = 6, TOKENS_PER_CYCLE = 4, LEAST_PROBE = 3 };
/* So many equal tokens in a row are no accident. Searching for them pays only in long pairs. */
enum { STRETCH = 24, LEAST_SEARCHED = 400 };

ALWAYS_INLINE int64_t common_prefix(const int64_t *a, const int64_t *b, int64_t limit)
{
    int64_t at = 0;
    for (; at + LANES <= limit; at += LANES) {
        unsigned differing = differing_lanes(load_words(a + at), load_words(b + at));
        if (differing) return at + __builtin_ctz(differing);
    }
    while (at < limit && a[at] == b[at]) at++;
    return at;
}

/* common_prefix where it is nearly always 0 or 1. */
ALWAYS_INLINE int64_t short_common_prefix(const int64_t *a, const int64_t *b, int64_t limit)
{
    if (__builtin_expect(limit >= 2 && ((a[0] ^ b[0]) | (a[1] ^ b[1])) != 0, 1)) return a[0] == b[0];
    return common_prefix(a, b, limit);
}

static int64_t common_suffix(const int64_t *a_end, const int64_t *b_end, int64_t limit)
{
    int64_t at = 0;
    for (; at + LANES <= limit; at += LANES) {
        unsigned differing = differing_lanes(load_words(a_end - at - LANES), load_words(b_end - at - LANES));
        if (differing) return at + __builtin_clz(differing) - (32 - LANES);
    }
    while (at < limit && a_end[-1 - at] == b_end[-1 - at]) at++;
    return at;
}

void TUNED(trim_affixes)(Pair *pair)
{
    Sequence rows = pair->rows, columns = pair->columns;
    int64_t prefix = common_prefix(rows.tokens, columns.tokens, columns.length);
    int64_t suffix =
        common_suffix(rows.tokens + rows.length, columns.tokens + columns.length, columns.length - prefix);
    pair->rows = (Sequence){rows.tokens + prefix, rows.length - prefix - suffix};
    pair->columns = (Sequence){columns.tokens + prefix, columns.length - prefix - suffix};
    pair->threshold = pair->columns.length;
}

typedef struct {
    int64_t *furthest; /* by diagonal, column minus row: the last row that `edits` edits reach */
    int64_t edits;
    int64_t best_row;
    int64_t matched; /* tokens that were compared and equal */
} Front;

static void allow_another_edit(Front *front, Sequence rows, Sequence columns)
{
    int64_t edits = ++front->edits, *furthest = front->furthest, best_row = 0, matched = 0;
    furthest[-edits] = furthest[edits] = furthest[edits + 1] = -1;
    int64_t left = -1;
    for (int64_t diagonal = -edits; diagonal <= edits; diagonal++) {
        int64_t end = min_i64(rows.length, columns.length - diagonal);
        int64_t row = min_i64(max_i64(left, max_i64(furthest[diagonal], furthest[diagonal + 1]) + 1), end);
        int64_t run = short_common_prefix(rows.tokens + row, columns.tokens + row + diagonal, end - row);
        left = furthest[diagonal];
        furthest[diagonal] = row + run;
        best_row = max_i64(best_row, row + run);
        matched += run;
    }
    front->best_row = best_row;
    front->matched += matched;
}

/* The edits that the pair needs if it goes on as it began. */
static double projected_edits(const Front *front, const Pair *pair)
{
    return (double)front->edits * (double)pair->columns.length / (double)front->best_row;
}

/* How far the nearest copy of the stretch at `column` lies outside the corners' diagonals; at most `reach`.
 */
static int64_t stray_of_stretch(const Pair *pair, int64_t column, int64_t reach)
{
    const int64_t *stretch = pair->columns.tokens + column, *rows = pair->rows.tokens;
    int64_t gap = length_gap(pair), end = min_i64(column + gap + reach, pair->rows.length - STRETCH - LANES);
    int64_t stray = reach;
    for (int64_t first = column - reach; first < end && stray > 0; first += LANES) {
        Words differences = {0};
        for (int i = 0; i < 4; i++) differences |= load_words(rows + first + i) ^ (uint64_t)stretch[i];
        for (unsigned lanes = differing_lanes(differences, (Words){0}) ^ ((1U << LANES) - 1); lanes;
             lanes &= lanes - 1) {
            int64_t row = first + __builtin_ctz(lanes);
            if (common_prefix(rows + row, stretch, STRETCH) == STRETCH)
                stray = min_i64(stray, max_i64(column - row, row - column - gap));
        }
    }
    return max_i64(stray, 0);
}

/* Sequences that begin differently may still be alike further on, which a shared stretch gives away. */
static int64_t guess_from_stretches(const Pair *pair)
{
    int64_t columns = pair->columns.length, reach = columns / 8;
    for (int64_t quarter = 1; quarter <= 3 && columns > LEAST_SEARCHED; quarter++) {
        int64_t stray = stray_of_stretch(pair, columns * quarter / 4, reach);
        if (stray < reach) return 2 * stray + columns / 32 + STRETCH;
    }
    return columns;
}

/* The first tokens differ, since the pair was trimmed. Runs count towards the cost, because in repetitive
 * sequences every diagonal has long ones. */
void TUNED(follow_diagonals)(Pair *pair, int64_t cycles)
{
    int64_t furthest[2 * MOST_EDITS + 2], gap = length_gap(pair);
    int64_t affordable = (int64_t)sqrt((double)cycles / CYCLES_PER_CELL);
    int64_t most_edits = min_i64(min_i64(2 * affordable, MOST_EDITS), pair->columns.length);
    Front front = {.furthest = furthest + MOST_EDITS};
    front.furthest[0] = 0;
    do {
        allow_another_edit(&front, pair->rows, pair->columns);
        if (gap <= front.edits && front.furthest[-gap] == pair->rows.length) {
            pair->distance = front.edits;
            return;
        }
        if (front.edits >= LEAST_PROBE + affordable / 8 &&
            (gap > affordable || projected_edits(&front, pair) > 1.25 * (double)affordable))
            break;
    } while (front.edits < most_edits && front.matched / TOKENS_PER_CYCLE < cycles);
    int64_t guess = (int64_t)(1.25 * projected_edits(&front, pair));
    pair->threshold = guess < pair->columns.length * 2 / 5 ? guess : guess_from_stretches(pair);
}
