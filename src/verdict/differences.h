/* Central differences along one direction, and how far a sound gradient may lie from them. docs/verdicts.md
 * explains each term. */
#pragma once

#include "base/isa.h"

typedef struct {
    int64_t count;
    const double *base;     /* the outputs at x */
    const double *moved[4]; /* at x + h, x - h, x + 2h and x - 2h */
    const double *bound;    /* on each output's error in the kernel's precision */
    const double *noise;    /* on each output's error in float64 */
    double step;            /* h */
    double scale;           /* of x, in the units of h */
    double rounding;        /* the relative error allowed for a few operations of the kernel */
    double sum_unit;        /* the unit roundoff of its sums */
    bool is_dense;          /* the direction moves every element, not one */
} Probe;

typedef struct {
    double *slope;      /* of each output */
    double *allowances; /* the error allowed in each slope */
    double common;      /* allowed once more, in any one slope or weighted sum of them */
    /* Totals, for choosing a step. */
    double signal, truncation, roundoff;
    double length;     /* in which the slopes change */
    double negligible; /* an error in the differences that the kernel's own would drown */
    double unseen;     /* the part of `common` for slopes too small to change their outputs */
} Slopes;

typedef void Differencer(const Probe *probe, Slopes *slopes);
DECLARE_TUNED(Differencer, take_differences);

/* The slopes' sum under signed random weights of size up to 1, and the error allowed in it. */
typedef void Weigher(const double *slope, const double *allowances, const double *weights, int64_t count,
                     double *sum, double *allowed);
DECLARE_TUNED(Weigher, weigh_slopes);
