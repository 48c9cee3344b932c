/* Compares a result with what was expected. An element's share is its error over its tolerance: above 1 it
 * is wrong. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

/* Integers and bools match bit for bit, unless the rule is MATCH_WITHIN and something is allowed. */
typedef enum {
    MATCH_BITS,
    MATCH_EXACT,  /* as bits, but any NaN matches any other */
    MATCH_WITHIN, /* NaN and infinity must still be met exactly, however wide the tolerance */
} MatchRule;

/* The tolerance is bound + atol + rtol * |expected| + ulps * the spacing of got's dtype there, plus zero_atol
 * where 0 is expected. The expected value, correctly rounded, is always right. An infinite or NaN bound
 * leaves its element unjudged. */
typedef struct {
    const Tensor *got;
    const Tensor *expected; /* of the same shape, and of got's dtype unless the rule is MATCH_WITHIN */
    MatchRule rule;
    const double *bound; /* one per element, or NULL */
    double rtol, atol, ulps, zero_atol;
    double *shares; /* NULL, or room for one per element */
} Comparison;

typedef struct {
    int64_t wrong;
    int64_t nonzero;     /* above 0 if something other than 0 or a subnormal is expected */
    int64_t informative; /* above 0 if a result of all zeros would have been wrong */
    int64_t unjudged;
    double worst_error, worst_share;
    /* For the least-squares ratio of the results to the expected values, over the elements that stand clear
     * of their tolerance: it is 1 + excess / weight. */
    double excess, weight;
} Tally;

Tally compare_tensors(const Comparison *comparison);

/* Adds elements [begin, end) to the tally. */
typedef void RangeComparer(const Comparison *comparison, int64_t begin, int64_t end, Tally *tally);
DECLARE_TUNED(RangeComparer, compare_range);

/* How many representable numbers of `dtype` lie from `a` to `b`, both rounded to it. */
double ulps_between(double a, double b, DType dtype);
