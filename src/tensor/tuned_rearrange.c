#include "simd/permute.h"
#include "tensor/rearrange.h"

/* How far ahead the source is prefetched. The hardware alone loses track of short runs that step back. */
enum { PREFETCH_BYTES = 2048 };

static void add_axis(Rearrangement *plan, int64_t size, int64_t stride)
{
    if (size == 1) return;
    StridedAxis *inner = &plan->axes[max_i64(plan->rank - 1, 0)];
    if (plan->rank > 0 && stride == inner->stride * inner->size)
        inner->size *= size;
    else
        plan->axes[plan->rank++] = (StridedAxis){size, stride};
}

/* Returns the size of the source in bytes. */
static int64_t merge_axes(Rearrangement *plan, int element_size, const Shape *shape, unsigned flipped,
                          unsigned repeated)
{
    int64_t bytes = element_size;
    plan->rank = 0;
    plan->origin = 0;
    add_axis(plan, element_size, 1);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = shape->size[axis];
        bool flips = flipped >> axis & 1, repeats = repeated >> axis & 1;
        add_axis(plan, size, repeats ? 0 : flips ? -bytes : bytes);
        if (repeats) continue;
        if (flips) plan->origin += (size - 1) * bytes;
        bytes *= size;
    }
    return bytes;
}

/* Extends the indices of one tile to `count` of them. Indices count from the lowest byte that they reach. */
static void repeat_tile(Rearrangement *plan, int64_t count, int64_t stride)
{
    VecU8 tile = load_vector(plan->indices);
    int64_t first = stride < 0 ? -stride * (count - 1) : 0, tile_bytes = plan->tile_bytes;
    tile += (uint8_t)first;
    for (int64_t i = 0; i < count; i++, tile += (uint8_t)stride)
        store_vector(plan->indices + i * tile_bytes, tile);
    plan->origin -= first;
}

static void plan_window(Rearrangement *plan)
{
    StridedAxis run = plan->axes[plan->run_axis], innermost = plan->axes[0];
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the shape is not empty */
    plan->window_tiles = VECTOR_BYTES / (int)plan->tile_bytes;
    if (plan->run_axis == 0 && run.stride == 1) {
        plan->move = MOVE_NOTHING;
        return;
    }
    if (innermost.stride == 1 && innermost.size % 4 == 0) plan->move = MOVE_WORDS;
    repeat_tile(plan, plan->window_tiles, run.stride);
    /* The layout that store_halves expects. */
    int64_t high_half = plan->window_tiles * plan->tile_bytes - VECTOR_BYTES / 2;
    memmove(plan->indices + VECTOR_BYTES / 2, plan->indices + high_half, VECTOR_BYTES / 2);
}

void TUNED(rearrange_plan)(Rearrangement *plan, const void *source, int element_size, const Shape *shape,
                           unsigned flipped, unsigned repeated)
{
    int64_t source_bytes = merge_axes(plan, element_size, shape, flipped, repeated);
    plan->source = source;
    plan->move = MOVE_BYTES;
    plan->tile_bytes = 1;
    store_vector(plan->indices, (VecU8){0});
    for (plan->run_axis = 0; plan->run_axis < plan->rank; plan->run_axis++) {
        StridedAxis axis = plan->axes[plan->run_axis];
        if (plan->tile_bytes * axis.size > VECTOR_BYTES) break;
        repeat_tile(plan, axis.size, axis.stride);
        plan->tile_bytes *= axis.size;
    }
    if (plan->run_axis == plan->rank) return;
    plan_window(plan);
    /* An outermost axis of size 1 lets the loops assume that there is an axis beyond the run. */
    plan->axes[plan->rank] = (StridedAxis){1, 0};
    int64_t run_bytes = plan->axes[plan->run_axis].size * plan->tile_bytes;
    plan->ahead = plan->axes[plan->run_axis + 1].stride * divide_up(PREFETCH_BYTES, run_bytes);
    plan->tail_from = max_i64(source_bytes - VECTOR_BYTES, 0);
    memset(plan->tail, 0, sizeof plan->tail);
    memcpy(plan->tail, plan->source + plan->tail_from, (size_t)(source_bytes - plan->tail_from));
}

/* What the inner loops need of a plan, as a value that their stores cannot alias. */
typedef struct {
    VecU8 indices;
    const uint8_t *source, *tail;
    int64_t tail_from, tile_bytes, window_tiles, stride, ahead;
} Windows;

ALWAYS_INLINE Windows windows_of(const Rearrangement *plan)
{
    return (Windows){.indices = load_vector(plan->indices),
                     .source = plan->source,
                     .tail = plan->tail,
                     .tail_from = plan->tail_from,
                     .tile_bytes = plan->tile_bytes,
                     .window_tiles = plan->window_tiles,
                     .ahead = plan->ahead,
                     .stride = plan->axes[plan->run_axis].stride};
}

/* Only a window near the source's end needs its padded copy. */
ALWAYS_INLINE void move_window(const Windows *w, LaneMove move, bool may_end, uint8_t *to, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)w->source + (uintptr_t)(offset + w->ahead)));
    if (move == MOVE_NOTHING) {
        store_vector(to, load_vector(w->source + offset));
        return;
    }
    VecU8 bytes = load_vector(may_end && offset >= w->tail_from ? w->tail + (offset - w->tail_from)
                                                                : w->source + offset);
    bytes = move == MOVE_WORDS ? permute_words(bytes, w->indices) : permute_bytes(bytes, w->indices);
    int64_t length = w->window_tiles * w->tile_bytes;
    if (length == VECTOR_BYTES)
        store_vector(to, bytes);
    else
        store_halves(to, length, bytes);
}

/* At least a window of tiles. The last window overlaps the one before it. */
ALWAYS_INLINE void move_tiles(const Windows *w, LaneMove move, bool may_end, uint8_t *to, int64_t offset,
                              int64_t count)
{
    int64_t last = count - w->window_tiles;
    for (int64_t i = 0; i < last; i += w->window_tiles)
        move_window(w, move, may_end, to + i * w->tile_bytes, offset + i * w->stride);
    move_window(w, move, may_end, to + last * w->tile_bytes, offset + last * w->stride);
}

ALWAYS_INLINE void move_runs_by(LaneMove move, bool may_end, const Rearrangement *plan, uint8_t *to,
                                int64_t offset, int64_t runs, int64_t tiles)
{
    Windows w = windows_of(plan);
    int64_t run_stride = plan->axes[plan->run_axis + 1].stride;
    for (int64_t i = 0; i < runs; i++)
        move_tiles(&w, move, may_end, to + i * tiles * w.tile_bytes, offset + i * run_stride, tiles);
}

ALWAYS_INLINE void move_runs_as_planned(bool may_end, const Rearrangement *plan, uint8_t *to, int64_t offset,
                                        int64_t runs, int64_t tiles)
{
    switch (plan->move) {
    case MOVE_NOTHING: move_runs_by(MOVE_NOTHING, false, plan, to, offset, runs, tiles); break;
    case MOVE_WORDS: move_runs_by(MOVE_WORDS, may_end, plan, to, offset, runs, tiles); break;
    case MOVE_BYTES: move_runs_by(MOVE_BYTES, may_end, plan, to, offset, runs, tiles); break;
    }
}

/* Moves `tiles` tiles of each of some neighbouring runs. */
static void move_runs(const Rearrangement *plan, uint8_t *to, int64_t offset, int64_t runs, int64_t tiles)
{
    const StridedAxis *run = &plan->axes[plan->run_axis];
    int64_t furthest = offset + max_i64(tiles * run[0].stride, 0) + max_i64((runs - 1) * run[1].stride, 0);
    if (furthest < plan->tail_from)
        move_runs_as_planned(false, plan, to, offset, runs, tiles);
    else
        move_runs_as_planned(true, plan, to, offset, runs, tiles);
}

/* Bytes [begin, end) of the run at `offset`, too few or too ragged to be stored as whole windows. */
static void move_scrap(const Rearrangement *plan, uint8_t *to, int64_t offset, int64_t begin, int64_t end)
{
    StridedAxis run = plan->axes[plan->run_axis];
    uint8_t window[VECTOR_BYTES];
    for (int64_t at = begin, stop; at < end; at = stop) {
        int64_t first = min_i64(at / plan->tile_bytes, run.size - plan->window_tiles);
        stop = min_i64(end, (first + plan->window_tiles) * plan->tile_bytes);
        move_runs(plan, window, offset + first * run.stride, 1, plan->window_tiles);
        memcpy(to + (at - begin), window + (at - first * plan->tile_bytes), (size_t)(stop - at));
    }
}

static void move_part_of_run(const Rearrangement *plan, uint8_t *to, int64_t offset, int64_t begin,
                             int64_t end)
{
    int64_t tile = plan->tile_bytes, first = divide_up(begin, tile), last = end / tile;
    if (last - first < plan->window_tiles) {
        move_scrap(plan, to, offset, begin, end);
        return;
    }
    move_scrap(plan, to, offset, begin, first * tile);
    move_runs(plan, to + (first * tile - begin), offset + first * plan->axes[plan->run_axis].stride, 1,
              last - first);
    move_scrap(plan, to + (last * tile - begin), offset, last * tile, end);
}

/* A run's index along each axis beyond it, and its offset in the source. */
typedef struct {
    int64_t index[MAX_RANK + 2];
    int64_t offset;
} Cursor;

static void seek(const Rearrangement *plan, Cursor *cursor, int64_t run)
{
    cursor->offset = plan->origin;
    for (int axis = plan->run_axis + 1; axis < plan->rank; axis++) {
        cursor->index[axis] = run % plan->axes[axis].size;
        cursor->offset += cursor->index[axis] * plan->axes[axis].stride;
        run /= plan->axes[axis].size;
    }
    cursor->index[plan->rank] = 0;
}

/* No further than the end of the first axis beyond the run. */
static void advance(const Rearrangement *plan, Cursor *cursor, int64_t runs)
{
    for (int axis = plan->run_axis + 1; axis < plan->rank; axis++, runs = 1) {
        cursor->index[axis] += runs;
        cursor->offset += runs * plan->axes[axis].stride;
        if (cursor->index[axis] < plan->axes[axis].size) return;
        cursor->offset -= cursor->index[axis] * plan->axes[axis].stride;
        cursor->index[axis] = 0;
    }
}

static void move_whole_runs(const Rearrangement *plan, Cursor *cursor, uint8_t *to, int64_t count)
{
    int outer = plan->run_axis + 1;
    int64_t tiles = plan->axes[plan->run_axis].size;
    while (count > 0) {
        int64_t runs = min_i64(count, plan->axes[outer].size - cursor->index[outer]);
        move_runs(plan, to, cursor->offset, runs, tiles);
        advance(plan, cursor, runs);
        to += runs * tiles * plan->tile_bytes;
        count -= runs;
    }
}

void TUNED(rearrange)(const Rearrangement *plan, void *to, int64_t begin, int64_t end)
{
    uint8_t *out = to;
    if (plan->run_axis == plan->rank) {
        for (int64_t i = begin; i < end; i++) *out++ = plan->source[plan->indices[i]];
        return;
    }
    int64_t run_bytes = plan->axes[plan->run_axis].size * plan->tile_bytes;
    int64_t skipped = begin % run_bytes, left = end - begin;
    Cursor cursor;
    seek(plan, &cursor, begin / run_bytes);
    if (skipped > 0) {
        int64_t bytes = min_i64(left, run_bytes - skipped);
        move_part_of_run(plan, out, cursor.offset, skipped, skipped + bytes);
        advance(plan, &cursor, 1);
        out += bytes;
        left -= bytes;
    }
    int64_t rest = left % run_bytes;
    move_whole_runs(plan, &cursor, out, left / run_bytes);
    if (rest > 0) move_part_of_run(plan, out + (left - rest), cursor.offset, 0, rest);
}

const void *TUNED(rearrange_source)(const Rearrangement *plan, int64_t position)
{
    Cursor cursor;
    seek(plan, &cursor, position / plan->axes[0].size);
    return plan->source + cursor.offset + position % plan->axes[0].size;
}
