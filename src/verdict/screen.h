/* Judges a whole gradient, and its Jacobian, against differences that were all taken at once. */
#pragma once

#include "verdict/differences.h"

typedef struct {
    Probe shared;        /* what all probes have in common */
    int64_t elements;    /* of the input, each with one probe */
    const double *moved; /* four rows of outputs for each element */
    const double *steps;
    const double *weights;
    double largest_weight;
    const double *claimed, *allowance; /* for each element */
    const double *jacobian;            /* NULL, or a row for each element */
} Screening;

typedef struct {
    bool agrees;
    double worst_error, worst_share;
    double clearest;            /* the largest gradient, as a multiple of its tolerance */
    double signal, uncertainty; /* the largest of any probe */
} Screened;

Screened screen_gradient(const Screening *screening);
