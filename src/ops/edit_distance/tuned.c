/* Shares the pairs among threads, groups those of similar size, and gives each group to the cheapest method.
 */
#include "ops/edit_distance/tuned.h"
#include "base/parallel.h"

#include <math.h>
#include <stdatomic.h>

enum { WINDOW = 256, SHORT_CLASSES = 3, LONG_CLASSES = 32, CLASSES = SHORT_CLASSES + 2 * LONG_CLASSES };

/* Rough costs, in cycles. A step moves one vector on by a column; the next step of that vector waits longer.
 */
enum { STEP_CYCLES = 14, WAIT_CYCLES = 20, TILE_CYCLES = 100, PAIR_CYCLES = 40, TASK_CYCLES = 8000 };
/* Lanes keep the blocks of their band in the first-level cache. */
enum { MOST_LANE_BLOCKS = 40 };

typedef struct {
    Sequences hyps, refs;
    float *out;
    int64_t count;
    bool normalized;
    atomic_bool out_of_memory;
} Batch;

static double cycles_alone(const Pair *pair)
{
    int64_t rows = pair->rows.length, columns = pair->columns.length;
    if (rows <= MOST_WORD_ROWS) return (double)(2 * PAIR_CYCLES + columns * (4 + 4 * divide_up(rows, BLOCK)));
    int64_t steps =
        min_i64(columns, STRIP_ROWS + (length_gap(pair) + pair->threshold) * 2 / 3) + STRIP_MARGIN;
    return (double)divide_up(rows, STRIP_ROWS) * (double)(steps * STRIP_VECTORS * STEP_CYCLES) + (double)rows;
}

static bool lanes_pay(Pair *const *pairs, int count)
{
    double alone = 0;
    int64_t rows = 0, columns = 0, band = 0;
    for (int i = 0; i < count; i++) {
        alone += cycles_alone(pairs[i]);
        rows = max_i64(rows, pairs[i]->rows.length);
        columns = max_i64(columns, pairs[i]->columns.length);
        band = max_i64(band, length_gap(pairs[i]) + pairs[i]->threshold);
    }
    int64_t blocks = min_i64(divide_up(rows, BLOCK), band / BLOCK + 2);
    return blocks <= MOST_LANE_BLOCKS &&
           (double)(columns * max_i64(blocks * STEP_CYCLES, WAIT_CYCLES) +
                    (divide_up(rows + columns, BLOCK) + 1) * TILE_CYCLES) < alone;
}

static bool settle_alone(Pair *pair, bool split)
{
    if (pair->rows.length > MOST_WORD_ROWS) return TUNED(settle_in_band)(pair, split);
    pair->distance = TUNED(distance_in_words)(pair);
    return true;
}

/* Up to this distance, diagonals cost less than a band, whose cost in lanes grows with its width. */
static int64_t affordable_edits(int64_t columns, bool among_many)
{
    if (!among_many) return (int64_t)sqrt(2.0 * (double)columns * WAIT_CYCLES / CYCLES_PER_CELL);
    /* Solves edits^2 / 2 = sweep (3 + edits / BLOCK), where a sweep of one block is counted in cells. */
    int lanes = LANES;
    double sweep = (double)columns * STEP_CYCLES / lanes / CYCLES_PER_CELL;
    return (int64_t)(sweep / BLOCK + sqrt(sweep * (sweep / (BLOCK * BLOCK) + 6)));
}

/* Whatever shortcuts a pair of more than a block allows. Among many, it can expect to share a vector. */
static void try_shortcuts(Pair *pair, bool among_many)
{
    TUNED(trim_affixes)(pair);
    int64_t columns = pair->columns.length;
    if (columns > (among_many ? 3 * BLOCK : BLOCK))
        TUNED(follow_diagonals)(pair, affordable_edits(columns, among_many));
}

ALWAYS_INLINE void prepare(Pair *pair, const Batch *batch, int64_t index)
{
    Sequence hyp = sequence_at(&batch->hyps, index), ref = sequence_at(&batch->refs, index);
    /* Which is longer is too random for a branch. */
    bool swap = hyp.length < ref.length;
    const int64_t *tokens[] = {hyp.tokens, ref.tokens};
    pair->rows = (Sequence){tokens[swap], max_i64(hyp.length, ref.length)};
    pair->columns = (Sequence){tokens[!swap], min_i64(hyp.length, ref.length)};
    pair->threshold = min_i64(hyp.length, ref.length);
    pair->distance = UNSETTLED;
    if (max_i64(hyp.length, ref.length) > BLOCK) try_shortcuts(pair, batch->count >= LANES);
    if (pair->columns.length == 0) pair->distance = pair->rows.length;
}

/* Short pairs by the width of their field; longer ones in steps of a quarter, the narrow bands first. */
ALWAYS_INLINE int class_of(const Pair *pair)
{
    int64_t rows = pair->rows.length;
    if (rows <= BLOCK) return (rows > 16) + (rows > 32);
    int octave = 63 - __builtin_clzll(rows / BLOCK);
    int size = (int)min_i64(4 * octave + (rows / (BLOCK / 4) >> octave) % 4, LONG_CLASSES - 1);
    return SHORT_CLASSES + size + (pair->threshold == pair->columns.length ? LONG_CLASSES : 0);
}

/* Lists the unsettled pairs by falling class, and returns their number. */
static int list_unsettled(Pair **list, Pair *pairs, int count)
{
    uint8_t classes[WINDOW];
    int places[CLASSES + 1] = {0}, total = 0;
    for (int i = 0; i < count; i++) {
        classes[i] = pairs[i].distance == UNSETTLED ? class_of(&pairs[i]) : CLASSES;
        places[classes[i]]++;
    }
    if (places[CLASSES] == count) return 0;
    for (int class = CLASSES - 1; class >= 0; class --) {
        int members = places[class];
        places[class] = total;
        total += members;
    }
    places[CLASSES] = total;
    for (int i = 0; i < count; i++) list[places[classes[i]]++] = &pairs[i];
    return total;
}

/* A group reads its tokens in one burst, so the next one's are fetched while it computes. */
ALWAYS_INLINE void prefetch(Pair *const *pairs, int count, int64_t tokens)
{
    for (int i = 0; i < count; i++)
        for (int64_t at = 0; at < tokens; at += CACHE_LINE / sizeof(int64_t)) {
            __builtin_prefetch(pairs[i]->rows.tokens + at, 0, 2);
            __builtin_prefetch(pairs[i]->columns.tokens + at, 0, 2);
        }
}

static bool settle_list(Pair *const *list, int count)
{
    for (int done = 0, taken; done < count; done += taken) {
        int64_t rows = list[done]->rows.length;
        int width = rows <= 16 ? 16 : rows <= 32 ? 32 : 64;
        taken = (int)min_i64(count - done, LANES * 64 / width);
        prefetch(list + done + taken, (int)min_i64(taken, count - done - taken), min_i64(rows, 2 * BLOCK));
        if ((rows <= BLOCK && taken >= LANES) || lanes_pay(list + done, taken)) {
            if (!TUNED(settle_in_lanes)(list + done, taken, width)) return false;
        } else {
            if (!settle_alone(list[done], false)) return false;
            taken = 1;
        }
    }
    return true;
}

static void store(const Batch *batch, int64_t index, int64_t distance)
{
    batch->out[index] = edit_score(distance, sequence_at(&batch->refs, index).length, batch->normalized);
}

static bool run_window(const Batch *batch, int64_t first, int count)
{
    Pair pairs[WINDOW], *list[WINDOW];
    for (int i = 0; i < count; i++) prepare(&pairs[i], batch, first + i);
    for (int left; (left = list_unsettled(list, pairs, count)) > 0;)
        if (!settle_list(list, left)) return false;
    for (int i = 0; i < count; i++) store(batch, first + i, pairs[i].distance);
    return true;
}

static void run_range(void *context, int64_t begin, int64_t end)
{
    Batch *batch = context;
    for (int64_t first = begin; first < end; first += WINDOW)
        if (!run_window(batch, first, (int)min_i64(WINDOW, end - first))) batch->out_of_memory = true;
}

static bool run_only_pair(const Batch *batch)
{
    Pair pair;
    prepare(&pair, batch, 0);
    if (pair.distance == UNSETTLED && !settle_alone(&pair, parallel_threads() > 1)) return false;
    store(batch, 0, pair.distance);
    return true;
}

/* Whole groups of lanes where there are enough pairs to give each thread some. */
static int64_t pairs_per_task(const Call *call, int64_t count)
{
    double hyp = (double)call->in[EDIT_HYPS]->numel / (double)count;
    double ref = (double)call->in[EDIT_REFS]->numel / (double)count;
    double cycles = PAIR_CYCLES + (hyp + ref) / 2 + hyp * ref * STEP_CYCLES / (8 * VECTOR_BYTES);
    int64_t worthwhile = (int64_t)(TASK_CYCLES / cycles) + 1, threads = parallel_threads();
    if (worthwhile > LANES) return round_up(worthwhile, 4 * LANES);
    return max_i64(worthwhile, divide_up(count, threads * divide_up(count, threads * LANES)));
}

bool TUNED(edit_distance_tuned)(const Call *call, Error *error)
{
    Batch batch = {.hyps = sequences_of(call, EDIT_HYPS),
                   .refs = sequences_of(call, EDIT_REFS),
                   .out = call->out[EDIT_OUT]->data,
                   .count = call->out[EDIT_OUT]->numel,
                   .normalized = call->attrs[EDIT_NORMALIZED].ints[0]};
    *(int64_t *)call->out[EDIT_SEQUENCE_NUM]->data = batch.count;
    if (batch.count == 1) return run_only_pair(&batch) || OUT_OF_MEMORY(error);
    if (batch.count > 1) parallel_for(batch.count, pairs_per_task(call, batch.count), run_range, &batch);
    return !batch.out_of_memory || OUT_OF_MEMORY(error);
}
