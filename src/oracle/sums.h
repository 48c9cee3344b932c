/* The radius of a sum of many terms, in any order.
 *
 * No partial sum exceeds (S + |v|) / 2, where S adds the terms' magnitudes and v is the result, and each of
 * the n nonzero terms costs one rounding of a partial sum. */
#pragma once

#include "oracle/program.h"
#include "tensor/fold.h"

/* What is known of the terms of one sum. Those that are not finite add nothing to the magnitude. */
typedef struct {
    double magnitude, radius, count;
} Terms;

static inline double radius_of_sum(const Rounding *rounding, double value, Terms terms)
{
    double size = fabs(value), reach = terms.magnitude + terms.radius;
    double most_opposed = terms.magnitude * rounding->term;
    bool is_monotone =
        terms.magnitude - most_opposed <= size && most_opposed < rounding->largest && size < INFINITY;
    if (!(terms.radius < INFINITY) || (reach > rounding->largest && !is_monotone)) return INFINITY;
    if (!(size < INFINITY)) return 0;
    double additions = terms.count * rounding->sum_unit * ((terms.magnitude + size) / 2 + terms.radius);
    double flushed = terms.count * rounding->underflow;
    return terms.radius + additions + rounding->term * reach + (flushed < reach ? flushed : reach);
}

typedef struct {
    const Rounding *rounding;
    const Tensor *terms, *radii; /* float64; `radii` may be NULL */
    Span span;
    bool is_running;    /* every prefix is a sum */
    double nested;      /* how many terms each term is a sum of */
    double extra;       /* more additions, as in a running mean */
    const Tensor *sums; /* float64 */
    Tensor *out;        /* their radii */
} Summation;

/* Returns the largest sum of magnitudes. */
double bound_sums(const Summation *summation);

typedef double SumBounder(const Summation *summation, int64_t begin, int64_t end);
DECLARE_TUNED(SumBounder, bound_some_sums);

/* The same for sums whose terms have been added up already. Each tensor has an element for each sum; with no
 * `counts`, each sum has `count` terms. `out` may be `magnitudes`. */
typedef struct {
    const Rounding *rounding;
    const double *sums, *magnitudes, *radii, *counts;
    double count;
    double *out;
} Totals;

void bound_totals(const Totals *totals, int64_t count);

/* The largest power of two that divides every finite element, and their largest magnitude. False as soon as
 * the second is more than `most_steps` times the first. */
bool find_grid(const Tensor *tensor, double most_steps, double *quantum, double *magnitude);
