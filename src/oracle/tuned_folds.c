/* Every fold is a way to merge two partial results, and to finish a whole one. A run that is dense is merged
 * along its lanes; otherwise each lane follows one of several neighbouring runs. */
#define REAL_BITS 64
#include "base/parallel.h"
#include "oracle/factor.h"
#include "oracle/folds.h"
#include "oracle/reader.h"
#include "oracle/sums.h"

#include <pthread.h>

/* Elements times steps that are worth handing to another thread. */
enum { GRAIN_WORK = 1 << 15 };

/* A partial maximum is Terms too: its radius is how far above its value an element's may reach, and its
 * magnitude is the largest radius. */
typedef struct {
    const Fold *fold;
    Reader reader;
    Vec radius, magnitude, least, total; /* for the summary */
    Terms pending[PROGRAM_BLOCK / LANES];
} Folding;

ALWAYS_INLINE Terms no_terms(FoldKind kind)
{
    Vec lowest = vec_splat(kind == FOLD_MAXIMUM ? -INFINITY : 0);
    return (Terms){.value = lowest, .radius = lowest};
}

ALWAYS_INLINE Terms merge(FoldKind kind, Terms a, Terms b)
{
    if (kind != FOLD_MAXIMUM)
        return (Terms){a.value + b.value, a.magnitude + b.magnitude, a.radius + b.radius, a.count + b.count};
    Vec top = vec_select((Bits)(vec_abs(b.value) <= INFINITY), vec_max(b.value, a.value), b.value);
    /* Where a side and the top are both minus infinity, their difference is NaN, and must not count. */
    Vec reach = vec_max(a.value - top + a.radius, at_least(b.value - top + b.radius, -INFINITY));
    return (Terms){.value = top, .magnitude = vec_max(a.magnitude, b.magnitude), .radius = reach};
}

ALWAYS_INLINE Terms merge_lanes(FoldKind kind, Terms terms)
{
    UNROLLED
    for (int distance = 1; distance < LANES; distance *= 2) {
        Terms others = {vec_swap_lanes(terms.value, distance), vec_swap_lanes(terms.magnitude, distance),
                        vec_swap_lanes(terms.radius, distance), vec_swap_lanes(terms.count, distance)};
        terms = merge(kind, terms, others);
    }
    return terms;
}

ALWAYS_INLINE Vec load_some(const double *from, int64_t width)
{
    return width == LANES ? vec_load(from) : vec_load_first(from, width);
}

ALWAYS_INLINE Vec least_nonzero(Vec least, Vec lanes)
{
    return vec_select((Bits)(lanes > 0), vec_min(lanes, least), least);
}

ALWAYS_INLINE void keep_factor(Folding *folding, int64_t position, Terms terms, int64_t width)
{
    const FactorElements *elements = &folding->fold->elements;
    position -= folding->fold->first_run * folding->fold->span.length;
    vec_store_first(elements->values + position, terms.value, width);
    store_bound(elements->is_narrow, elements->sizes, position, terms.magnitude, width);
    if (elements->radii) store_bound(elements->is_narrow, elements->radii, position, terms.radius, width);
    folding->least = least_nonzero(least_nonzero(folding->least, terms.magnitude), terms.radius);
}

/* Elements [i, i + width) of a window that begins at `first`. */
ALWAYS_INLINE Terms read_terms(FoldKind kind, Folding *folding, Window window, int64_t first, int64_t i,
                               int64_t width)
{
    Vec value = load_some(window.value + i, width), radius = load_some(window.radius + i, width);
    if (kind == FOLD_MAXIMUM) {
        Bits is_absent = lane_numbers() >= width;
        return (Terms){vec_select(is_absent, vec_splat(-INFINITY), value), radius, .radius = radius};
    }
    Vec size = vec_abs(value);
    Bits is_finite = (Bits)(size < INFINITY);
    Terms terms = {value, only_where(is_finite, size), radius, only_where((Bits)(size != 0), vec_splat(1))};
    if (kind == FOLD_FACTOR) {
        keep_factor(folding, first + i, terms, width);
    } else {
        terms.radius = unjudged_where(~is_finite & (Bits)(radius > 0), radius);
    }
    return terms;
}

/* Stores results [position, position + width). */
ALWAYS_INLINE void finish(FoldKind kind, Folding *folding, int64_t position, Terms terms, int64_t width)
{
    const Fold *fold = folding->fold;
    Bits is_present = lane_numbers() < width;
    Vec value = terms.value, radius = terms.radius;
    if (kind == FOLD_MAXIMUM) {
        radius = only_where((Bits)(vec_abs(value) < INFINITY), radius);
        radius = unjudged_where((Bits)(terms.magnitude == INFINITY), radius);
    } else if (kind == FOLD_FACTOR) {
        folding->total += only_where(is_present, value * 0);
        value = terms.count;
        radius += terms.magnitude;
        position -= fold->first_run;
    } else if (kind != FOLD_NONE) {
        terms.count = terms.count * fold->nested + fold->extra;
        radius = radius_of_sum(&fold->program->rounding, terms);
    }
    vec_store_first(fold->value + position, value, width);
    vec_store_first(fold->radius + position, radius, width);
    folding->radius =
        vec_max(only_where(is_present, kind == FOLD_FACTOR ? terms.radius : radius), folding->radius);
    folding->magnitude = vec_max(only_where(is_present, terms.magnitude), folding->magnitude);
}

ALWAYS_INLINE void finish_pending(FoldKind kind, Folding *folding, int64_t position, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        finish(kind, folding, position + i, folding->pending[i / LANES], min_i64(LANES, count - i));
}

ALWAYS_INLINE void set_lane(Terms *list, int64_t index, Terms from, int lane)
{
    Terms *to = &list[index / LANES];
    ((double *)&to->value)[index % LANES] = from.value[lane];
    ((double *)&to->magnitude)[index % LANES] = from.magnitude[lane];
    ((double *)&to->radius)[index % LANES] = from.radius[lane];
    ((double *)&to->count)[index % LANES] = from.count[lane];
}

ALWAYS_INLINE Terms fold_run(FoldKind kind, Folding *folding, int64_t first, int64_t end)
{
    Terms terms = no_terms(kind);
    for (int64_t count; first < end; first += count) {
        count = min_i64(end - first, PROGRAM_BLOCK);
        Window window = reader_window(&folding->reader, first, count);
        int64_t i = 0;
        for (; i + LANES <= count; i += LANES)
            terms = merge(kind, terms, read_terms(kind, folding, window, first, i, LANES));
        if (i < count) terms = merge(kind, terms, read_terms(kind, folding, window, first, i, count - i));
    }
    return merge_lanes(kind, terms);
}

ALWAYS_INLINE void fold_rows(FoldKind kind, Folding *folding, int64_t begin, int64_t end)
{
    int64_t length = folding->fold->span.length;
    for (int64_t count; begin < end; begin += count) {
        count = min_i64(end - begin, PROGRAM_BLOCK);
        folding->pending[(count - 1) / LANES] = no_terms(kind);
        for (int64_t row = begin; row < begin + count; row++)
            set_lane(folding->pending, row - begin, fold_run(kind, folding, row * length, (row + 1) * length),
                     0);
        finish_pending(kind, folding, begin, count);
    }
}

/* At most PROGRAM_BLOCK neighbouring runs. */
ALWAYS_INLINE void fold_neighbours(FoldKind kind, Folding *folding, int64_t run, int64_t count)
{
    Span span = folding->fold->span;
    Terms *pending = folding->pending;
    for (int64_t i = 0; i < count; i += LANES) pending[i / LANES] = no_terms(kind);
    int64_t first = run / span.inner * span.length * span.inner + run % span.inner;
    for (int64_t step = 0; step < span.length; step++, first += span.inner) {
        Window window = reader_window(&folding->reader, first, count);
        int64_t i = 0;
        for (; i + LANES <= count; i += LANES)
            pending[i / LANES] =
                merge(kind, pending[i / LANES], read_terms(kind, folding, window, first, i, LANES));
        if (i < count)
            pending[i / LANES] =
                merge(kind, pending[i / LANES], read_terms(kind, folding, window, first, i, count - i));
        if (kind == FOLD_RUNNING_SUM) finish_pending(kind, folding, first, count);
    }
    if (kind != FOLD_RUNNING_SUM) finish_pending(kind, folding, run, count);
}

ALWAYS_INLINE void fold_columns(FoldKind kind, Folding *folding, int64_t begin, int64_t end)
{
    int64_t inner = folding->fold->span.inner;
    for (int64_t count; begin < end; begin += count) {
        /* Equal parts, since the reader would take a short last one for the start of a block. */
        int64_t rest = min_i64(end - begin, inner - begin % inner);
        count = divide_up(rest, divide_up(rest, PROGRAM_BLOCK));
        fold_neighbours(kind, folding, begin, count);
    }
}

/* Dense running sums, with as many short runs to a block as fit. */
static void accumulate_rows(Folding *folding, int64_t begin, int64_t end)
{
    int64_t length = folding->fold->span.length, step = 0;
    double sums[4] = {0};
    for (int64_t first = begin * length, count; first < end * length; first += count) {
        count = min_i64(end * length - first, PROGRAM_BLOCK);
        Window window = reader_window(&folding->reader, first, count);
        for (int64_t i = 0; i < count; i += LANES)
            folding->pending[i / LANES] =
                read_terms(FOLD_RUNNING_SUM, folding, window, first, i, min_i64(LANES, count - i));
        for (int64_t i = 0; i < count; i++) {
            double *lane = (double *)&folding->pending[i / LANES] + i % LANES;
            for (int field = 0; field < COUNT_OF(sums); field++)
                lane[field * LANES] = sums[field] += lane[field * LANES];
            if (++step < length) continue;
            step = 0;
            memset(sums, 0, sizeof sums);
        }
        finish_pending(FOLD_RUNNING_SUM, folding, first, count);
    }
}

ALWAYS_INLINE Vec cancelled_factors(Vec value, Vec peak)
{
    Vec size = vec_abs(value);
    return only_where((Bits)(size + peak < INFINITY), peak / at_least(size, 1));
}

static void copy_elements(Folding *folding, int64_t begin, int64_t end)
{
    double *value = folding->fold->value, *radius = folding->fold->radius;
    Vec largest = folding->radius, cancelled = folding->magnitude;
    for (int64_t count; begin < end; begin += count) {
        count = min_i64(end - begin, PROGRAM_BLOCK);
        Window window = reader_window(&folding->reader, begin, count);
        for (int64_t i = 0; i < count; i += LANES) {
            int64_t width = min_i64(LANES, count - i);
            Vec values = load_some(window.value + i, width), radii = load_some(window.radius + i, width);
            vec_store_first(value + begin + i, values, width);
            vec_store_first(radius + begin + i, radii, width);
            largest = vec_max(radii, largest);
            if (window.peak)
                cancelled = vec_max(cancelled_factors(values, load_some(window.peak + i, width)), cancelled);
        }
    }
    folding->radius = largest;
    folding->magnitude = cancelled;
}

ALWAYS_INLINE void fold_runs(FoldKind kind, Folding *folding, int64_t begin, int64_t end)
{
    if (folding->fold->span.inner > 1) {
        fold_columns(kind, folding, begin, end);
    } else if (kind == FOLD_RUNNING_SUM) {
        accumulate_rows(folding, begin, end);
    } else {
        fold_rows(kind, folding, begin, end);
    }
}

bool TUNED(fold_some)(const Fold *fold, int64_t begin, int64_t end, FoldSummary *summary)
{
    Folding folding;
    folding.fold = fold;
    folding.radius = folding.magnitude = folding.total = (Vec){0};
    folding.least = vec_splat(INFINITY);
    if (!reader_open(&folding.reader, fold->program)) return false;
    switch (fold->kind) {
    case FOLD_NONE: copy_elements(&folding, begin, end); break;
    case FOLD_SUM: fold_runs(FOLD_SUM, &folding, begin, end); break;
    case FOLD_RUNNING_SUM: fold_runs(FOLD_RUNNING_SUM, &folding, begin, end); break;
    case FOLD_MAXIMUM: fold_runs(FOLD_MAXIMUM, &folding, begin, end); break;
    case FOLD_FACTOR: fold_runs(FOLD_FACTOR, &folding, begin, end); break;
    }
    reader_close(&folding.reader);
    *summary = (FoldSummary){vec_largest(folding.radius)[0], vec_largest(folding.magnitude)[0],
                             -vec_largest(-folding.least)[0], vec_sum(folding.total) != 0};
    return true;
}

typedef struct {
    const Fold *fold;
    FoldSummary summary;
    bool has_memory;
    pthread_mutex_t lock;
} Job;

static void fold_part(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    FoldSummary part = empty_summary();
    bool has_memory = TUNED(fold_some)(job->fold, begin, end, &part);
    pthread_mutex_lock(&job->lock);
    merge_summaries(&job->summary, &part);
    job->has_memory &= has_memory;
    pthread_mutex_unlock(&job->lock);
}

bool TUNED(fold_all)(const Fold *fold, FoldSummary *summary)
{
    Job job = {fold, empty_summary(), true, PTHREAD_MUTEX_INITIALIZER};
    Span span = fold->span;
    int64_t grain = GRAIN_WORK / (fold->program->count * (span.length + 1)) + 1;
    bool needs_blocks = span.inner > 1 || fold->kind == FOLD_NONE;
    /* Empty runs have no running sums, however many they are. */
    int64_t runs = fold->kind == FOLD_RUNNING_SUM && span.length == 0 ? 0 : span.outer * span.inner;
    parallel_for(runs, needs_blocks ? round_up(grain, PROGRAM_BLOCK) : grain, fold_part, &job);
    *summary = job.summary;
    return job.has_memory;
}

static void bound_some_totals(void *context, int64_t begin, int64_t end)
{
    const Totals *totals = context;
    for (int64_t i = begin; i < end; i += LANES) {
        int64_t width = min_i64(LANES, end - i);
        Terms terms = {load_some(totals->sums + i, width), load_some(totals->magnitudes + i, width),
                       totals->radii ? load_some(totals->radii + i, width) : (Vec){0},
                       totals->count *
                           (totals->counts ? load_some(totals->counts + i, width) : vec_splat(1))};
        vec_store_first(totals->out + i, radius_of_sum(totals->rounding, terms), width);
    }
}

void TUNED(bound_totals)(const Totals *totals, int64_t count)
{
    parallel_for(count, GRAIN_WORK, bound_some_totals, (void *)totals);
}
