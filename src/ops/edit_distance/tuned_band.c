/* One long pair, strip by strip, over only the columns through which a path within the threshold can run. The
 * threshold grows until the result proves it. Two threads work from opposite corners and meet in the middle
 * row.
 */
#include "base/blocks.h"
#include "base/parallel.h"
#include "ops/edit_distance/tiles.h"

#include <math.h>
#include <stdlib.h>

enum { LADDER_FACTOR = 8, LEAST_SPLIT_STEPS = 2000 };

/* Some rows from one corner on, and the distances along the last row that was reached. */
typedef struct {
    _Alignas(CACHE_LINE) Sequence rows;
    Sequence columns; /* a copy with margins */
    int8_t *deltas;
    int64_t reached;
    int64_t first, end; /* the columns that are in play; past them every delta is 1 */
    int64_t score;      /* at column `first` */
    bool in_reach;      /* whether a path within the threshold may still exist */
} Half;

typedef struct {
    const Pair *pair;
    Planes planes;
    int64_t threshold;
    int count;
    Half halves[2];
} Band;

static int64_t sum_between(const int8_t *deltas, int64_t from, int64_t to)
{
    int64_t sum = 0;
    for (int64_t column = from; column < to; column++) sum += deltas[column];
    return sum;
}

/* The least excess of a path through a cell with this score. */
static int64_t least_excess(const Band *band, int64_t row, int64_t column, int64_t score)
{
    int64_t gap = length_gap(band->pair);
    return score + llabs(column - row + gap) - gap;
}

/* Each diagonal that a path moves to the right adds one to its score, and takes one more to come back. */
static void extend_right(const Band *band, Half *half, int64_t rows)
{
    int64_t score = half->score + sum_between(half->deltas, half->first, half->end);
    int64_t last_diagonal = (band->threshold - score + half->end - half->reached) / 2;
    half->end = max_i64(half->end, min_i64(half->reached + rows + last_diagonal, half->columns.length));
}

/* The least excess changes by at most two from a column to the next. */
static bool trim_left(const Band *band, Half *half)
{
    for (;;) {
        int64_t over = least_excess(band, half->reached, half->first, half->score) - band->threshold;
        if (over <= 0) return true;
        int64_t next = half->first + divide_up(over, 2);
        if (next > half->end) return false;
        half->score += sum_between(half->deltas, half->first, next);
        half->first = next;
    }
}

static void descend(const Band *band, Half *half)
{
    memset(half->deltas, 1, half->columns.length + STRIP_MARGIN);
    half->reached = half->first = half->end = half->score = 0;
    half->in_reach = true;
    while (half->in_reach && half->reached < half->rows.length) {
        Sequence rows = {half->rows.tokens + half->reached,
                         min_i64(STRIP_ROWS, half->rows.length - half->reached)};
        extend_right(band, half, rows.length);
        Sequence columns = {half->columns.tokens + half->first, half->end - half->first};
        TUNED(sweep_strip)(rows, columns, &band->planes, half->deltas + half->first);
        half->reached += rows.length;
        half->score += rows.length;
        half->in_reach = trim_left(band, half);
    }
}

static void descend_halves(void *context, int64_t begin, int64_t end)
{
    Band *band = context;
    for (int64_t index = begin; index < end; index++) descend(band, &band->halves[index]);
}

/* The length of the best path that was seen, or more than any path's. */
static int64_t best_path(const Band *band)
{
    const Half *top = &band->halves[0], *bottom = &band->halves[1];
    int64_t columns = top->columns.length;
    if (band->count == 1) return top->score + sum_between(top->deltas, top->first, columns);
    int64_t last = columns - bottom->first;
    if (last < top->first) return band->pair->rows.length + 1;
    int64_t length =
        top->score + bottom->score + sum_between(bottom->deltas, bottom->first, columns - top->first);
    int64_t best = length;
    for (int64_t column = top->first; column < last; column++) {
        length += top->deltas[column] - bottom->deltas[columns - 1 - column];
        best = min_i64(best, length);
    }
    return best;
}

/* A guess may be far too high, so it is approached by steps whose failures cost little beside the next step.
 */
static int64_t next_threshold(const Pair *pair, int64_t guess, int64_t failed)
{
    int64_t step = pair->columns.length;
    while (step / LADDER_FACTOR >= max_i64(STRIP_ROWS, 2 * failed)) step /= LADDER_FACTOR;
    return min_i64(guess, step);
}

/* Where a half gave up, what the whole pair would need at that rate; otherwise 0. */
static int64_t extrapolate(const Band *band)
{
    double guess = 0;
    for (const Half *half = band->halves; half < band->halves + band->count; half++) {
        double rate = (double)(band->threshold + BLOCK) / (double)half->reached;
        if (!half->in_reach) guess = fmax(guess, 2 * rate * (double)band->pair->rows.length);
    }
    return (int64_t)fmin(guess, (double)band->pair->rows.length);
}

static int64_t search(Band *band)
{
    const Pair *pair = band->pair;
    band->threshold = next_threshold(pair, pair->threshold, 0);
    for (;;) {
        parallel_for(band->count, 1, descend_halves, band);
        int64_t guess = extrapolate(band);
        if (guess == 0) {
            int64_t distance = best_path(band);
            guess = distance - length_gap(pair);
            if (guess <= band->threshold) return distance;
        }
        band->threshold = next_threshold(pair, guess, band->threshold);
    }
}

static void copy_reversed(int64_t *restrict to, const int64_t *restrict end, int64_t count)
{
    for (int64_t i = 0; i < count; i++) to[i] = end[-1 - i];
}

/* The second half is the first rows of the reversed pair. Both share the margin between their columns. */
static void lay_out(Band *band, int64_t *tokens, int64_t bottom_rows, int8_t *deltas)
{
    Sequence rows = band->pair->rows, columns = band->pair->columns;
    memset(tokens, 0, STRIP_MARGIN * sizeof *tokens);
    tokens += STRIP_MARGIN;
    for (Half *half = band->halves; half < band->halves + band->count; half++) {
        half->columns = (Sequence){tokens, columns.length};
        half->deltas = deltas;
        if (half == band->halves)
            memcpy(tokens, columns.tokens, columns.length * sizeof *tokens);
        else
            copy_reversed(tokens, columns.tokens + columns.length, columns.length);
        memset(tokens + columns.length, 0, STRIP_MARGIN * sizeof *tokens);
        tokens += columns.length + STRIP_MARGIN;
        deltas += columns.length + STRIP_MARGIN;
    }
    copy_reversed(tokens, rows.tokens + rows.length, bottom_rows);
    band->halves[0].rows = (Sequence){rows.tokens, rows.length - bottom_rows};
    band->halves[1].rows = (Sequence){tokens, bottom_rows};
}

bool TUNED(settle_in_band)(Pair *pair, bool split)
{
    int64_t strips = divide_up(pair->rows.length, STRIP_ROWS);
    split = split && strips > 1 && (double)strips * (double)pair->columns.length >= LEAST_SPLIT_STEPS;
    Band band = {.pair = pair, .planes = planes_of_pair(pair), .count = split ? 2 : 1};
    int64_t bottom_rows = split ? round_up(pair->rows.length / 2 - STRIP_ROWS / 4, STRIP_ROWS / 2) : 0;
    int64_t columns = band.count * (pair->columns.length + STRIP_MARGIN);
    int64_t token_count = STRIP_MARGIN + columns + bottom_rows;
    int64_t *tokens = scratch_alloc(token_count * sizeof *tokens + columns);
    if (!tokens) return false;
    lay_out(&band, tokens, bottom_rows, (int8_t *)(tokens + token_count));
    pair->distance = search(&band);
    scratch_free(tokens);
    return true;
}
