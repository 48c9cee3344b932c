/* The radius of a sum of many terms, in any order.
 *
 * No partial sum exceeds (S + |v|) / 2, where S adds the terms' magnitudes and v is the result, and each of
 * the n nonzero terms costs one rounding of a partial sum. */
#pragma once

#include "oracle/radii.h"

/* What is known of the terms of one sum in each lane. Those that are not finite add nothing to the
 * magnitude. */
typedef struct {
    Vec value, magnitude, radius, count;
} Terms;

ALWAYS_INLINE Vec radius_of_sum(const Rounding *rounding, Terms terms)
{
    Vec size = vec_abs(terms.value), reach = terms.magnitude + terms.radius;
    Vec most_opposed = terms.magnitude * rounding->term;
    Bits is_finite = (Bits)(size < INFINITY);
    Bits is_monotone =
        (Bits)(terms.magnitude - most_opposed <= size) & (Bits)(most_opposed < rounding->largest) & is_finite;
    Bits is_lost = ~(Bits)(terms.radius < INFINITY) | ((Bits)(reach > rounding->largest) & ~is_monotone);
    Vec additions = terms.count * rounding->sum_unit * ((terms.magnitude + size) * 0.5 + terms.radius);
    Vec flushed = vec_min(terms.count * rounding->underflow, reach);
    Vec radius = terms.radius + additions + rounding->term * reach + flushed;
    return unjudged_where(is_lost, only_where(is_finite, radius));
}
