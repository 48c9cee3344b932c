/* Similar pairs, whose equal stretches can be skipped: common affixes, and Ukkonen's diagonal transitions. */
#include "ops/edit_distance/tuned.h"

#include <math.h>

enum { MOST_EDITS = 2048, CYCLES_PER_CELL = 4, TOKENS_PER_CYCLE = 4, LEAST_PROBE = 3 };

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
    pair->slack = pair->columns.length;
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
        int64_t run = common_prefix(rows.tokens + row, columns.tokens + row + diagonal, end - row);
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
    if (guess < pair->columns.length * 2 / 5) pair->slack = guess;
}
