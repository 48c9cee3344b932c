/* Similar pairs, whose equal stretches can be skipped: common affixes, and Ukkonen's diagonal transitions.
 *
 * A front holds the furthest row on each diagonal that some number of edits reaches. One grows from each
 * corner, an edit at a time. When they first meet on a diagonal, their edits sum to the distance, and they
 * have visited half the cells that one front would. */
#include "base/parallel.h"
#include "ops/edit_distance/tuned.h"

#include <math.h>

enum { MOST_FRONT_EDITS = 1024, TOKENS_PER_CYCLE = 4, LEAST_PROBE = 3, LEAST_SHARED_TRIM = 25000 };
/* So many equal tokens in a row are no accident. Searching for them pays only in long pairs. */
enum { STRETCH = 24, LEAST_SEARCHED = 400 };

/* A constant: the sign of a step through the tokens. Going backward, pointers and rows count from the end. */
typedef enum { FORWARD = 1, BACKWARD = -1 } Direction;

/* How many of the next LANES tokens are equal in a row. */
ALWAYS_INLINE int64_t run_in_vector(const int64_t *a, const int64_t *b, Direction direction)
{
    if (direction == FORWARD)
        return __builtin_ctz(differing_lanes(load_words(a), load_words(b)) | 1U << LANES);
    unsigned differing = differing_lanes(load_words(a - LANES), load_words(b - LANES));
    return __builtin_clz(2 * differing + 1) - (31 - LANES);
}

ALWAYS_INLINE int64_t common_run(const int64_t *a, const int64_t *b, int64_t limit, Direction direction)
{
    int64_t at = 0, behind = direction == BACKWARD;
    for (; at + LANES <= limit; at += LANES) {
        int64_t run = run_in_vector(a + direction * at, b + direction * at, direction);
        if (run < LANES) return at + run;
    }
    while (at < limit && a[direction * at - behind] == b[direction * at - behind]) at++;
    return at;
}

ALWAYS_INLINE const int64_t *origin_of(Sequence sequence, Direction direction)
{
    return direction == FORWARD ? sequence.tokens : sequence.tokens + sequence.length;
}

ALWAYS_INLINE int64_t common_affix(const Pair *pair, int64_t limit, Direction direction)
{
    return common_run(origin_of(pair->rows, direction), origin_of(pair->columns, direction), limit,
                      direction);
}

ALWAYS_INLINE void drop_affixes(Pair *pair, int64_t prefix, int64_t suffix)
{
    pair->rows = (Sequence){pair->rows.tokens + prefix, pair->rows.length - prefix - suffix};
    pair->columns = (Sequence){pair->columns.tokens + prefix, pair->columns.length - prefix - suffix};
    pair->threshold = pair->columns.length;
}

typedef struct {
    const Pair *pair;
    int64_t lengths[2];
} Affixes;

static void measure_affixes(void *context, int64_t begin, int64_t end)
{
    Affixes *affixes = context;
    int64_t half = affixes->pair->columns.length / 2;
    if (begin == 0) affixes->lengths[0] = common_affix(affixes->pair, half, FORWARD);
    if (end == 2) affixes->lengths[1] = common_affix(affixes->pair, half, BACKWARD);
}

void TUNED(trim_affixes)(Pair *pair)
{
    if (pair->columns.length >= LEAST_SHARED_TRIM) {
        Affixes affixes = {pair, {0, 0}};
        parallel_for(2, 1, measure_affixes, &affixes);
        drop_affixes(pair, affixes.lengths[0], affixes.lengths[1]);
    }
    int64_t prefix = common_affix(pair, pair->columns.length, FORWARD);
    drop_affixes(pair, prefix, common_affix(pair, pair->columns.length - prefix, BACKWARD));
}

typedef struct {
    int64_t *furthest; /* by diagonal, which is column minus row */
    int64_t edits;
    int64_t best_row;
    int64_t matched; /* tokens in long runs */
} Front;

ALWAYS_INLINE void allow_another_edit(Front *front, const Pair *pair, Direction direction)
{
    const int64_t *rows = origin_of(pair->rows, direction), *columns = origin_of(pair->columns, direction);
    const int64_t row_count = pair->rows.length, column_count = pair->columns.length;
    int64_t edits = ++front->edits, *furthest = front->furthest, best_row = 0, matched = 0;
    /* Up to this row, every diagonal has a whole vector ahead. */
    const int64_t inner_row = min_i64(row_count, column_count - edits) - LANES;
    furthest[edits] = furthest[edits + 1] = -1;
    for (int64_t diagonal = -edits, left = -1, here = -1; diagonal <= edits; diagonal++) {
        int64_t right = furthest[diagonal + 1], row = max_i64(left, max_i64(here, right) + 1), run = LANES;
        if (__builtin_expect(row <= inner_row, 1))
            run = run_in_vector(rows + direction * row, columns + direction * (row + diagonal), direction);
        if (__builtin_expect(run == LANES, 0)) {
            int64_t end = min_i64(row_count, column_count - diagonal);
            row = min_i64(row, end);
            run = common_run(rows + direction * row, columns + direction * (row + diagonal), end - row,
                             direction);
            matched += run;
        }
        furthest[diagonal] = row + run;
        best_row = max_i64(best_row, row + run);
        left = here;
        here = right;
    }
    front->best_row = best_row;
    front->matched += matched;
}

typedef struct {
    const Pair *pair;
    Front ahead, behind;
} Search;

static int64_t edits_spent(const Search *search)
{
    return search->ahead.edits + search->behind.edits;
}

static bool fronts_meet(const Search *search)
{
    const Front *ahead = &search->ahead, *behind = &search->behind;
    int64_t rows = search->pair->rows.length, gap = length_gap(search->pair), reach = 0;
    if (ahead->best_row + behind->best_row < rows) return false;
    int64_t first = max_i64(-ahead->edits, -gap - behind->edits),
            last = min_i64(ahead->edits, behind->edits - gap);
    for (int64_t diagonal = first; diagonal <= last; diagonal++)
        reach = max_i64(reach, ahead->furthest[diagonal] + behind->furthest[-gap - diagonal]);
    return reach >= rows;
}

/* The edits that the pair needs if it goes on as it began. */
static double projected_edits(const Search *search)
{
    double covered = (double)(search->ahead.best_row + search->behind.best_row);
    return (double)edits_spent(search) * (double)search->pair->rows.length / covered;
}

/* Whether the cells that remain cost more than `affordable` edits would from the start, by a margin for
 * chance. */
static bool looks_too_costly(const Search *search, int64_t affordable)
{
    double projected = fmax(projected_edits(search) / 1.25, (double)length_gap(search->pair));
    return projected * projected >
           (double)(affordable * affordable + edits_spent(search) * edits_spent(search));
}

/* Goes on until the fronts meet, which gives true, or until it looks too costly after `patience` edits. Runs
 * count towards the cost, because in repetitive sequences every diagonal has long ones. */
static bool grow_fronts(Search *search, int64_t affordable, int64_t patience)
{
    const Pair *pair = search->pair;
    int64_t most_edits = 2 * min_i64(min_i64(affordable, MOST_FRONT_EDITS), pair->columns.length);
    int64_t most_matched =
        2 * pair->columns.length + TOKENS_PER_CYCLE * CYCLES_PER_CELL * affordable * affordable;
    while (edits_spent(search) < most_edits &&
           search->ahead.matched + search->behind.matched < most_matched) {
        allow_another_edit(&search->ahead, pair, FORWARD);
        if (fronts_meet(search)) return true;
        allow_another_edit(&search->behind, pair, BACKWARD);
        if (fronts_meet(search)) return true;
        if (edits_spent(search) >= patience && looks_too_costly(search, affordable)) break;
    }
    return false;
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
            if (common_run(rows + row, stretch, STRETCH, FORWARD) == STRETCH)
                stray = min_i64(stray, max_i64(column - row, row - column - gap));
        }
    }
    return max_i64(stray, 0);
}

/* Sequences that begin and end differently may still be alike in between, which a shared stretch gives away.
 * Returns how far that strays, or -1. */
static int64_t stray_of_middle(const Pair *pair)
{
    int64_t columns = pair->columns.length, reach = columns / 8;
    for (int64_t quarter = 1; quarter <= 3 && columns > LEAST_SEARCHED; quarter++) {
        int64_t stray = stray_of_stretch(pair, columns * quarter / 4, reach);
        if (stray < reach) return stray;
    }
    return -1;
}

/* The first tokens differ and so do the last, since the pair was trimmed. */
void TUNED(follow_diagonals)(Pair *pair, int64_t affordable)
{
    int64_t ahead[2 * MOST_FRONT_EDITS + 2], behind[2 * MOST_FRONT_EDITS + 2];
    Search search = {pair, {.furthest = ahead + MOST_FRONT_EDITS}, {.furthest = behind + MOST_FRONT_EDITS}};
    search.ahead.furthest[0] = search.behind.furthest[0] = 0;
    int64_t columns = pair->columns.length, probe = LEAST_PROBE + affordable / 8;
    bool met = grow_fronts(&search, affordable, probe);
    if (!met) pair->threshold = (int64_t)(1.25 * projected_edits(&search));
    if (!met && pair->threshold >= columns * 2 / 5) {
        int64_t stray = stray_of_middle(pair), detour = length_gap(pair) + 2 * stray;
        pair->threshold = stray < 0 ? columns : 2 * stray + columns / 32 + STRETCH;
        met = stray >= 0 && detour < affordable && grow_fronts(&search, affordable, detour + 2 * probe);
    }
    if (met) pair->distance = edits_spent(&search);
}
