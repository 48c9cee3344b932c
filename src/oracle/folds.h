/* What can be made of a program's result as it streams by: the elements themselves, or their sums or maxima
 * along an axis, each with its radius. */
#pragma once

#include "oracle/program.h"
#include "tensor/fold.h"

typedef enum {
    FOLD_NONE, /* the elements */
    FOLD_SUM,
    FOLD_RUNNING_SUM,
    FOLD_MAXIMUM,
    FOLD_FACTOR, /* the elements, and for each run its sum of magnitudes and its count of nonzero ones */
} FoldKind;

/* The elements of one side of a matrix product, as its bound needs them. Sizes are finite. */
typedef struct {
    double *values;
    void *sizes, *radii; /* float32 if `is_narrow`, and otherwise float64; `radii` may be NULL */
    bool is_narrow;
} FactorElements;

/* Over all results. */
typedef struct {
    double radius, magnitude; /* the largest; the elements' magnitude is their `cancelled`, or 0 */
    double least;             /* of a factor's sizes and radii that are not 0 */
    bool has_nonfinite;       /* likewise only for a factor */
} FoldSummary;

typedef struct {
    FoldKind kind;
    const Program *program;
    Span span;
    double nested; /* how many terms each term of a sum is a sum of */
    double extra;  /* more additions, as in a running mean */
    /* One for each result. A factor's value is its count, and its radius its sum of sizes and radii. */
    double *value, *radius;
    FactorElements elements;
    int64_t first_run; /* of a factor whose `inner` is 1: the one with which all these arrays begin */
} Fold;

/* Folds runs [begin, end) of the outer * inner, or else all of them on all threads. False for want of memory.
 */
typedef bool RangeReducer(const Fold *fold, int64_t begin, int64_t end, FoldSummary *summary);
typedef bool Reducer(const Fold *fold, FoldSummary *summary);
DECLARE_TUNED(RangeReducer, fold_some);
DECLARE_TUNED(Reducer, fold_all);

/* The radii of sums whose terms have been added up already. Each array has an element for each sum; with no
 * `counts`, each sum has `count` terms. `out` may be `magnitudes`. */
typedef struct {
    const Rounding *rounding;
    const double *sums, *magnitudes, *radii, *counts;
    double count;
    double *out;
} Totals;

typedef void TotalsBounder(const Totals *totals, int64_t count);
DECLARE_TUNED(TotalsBounder, bound_totals);

static inline FoldSummary empty_summary(void)
{
    return (FoldSummary){.least = INFINITY};
}

static inline void merge_summaries(FoldSummary *total, const FoldSummary *part)
{
    total->radius = fmax(total->radius, part->radius);
    total->magnitude = fmax(total->magnitude, part->magnitude);
    total->least = fmin(total->least, part->least);
    total->has_nonfinite |= part->has_nonfinite;
}
