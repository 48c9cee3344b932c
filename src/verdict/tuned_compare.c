#include "verdict/compare.h"

#include "tensor/convert.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 512 };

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

static void fill_tolerances(const Comparison *comparison, const double *expected, int64_t first, int count,
                            double *restrict tolerances)
{
    double rtol = comparison->rtol, atol = comparison->atol, zero_atol = comparison->zero_atol;
    for (int i = 0; i < count; i++)
        tolerances[i] = atol + rtol * fabs(expected[i]) + choose(expected[i] == 0, zero_atol, 0);
    if (comparison->bound)
        for (int i = 0; i < count; i++) tolerances[i] += comparison->bound[first + i];
}

static double share_of(double got, double expected, double tolerance, double largest)
{
    if (got == expected || (isnan(got) && isnan(expected))) return 0;
    if (!isfinite(expected)) return INFINITY;
    if (!isfinite(tolerance)) return 0;
    /* Overflow is right if the result may lie beyond the dtype's range. */
    bool may_overflow = fabs(expected) + fmin(tolerance, fabs(expected)) > largest;
    if (isinf(got)) return got * expected > 0 && may_overflow ? 0 : INFINITY;
    return isnan(got) ? INFINITY : fabs(got - expected) / tolerance;
}

/* The quotient is the share wherever all is finite and the error is not 0 over 0; the rest is rare. */
static void fill_shares(const double *got, const double *expected, const double *tolerances, int count,
                        double largest, double *restrict shares)
{
    int64_t unusual = 0;
    for (int i = 0; i < count; i++) {
        shares[i] = choose(got[i] == expected[i], 0, fabs(got[i] - expected[i]) / tolerances[i]);
        unusual |= !(shares[i] <= 1);
    }
    if (unusual)
        for (int i = 0; i < count; i++) shares[i] = share_of(got[i], expected[i], tolerances[i], largest);
}

static void count_within(const Comparison *comparison, int64_t first, int count, double *shares, Tally *tally)
{
    double got_room[BLOCK], expected_room[BLOCK], tolerances[BLOCK];
    const double *got = widened(comparison->got, first, count, got_room);
    const double *expected = widened(comparison->expected, first, count, expected_room);
    const DTypeInfo *dtype = &dtype_info[comparison->got->dtype];
    fill_tolerances(comparison, expected, first, count, tolerances);
    fill_shares(got, expected, tolerances, count, dtype->largest, shares);
    int64_t wrong = 0, nonzero = 0, informative = 0, worst_error = 0, worst_share = 0;
    double tiny = dtype->tiny;
    for (int i = 0; i < count; i++) {
        double error = fabs(got[i] - expected[i]), size = fabs(expected[i]);
        wrong += shares[i] > 1;
        nonzero += !(size < tiny);
        informative += (size > tolerances[i]) | !(size < INFINITY);
        worst_error = max_i64(worst_error, order_key(choose(error > 0, error, 0)));
        worst_share = max_i64(worst_share, order_key(shares[i]));
    }
    tally->wrong += wrong;
    tally->nonzero += nonzero;
    tally->informative += informative;
    tally->worst_error = fmax(tally->worst_error, from_order_key(worst_error));
    tally->worst_share = fmax(tally->worst_share, from_order_key(worst_share));
}

static void count_differing(const Comparison *comparison, int64_t first, int count, double *shares,
                            Tally *tally)
{
    double got_room[BLOCK], expected_room[BLOCK];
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
    bool is_exact = comparison->rule != MATCH_WITHIN || !dtype_is_float(comparison->got->dtype);
    double room[BLOCK];
    for (int64_t first = begin; first < end; first += BLOCK) {
        int count = (int)min_i64(BLOCK, end - first);
        double *shares = comparison->shares ? comparison->shares + first : room;
        (is_exact ? count_exact : count_within)(comparison, first, count, shares, tally);
    }
}
