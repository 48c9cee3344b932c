/* Differential tests: a tuned kernel runs beside its reference, on tensors that touch inaccessible pages. */
#pragma once

#include "base/random.h"
#include "op/operator.h"

typedef struct DifferentialTest DifferentialTest;

/* Whether element `index` of an output is near enough to the reference's. */
typedef bool Judge(const DifferentialTest *test, int slot, int64_t index, double got, double expected);

struct DifferentialTest {
    const char *op;
    DType dtype;
    Shape shapes[MAX_SLOTS];
    AttrValue attr;   /* the first attribute */
    unsigned skipped; /* a bit for each optional output that is not asked for */
    void (*fill)(const Tensor *input, Random *random);
    Judge *judge;         /* NULL to demand the same bits */
    Tensor in[MAX_SLOTS]; /* set by run_differential, for the judge */
};

/* Fails the test unless every level agrees with the reference, with the same bits on one thread and on
 * three. The first run has the guard pages behind the tensors, the second before them. */
void run_differential(DifferentialTest *test, Random *random);

/* Sizes around the lane counts and their multiples, whose product is at most `most`. */
Shape draw_shape(Random *random, int rank, int64_t most);

/* In [0, count). */
int64_t draw_below(Random *random, int64_t count);

void fill_random_bits(const Tensor *input, Random *random);
