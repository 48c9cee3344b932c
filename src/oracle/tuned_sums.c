/* Adds up what is known of the terms of sums along one axis: along the run if it is dense, and otherwise for
 * a vector of neighbouring sums at a time. */
#define REAL_BITS 64
#include "oracle/sums.h"
#include "simd/float_parts.h"

typedef struct {
    Vec magnitude, radius, count;
} TermLanes;

ALWAYS_INLINE void add_terms(const Summation *summation, TermLanes *totals, int64_t first, int64_t width)
{
    Vec size = vec_abs(vec_load_first((const double *)summation->terms->data + first, width));
    Bits is_finite = (Bits)(size < INFINITY);
    totals->magnitude += only_where(is_finite, size);
    totals->count += only_where((Bits)(size != 0), vec_splat(1));
    if (!summation->radii) return;
    Vec radius = vec_load_first((const double *)summation->radii->data + first, width);
    totals->radius += vec_select(is_finite, radius, only_where((Bits)(radius > 0), vec_splat(INFINITY)));
}

ALWAYS_INLINE void store_radius(const Summation *summation, int64_t position, Terms terms)
{
    terms.count = terms.count * summation->nested + summation->extra;
    ((double *)summation->out->data)[position] =
        radius_of_sum(summation->rounding, ((const double *)summation->sums->data)[position], terms);
}

static double bound_run(const Summation *summation, int64_t run)
{
    TermLanes totals = {0};
    int64_t length = summation->span.length;
    for (int64_t i = 0; i < length; i += LANES)
        add_terms(summation, &totals, run * length + i, min_i64(LANES, length - i));
    Terms terms = {vec_sum(totals.magnitude), vec_sum(totals.radius), vec_sum(totals.count)};
    store_radius(summation, run, terms);
    return terms.magnitude;
}

ALWAYS_INLINE void store_lanes(const Summation *summation, int64_t position, const TermLanes *totals,
                               int64_t width)
{
    for (int lane = 0; lane < width; lane++)
        store_radius(summation, position + lane,
                     (Terms){totals->magnitude[lane], totals->radius[lane], totals->count[lane]});
}

static double bound_columns(const Summation *summation, int64_t column, int64_t width)
{
    Span span = summation->span;
    TermLanes totals = {0};
    int64_t position = column / span.inner * span.length * span.inner + column % span.inner;
    for (int64_t i = 0; i < span.length; i++, position += span.inner) {
        add_terms(summation, &totals, position, width);
        if (summation->is_running) store_lanes(summation, position, &totals, width);
    }
    if (!summation->is_running) store_lanes(summation, column, &totals, width);
    return vec_largest(totals.magnitude)[0];
}

double TUNED(bound_some_sums)(const Summation *summation, int64_t begin, int64_t end)
{
    double largest = 0;
    int64_t inner = summation->span.inner;
    for (int64_t sum = begin, width; sum < end; sum += width) {
        width = min_i64(min_i64(LANES, end - sum), inner - sum % inner);
        bool is_run = inner == 1 && !summation->is_running;
        largest = fmax(largest, is_run ? bound_run(summation, sum) : bound_columns(summation, sum, width));
    }
    return largest;
}
