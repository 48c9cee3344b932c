/* Runs a planned call many times, each with one element of one input replaced: the probes of a Jacobian. */
#pragma once

#include "op/operator.h"

typedef struct {
    const Call *call; /* its outputs give the shapes, and are not written */
    Kernel *kernel;
    int input, output;
    /* [elements of the input, choices], in the input's dtype. */
    const Tensor *replacements;
    /* A row of the output for each replacement. */
    Tensor *rows;
} Variation;

/* False if memory ran out or the kernel refused a call. */
bool vary_call(const Variation *variation);
