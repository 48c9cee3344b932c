#define REAL_BITS 64
#include "verdict/compare.h"

#include "simd/float_parts.h"
#include "tensor/convert.h"
#include "tensor/exact.h"
#include "tensor/scalar.h"

#include <math.h>
#include <string.h>

enum { PIECE = 512 };

/* An element counts towards the ratio if it is this many times its tolerance, and no more than at the second.
 */
static const double CLEAR = 3, CLEAREST = 0x1p60;

static const double *widened(const Tensor *tensor, int64_t first, int count, double *room)
{
    if (tensor->dtype == DTYPE_FLOAT64) return (const double *)tensor->data + first;
    widen_to_double(tensor->dtype, tensor->data, first, count, room);
    return room;
}

static double spacing_at(double value, const DTypeInfo *dtype)
{
    if (dtype->kind != KIND_FLOAT) return 1;
    return ldexp(2 * dtype->unit, ilogb(fmin(fmax(fabs(value), dtype->tiny), dtype->largest)));
}

/* Infinite for an element that is not judged. */
static const double *tolerances_of(const Comparison *comparison, const double *expected, int64_t first,
                                   int count, double *restrict room)
{
    double rtol = comparison->rtol, atol = comparison->atol, zero_atol = comparison->zero_atol;
    const double *bound = comparison->bound ? comparison->bound + first : NULL;
    if (bound && rtol == 0 && atol == 0 && zero_atol == 0 && comparison->ulps == 0) return bound;
    for (int i = 0; i < count; i += LANES) {
        int64_t width = min_i64(LANES, count - i);
        Vec size = vec_abs(vec_load_first(expected + i, width));
        Vec stated = atol + rtol * only_where((Bits)(size < INFINITY), size) +
                     only_where((Bits)(size == 0), vec_splat(zero_atol));
        vec_store(room + i, bound ? stated + vec_load_first(bound + i, width) : stated);
    }
    for (int i = 0; i < count && comparison->ulps > 0; i++)
        room[i] += comparison->ulps * spacing_at(expected[i], &dtype_info[comparison->got->dtype]);
    return room;
}

static double rounded_to(DType dtype, double value)
{
    double element;
    scalar_store_rounded((Scalar){KIND_FLOAT, .real = value}, dtype, &element, 0);
    return scalar_to_double(scalar_load(dtype, &element, 0));
}

static bool is_same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* Overflow is right if the result may lie beyond the dtype's range. Conversions to 8 bits may saturate. */
static bool is_fair_overflow(double got, double expected, double tolerance, DType dtype)
{
    double largest = dtype_info[dtype].largest;
    if (!(fabs(expected) + fmin(tolerance, fabs(expected)) > largest)) return false;
    return is_same_number(got, rounded_to(dtype, copysign(INFINITY, expected))) ||
           (dtype_size(dtype) == 1 && got == copysign(largest, expected));
}

static double share_of(double got, double expected, double tolerance, DType dtype)
{
    if (is_same_number(got, expected) || !isfinite(tolerance) ||
        is_fair_overflow(got, expected, tolerance, dtype))
        return 0;
    if (!isfinite(got) || !isfinite(expected)) return INFINITY;
    double share = fabs(got - expected) / tolerance;
    return share > 1 && got == rounded_to(dtype, expected) ? 1 : share;
}

/* Their difference is taken exactly, which float64 could not do for the largest. */
static double integer_share(const Comparison *comparison, int64_t position, double tolerance)
{
    const Tensor *got = comparison->got, *expected = comparison->expected;
    Wide gap = wide_load(got->dtype, got->data, position) - wide_load(got->dtype, expected->data, position);
    return gap == 0 || !isfinite(tolerance) ? 0 : fabs((double)gap) / tolerance;
}

typedef struct {
    const Comparison *comparison;
    int64_t first;
    const double *got, *expected, *tolerances;
    bool is_integer;
    double tiny; /* the least size that counts as other than 0 */
} Piece;

/* The quotient is the share wherever all is finite and the error is not 0 over 0; the rest is rare. */
__attribute__((noinline)) static Vec exact_shares(const Piece *piece, int i, int64_t width, Vec shares)
{
    DType dtype = piece->comparison->got->dtype;
    for (int lane = 0; lane < width; lane++, i++) {
        if (piece->is_integer) {
            shares[lane] = integer_share(piece->comparison, piece->first + i, piece->tolerances[i]);
        } else if (!(shares[lane] <= 1)) {
            shares[lane] = share_of(piece->got[i], piece->expected[i], piece->tolerances[i], dtype);
        }
    }
    return shares;
}

/* A tally in each lane. A count is of masks, and so negative. */
typedef struct {
    Bits wrong, nonzero, informative, unjudged;
    Vec worst_error, worst_share, excess, weight;
} LaneTally;

ALWAYS_INLINE void count_lanes(const Piece *piece, int i, int64_t width, LaneTally *tally)
{
    Vec got = vec_load_first(piece->got + i, width), expected = vec_load_first(piece->expected + i, width);
    Vec tolerance = vec_load_first(piece->tolerances + i, width), size = vec_abs(expected);
    Vec error = vec_abs(got - expected), lean = (got - expected) / tolerance, clarity = expected / tolerance;
    Vec share = only_where((Bits)(got != expected), vec_abs(lean));
    if (piece->is_integer || any_lane(~(Bits)(share <= 1))) {
        share = exact_shares(piece, i, width, share);
        tally->wrong += (Bits)(share > 1);
    }
    if (piece->comparison->shares)
        vec_store_first(piece->comparison->shares + piece->first + i, share, width);
    tally->nonzero |= ~(Bits)(size < piece->tiny);
    tally->informative |= (Bits)(size > tolerance);
    tally->unjudged += ~(Bits)(tolerance < INFINITY);
    tally->worst_error = vec_max(only_where((Bits)(share > 0), error), tally->worst_error);
    tally->worst_share = vec_max(share, tally->worst_share);
    Bits counts =
        (Bits)(vec_abs(clarity) > CLEAR) & (Bits)(vec_abs(clarity) < CLEAREST) & (Bits)(vec_abs(lean) <= 1);
    tally->excess += only_where(counts, lean * clarity);
    tally->weight += only_where(counts, clarity * clarity);
}

static void count_within(const Comparison *comparison, int64_t first, int count, Tally *tally)
{
    double got_room[PIECE], expected_room[PIECE], tolerance_room[PIECE];
    Piece piece = {comparison, first, widened(comparison->got, first, count, got_room),
                   .expected = widened(comparison->expected, first, count, expected_room)};
    piece.tolerances = tolerances_of(comparison, piece.expected, first, count, tolerance_room);
    piece.is_integer = !dtype_is_float(comparison->got->dtype);
    piece.tiny = piece.is_integer ? 1 : dtype_info[comparison->got->dtype].tiny;
    LaneTally lanes = {0};
    int i = 0;
    for (; i + LANES <= count; i += LANES) count_lanes(&piece, i, LANES, &lanes);
    if (i < count) count_lanes(&piece, i, count - i, &lanes);
    for (int lane = 0; lane < LANES; lane++) {
        tally->wrong -= lanes.wrong[lane];
        tally->unjudged -= lanes.unjudged[lane];
    }
    tally->nonzero += any_lane(lanes.nonzero);
    tally->informative += any_lane(lanes.informative);
    tally->worst_error = fmax(tally->worst_error, vec_largest(lanes.worst_error)[0]);
    tally->worst_share = fmax(tally->worst_share, vec_largest(lanes.worst_share)[0]);
    if (piece.is_integer || !comparison->bound) return;
    tally->excess += vec_sum(lanes.excess);
    tally->weight += vec_sum(lanes.weight);
}

static void count_differing(const Comparison *comparison, int64_t first, int count, Tally *tally)
{
    double got_room[PIECE], expected_room[PIECE];
    const double *got = widened(comparison->got, first, count, got_room);
    const double *expected = widened(comparison->expected, first, count, expected_room);
    size_t size = (size_t)dtype_size(comparison->got->dtype);
    for (int i = 0; i < count; i++) {
        size_t offset = (size_t)(first + i) * size;
        bool is_same = memcmp((char *)comparison->got->data + offset,
                              (char *)comparison->expected->data + offset, size) == 0 ||
                       (comparison->rule == MATCH_EXACT && isnan(got[i]) && isnan(expected[i]));
        if (comparison->shares) comparison->shares[first + i] = is_same ? 0 : INFINITY;
        if (is_same) continue;
        tally->wrong++;
        tally->worst_share = INFINITY;
        tally->worst_error = fmax(tally->worst_error, fabs(got[i] - expected[i]));
    }
}

/* Here one nonzero element stands for a block's: callers only ask whether there are any. */
static void count_exact(const Comparison *comparison, int64_t first, int count, Tally *tally)
{
    size_t size = (size_t)dtype_size(comparison->got->dtype), bytes = (size_t)count * size;
    const char *got = (char *)comparison->got->data + (size_t)first * size;
    const char *expected = (char *)comparison->expected->data + (size_t)first * size;
    if (comparison->shares || memcmp(got, expected, bytes) != 0)
        count_differing(comparison, first, count, tally);
    if (tally->nonzero == 0 && (expected[0] != 0 || memcmp(expected, expected + 1, bytes - 1) != 0))
        tally->nonzero = tally->informative = 1;
}

void TUNED(compare_range)(const Comparison *comparison, int64_t begin, int64_t end, Tally *tally)
{
    bool allows_any = comparison->bound || comparison->rtol + comparison->atol + comparison->ulps > 0;
    bool is_exact =
        comparison->rule != MATCH_WITHIN || !(dtype_is_float(comparison->got->dtype) || allows_any);
    for (int64_t first = begin; first < end; first += PIECE) {
        int count = (int)min_i64(PIECE, end - first);
        (is_exact ? count_exact : count_within)(comparison, first, count, tally);
    }
}
