/* reverse, which is also its own gradient. */
#pragma once

#include "op/operator.h"

/* Bit i is set if a planned call flips axis i. */
static inline unsigned reverse_flipped_axes(const Call *call)
{
    const AttrValue *axes = &call->attrs[0];
    int rank = call->in[0]->shape.rank;
    unsigned flipped = 0;
    for (int i = 0; i < axes->count; i++)
        flipped |= 1U << (axes->ints[i] < 0 ? axes->ints[i] + rank : axes->ints[i]);
    return flipped;
}

Kernel reverse_reference;
DECLARE_TUNED(Kernel, reverse_tuned);
