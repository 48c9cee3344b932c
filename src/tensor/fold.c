#include "tensor/fold.h"

#include "base/blocks.h"
#include "base/parallel.h"
#include "tensor/convert.h"
#include "tensor/element.h"
#include "tensor/loops.h"

#include <stdatomic.h>

/* A long axis with few results is cut into pieces, so that threads can share it. */
enum { GRAIN_BYTES = 256 << 10, MOST_PIECES = 16 };
/* A long run is searched for its extreme in parts, each a multiple of SEARCHED long. */
enum { SEARCHED = 256, MOST_PARTS = 64 };

typedef struct {
    Operation operation;
    const Loops *loops;
    Tensor *out;
    const Tensor *in;
    Span span;
    int64_t capacity; /* of a block */
    int64_t pieces;   /* of the axis */
    int64_t strips;   /* across the inner axes, each at most a block wide */
    atomic_bool overflowed;
} Fold;

typedef struct {
    DType dtype;
    const void *data;
    int64_t count, width, stride;
} Rows;

static Rows rows_between(Rows rows, int64_t from, int64_t to)
{
    rows.data = element_at(rows.dtype, rows.data, from * rows.stride);
    rows.count = to - from;
    return rows;
}

static const void *fetch(const Fold *fold, DType dtype, const void *data, int64_t count, void *room)
{
    if (dtype == fold->out->dtype) return data;
    convert_elements(fold->out->dtype, room, dtype, data, count);
    return room;
}

static void *combine(Fold *fold, void *out, const void *a, const void *b, int64_t count)
{
    if (!fold->loops->map(fold->operation, fold->out->dtype, out, (const void *[]){a, b}, count))
        fold->overflowed = true;
    return out;
}

/* Whether the loops can take a run in one call. */
static bool is_short(const Fold *fold, DType dtype, int64_t length)
{
    return length <= fold->capacity || (fold->operation != OP_ADD && dtype == fold->out->dtype);
}

static void *fold_runs(Fold *fold, void *out, DType dtype, const void *data, int64_t runs, int64_t length)
{
    Block room;
    const void *in = fetch(fold, dtype, data, runs * length, &room);
    if (!fold->loops->fold(fold->operation, fold->out->dtype, out, in, runs, length)) fold->overflowed = true;
    return out;
}

static const void *fold_rows(Fold *fold, Rows rows, void *room);

static const void *fold_halves(Fold *fold, Rows rows, int64_t middle, void *room)
{
    Block first, second;
    const void *a = fold_rows(fold, rows_between(rows, 0, middle), &first);
    return combine(fold, room, a, fold_rows(fold, rows_between(rows, middle, rows.count), &second),
                   rows.width);
}

/* Narrow rows that adjoin are taken two or more at a time as wider ones, which fill the vectors. */
static const void *fold_groups(Fold *fold, Rows rows, int64_t group, void *room)
{
    int64_t groups = rows.count / group, width = group * rows.width;
    if (groups * group < rows.count) return fold_halves(fold, rows, groups * group, room);
    Block wide;
    const void *folded = fold_rows(fold, (Rows){rows.dtype, rows.data, groups, width, width}, &wide);
    fold_rows(fold, (Rows){fold->out->dtype, folded, group, rows.width, rows.width}, room);
    return room;
}

/* Returns one row: in `room`, unless there was only one to begin with. */
static const void *fold_rows(Fold *fold, Rows rows, void *room)
{
    if (rows.count == 1) return fetch(fold, rows.dtype, rows.data, rows.width, room);
    if (rows.stride == 1) {
        if (is_short(fold, rows.dtype, rows.count))
            return fold_runs(fold, room, rows.dtype, rows.data, 1, rows.count);
        return fold_halves(fold, rows, round_up(rows.count / 2, BLOCK / 2), room);
    }
    if (rows.count >= 4 && rows.stride == rows.width && 2 * rows.width <= fold->capacity)
        return fold_groups(fold, rows, min_i64(rows.count / 2, fold->capacity / rows.width), room);
    return fold_halves(fold, rows, rows.count / 2, room);
}

/* The tasks are numbered by outer index, then piece, then strip. */
static void fold_strips(void *context, int64_t begin, int64_t end)
{
    Fold *fold = context;
    Span span = fold->span;
    DType from = fold->in->dtype, to = fold->out->dtype;
    for (int64_t task = begin; task < end; task++) {
        int64_t row = task / fold->strips, column = task % fold->strips * fold->capacity,
                piece = row % fold->pieces;
        Rows rows = {from,
                     element_at(from, fold->in->data, row / fold->pieces * span.length * span.inner + column),
                     span.length, min_i64(fold->capacity, span.inner - column), span.inner};
        if (fold->pieces > 1)
            rows = rows_between(rows, span.length * piece / fold->pieces,
                                span.length * (piece + 1) / fold->pieces);
        void *out = element_at(to, fold->out->data, row * span.inner + column);
        const void *folded = fold_rows(fold, rows, out);
        if (folded != out) memcpy(out, folded, (size_t)(rows.width * dtype_size(to)));
    }
}

static void fold_short_runs(void *context, int64_t begin, int64_t end)
{
    Fold *fold = context;
    DType from = fold->in->dtype, to = fold->out->dtype;
    int64_t length = fold->span.length, batch = from == to ? end - begin : fold->capacity / length;
    for (int64_t run = begin; run < end; run += batch)
        fold_runs(fold, element_at(to, fold->out->data, run), from,
                  element_at(from, fold->in->data, run * length), min_i64(batch, end - run), length);
}

static bool fold_in_pieces(Fold *fold, Error *error)
{
    Tensor *out = fold->out, partial = {.dtype = out->dtype, .numel = out->numel * fold->pieces};
    partial.data = scratch_alloc(tensor_bytes(&partial));
    if (!partial.data) return OUT_OF_MEMORY(error);
    fold->out = &partial;
    parallel_for(fold->span.outer * fold->pieces * fold->strips, 1, fold_strips, fold);
    fold->out = out;
    bool ok = tensor_fold(fold->operation, out, &partial,
                          (Span){fold->span.outer, fold->pieces, fold->span.inner}, error);
    scratch_free(partial.data);
    return ok;
}

bool tensor_fold(Operation operation, Tensor *out, const Tensor *in, Span span, Error *error)
{
    if (out->numel == 0) return true;
    int shift = __builtin_ctz(dtype_size(out->dtype));
    int64_t capacity = (int64_t)sizeof(Block) >> shift, grain = GRAIN_BYTES >> shift;
    Fold fold = {operation, loops_for(out->dtype),           out,  in, span, capacity,
                 1,         divide_up(span.inner, capacity), false};
    int64_t tasks = span.outer * fold.strips, work = span.length * min_i64(span.inner, capacity);
    if (tasks < MOST_PIECES && work >= 2 * grain) {
        fold.pieces = min_i64(work / grain, MOST_PIECES) / 2 * 2;
        if (!fold_in_pieces(&fold, error)) return false;
    } else {
        bool runs = span.inner == 1 && is_short(&fold, in->dtype, span.length);
        parallel_for(tasks, grain / (work + 32), runs ? fold_short_runs : fold_strips, &fold);
    }
    return !fold.overflowed || INVALID(error, "the sum overflows %s", dtype_name(out->dtype));
}

/* The search for a float is vectorised, and so pays on longer runs. */
static bool is_searched_whole(const Fold *fold, int64_t length)
{
    return length <= (dtype_is_float(fold->in->dtype) ? 4 * SEARCHED : SEARCHED);
}

/* Narrows the search to the first part that holds the extreme. */
static int64_t locate(const Fold *fold, const void *run, int64_t length)
{
    DType dtype = fold->in->dtype;
    uint64_t extremes[MOST_PARTS + 1];
    if (is_searched_whole(fold, length)) {
        int64_t index;
        fold->loops->locate(fold->operation, dtype, &index, run, 1, length);
        return index;
    }
    int64_t part = round_up(max_i64(min_i64(length / 8, 1024), divide_up(length, MOST_PARTS)), SEARCHED);
    int64_t parts = length / part, rest = length % part;
    fold->loops->fold(fold->operation, dtype, extremes, run, parts, part);
    if (rest)
        fold->loops->fold(fold->operation, dtype, element_at(dtype, extremes, parts),
                          element_at(dtype, run, parts * part), 1, rest);
    int64_t first = part * locate(fold, extremes, parts + (rest > 0));
    return first + locate(fold, element_at(dtype, run, first), min_i64(part, length - first));
}

static void locate_in_runs(void *context, int64_t begin, int64_t end)
{
    const Fold *fold = context;
    int64_t *indices = fold->out->data, length = fold->span.length;
    int64_t batch = is_searched_whole(fold, length) ? LOCATED_RUNS : 1;
    for (int64_t run = begin; run < end; run += batch) {
        const void *in = element_at(fold->in->dtype, fold->in->data, run * length);
        if (batch == 1) {
            indices[run] = locate(fold, in, length);
        } else {
            fold->loops->locate(fold->operation, fold->in->dtype, indices + run, in,
                                min_i64(batch, end - run), length);
        }
    }
}

void tensor_locate(Operation operation, Tensor *out, const Tensor *in, int64_t length)
{
    Fold fold = {operation, loops_for(in->dtype), out, in, .span = {out->numel, length, 1}};
    parallel_for(out->numel, GRAIN_BYTES / (length * dtype_size(in->dtype) + 512), locate_in_runs, &fold);
}
