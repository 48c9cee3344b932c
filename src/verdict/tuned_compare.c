#include "verdict/compare.h"

#include "tensor/convert.h"
#include "tensor/exact.h"
#include "tensor/scalar.h"

#include <math.h>
#include <string.h>

enum { PIECE = 512, PARTIAL_SUMS = 8 };

/* An element counts towards the ratio if it is this many times its tolerance, and no more than at the second.
 */
static const double CLEAR = 3, CLEAREST = 0x1p60;

/* Doubles that are not negative order as their bits do, and an integer maximum vectorises. */
static inline int64_t order_key(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double from_order_key(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double choose(int64_t condition, double yes, double no)
{
    return from_order_key((order_key(yes) & -condition) | (order_key(no) & ~-condition));
}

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
static void fill_tolerances(const Comparison *comparison, const double *expected, int64_t first, int count,
                            double *restrict tolerances)
{
    double rtol = comparison->rtol, atol = comparison->atol, zero_atol = comparison->zero_atol;
    for (int i = 0; i < count; i++) {
        double size = choose(fabs(expected[i]) < INFINITY, fabs(expected[i]), 0);
        tolerances[i] = atol + rtol * size + choose(expected[i] == 0, zero_atol, 0);
    }
    for (int i = 0; i < count && comparison->ulps > 0; i++)
        tolerances[i] += comparison->ulps * spacing_at(expected[i], &dtype_info[comparison->got->dtype]);
    if (comparison->bound)
        for (int i = 0; i < count; i++) tolerances[i] += comparison->bound[first + i];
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

/* The quotient is the share wherever all is finite and the error is not 0 over 0; the rest is rare. */
static void fill_shares(const double *got, const double *expected, const double *tolerances, int count,
                        DType dtype, double *restrict shares)
{
    int64_t unusual = 0;
    for (int i = 0; i < count; i++) {
        shares[i] = choose(got[i] == expected[i], 0, fabs(got[i] - expected[i]) / tolerances[i]);
        unusual |= !(shares[i] <= 1);
    }
    for (int i = 0; i < count && unusual; i++)
        if (!(shares[i] <= 1)) shares[i] = share_of(got[i], expected[i], tolerances[i], dtype);
}

/* Their difference is taken exactly, which float64 could not do for the largest. */
static void fill_integer_shares(const Comparison *comparison, const double *tolerances, int64_t first,
                                int count, double *shares)
{
    const Tensor *got = comparison->got, *expected = comparison->expected;
    for (int i = 0; i < count; i++) {
        Wide gap =
            wide_load(got->dtype, got->data, first + i) - wide_load(got->dtype, expected->data, first + i);
        shares[i] = gap == 0 || !isfinite(tolerances[i]) ? 0 : fabs((double)gap) / tolerances[i];
    }
}

static void add_ratios(const double *got, const double *expected, const double *tolerances, int count,
                       Tally *tally)
{
    double excesses[PIECE + PARTIAL_SUMS], weights[PIECE + PARTIAL_SUMS];
    for (int i = 0; i < count; i++) {
        double scale = 1 / tolerances[i], clarity = expected[i] * scale,
               share = (got[i] - expected[i]) * scale;
        int64_t counts = (fabs(clarity) > CLEAR) & (fabs(clarity) < CLEAREST) & (fabs(share) <= 1);
        excesses[i] = choose(counts, share * clarity, 0);
        weights[i] = choose(counts, clarity * clarity, 0);
    }
    double excess[PARTIAL_SUMS] = {0}, weight[PARTIAL_SUMS] = {0};
    for (int i = count; i < count + PARTIAL_SUMS; i++) excesses[i] = weights[i] = 0;
    for (int i = 0; i < count; i += PARTIAL_SUMS) {
        for (int lane = 0; lane < PARTIAL_SUMS; lane++) {
            excess[lane] += excesses[i + lane];
            weight[lane] += weights[i + lane];
        }
    }
    for (int lane = 0; lane < PARTIAL_SUMS; lane++) {
        tally->excess += excess[lane];
        tally->weight += weight[lane];
    }
}

static void count_within(const Comparison *comparison, int64_t first, int count, double *shares, Tally *tally)
{
    double got_room[PIECE], expected_room[PIECE], tolerances[PIECE];
    const double *got = widened(comparison->got, first, count, got_room);
    const double *expected = widened(comparison->expected, first, count, expected_room);
    DType dtype = comparison->got->dtype;
    fill_tolerances(comparison, expected, first, count, tolerances);
    if (dtype_is_float(dtype)) {
        fill_shares(got, expected, tolerances, count, dtype, shares);
        if (comparison->bound) add_ratios(got, expected, tolerances, count, tally);
    } else {
        fill_integer_shares(comparison, tolerances, first, count, shares);
    }
    int64_t wrong = 0, nonzero = 0, informative = 0, unjudged = 0, worst_error = 0, worst_share = 0;
    double tiny = dtype_is_float(dtype) ? dtype_info[dtype].tiny : 1;
    for (int i = 0; i < count; i++) {
        double error = fabs(got[i] - expected[i]), size = fabs(expected[i]);
        wrong += shares[i] > 1;
        nonzero += !(size < tiny);
        informative += size > tolerances[i];
        unjudged += !(tolerances[i] < INFINITY);
        worst_error = max_i64(worst_error, order_key(choose((error > 0) & (shares[i] > 0), error, 0)));
        worst_share = max_i64(worst_share, order_key(shares[i]));
    }
    tally->wrong += wrong;
    tally->nonzero += nonzero;
    tally->informative += informative;
    tally->unjudged += unjudged;
    tally->worst_error = fmax(tally->worst_error, from_order_key(worst_error));
    tally->worst_share = fmax(tally->worst_share, from_order_key(worst_share));
}

static void count_differing(const Comparison *comparison, int64_t first, int count, double *shares,
                            Tally *tally)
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
        shares[i] = is_same ? 0 : INFINITY;
        if (is_same) continue;
        tally->wrong++;
        tally->worst_share = INFINITY;
        tally->worst_error = fmax(tally->worst_error, fabs(got[i] - expected[i]));
    }
}

/* Here one nonzero element stands for a block's: callers only ask whether there are any. */
static void count_exact(const Comparison *comparison, int64_t first, int count, double *shares, Tally *tally)
{
    size_t size = (size_t)dtype_size(comparison->got->dtype), bytes = (size_t)count * size;
    const char *got = (char *)comparison->got->data + (size_t)first * size;
    const char *expected = (char *)comparison->expected->data + (size_t)first * size;
    if (comparison->shares || memcmp(got, expected, bytes) != 0)
        count_differing(comparison, first, count, shares, tally);
    if (tally->nonzero == 0 && (expected[0] != 0 || memcmp(expected, expected + 1, bytes - 1) != 0))
        tally->nonzero = tally->informative = 1;
}

void TUNED(compare_range)(const Comparison *comparison, int64_t begin, int64_t end, Tally *tally)
{
    bool allows_any = comparison->bound || comparison->rtol + comparison->atol + comparison->ulps > 0;
    bool is_exact =
        comparison->rule != MATCH_WITHIN || !(dtype_is_float(comparison->got->dtype) || allows_any);
    double room[PIECE];
    for (int64_t first = begin; first < end; first += PIECE) {
        int count = (int)min_i64(PIECE, end - first);
        double *shares = comparison->shares ? comparison->shares + first : room;
        (is_exact ? count_exact : count_within)(comparison, first, count, shares, tally);
    }
}
