/* Tensors of random numbers: the same bits on every machine, instruction set and number of threads. */
#pragma once

#include "base/isa.h"
#include "base/random.h"
#include "tensor/tensor.h"

typedef enum {
    DRAW_UNIFORM, /* floats in [0, 1) */
    DRAW_NORMAL,
    DRAW_INTEGERS, /* in [lowest, lowest + span], which the dtype must hold */
    DRAW_BITS,
} Distribution;

typedef struct {
    Distribution distribution;
    uint64_t lowest, span;
} Draw;

/* Uses one word for each element, and a whole number of pairs. */
void tensor_draw(Tensor *out, Random *random, Draw draw);

/* Fills an int64 tensor with 0 to numel - 1 in random order. */
void tensor_draw_permutation(Tensor *out, Random *random);

/* Draws at most a block of elements. */
typedef void BlockDrawer(DType dtype, void *out, int64_t count, Random random, const Draw *draw);
DECLARE_TUNED(BlockDrawer, draw_block);
