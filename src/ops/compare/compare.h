/* The six comparisons, which share one shape rule and their kernels. */
#pragma once

#include "op/operator.h"

/* An operator's `variant`. */
typedef enum {
    COMPARE_LESS_THAN,
    COMPARE_LESS_EQUAL,
    COMPARE_EQUAL,
    COMPARE_NOT_EQUAL,
    COMPARE_GREATER_THAN,
    COMPARE_GREATER_EQUAL,
    COMPARE_COUNT,
} Comparison;

/* The axis of X at which Y's shape starts. */
static inline int compare_start_axis(const Call *call)
{
    int64_t axis = call->attrs[0].ints[0];
    return axis == -1 ? call->in[0]->shape.rank - call->in[1]->shape.rank : (int)axis;
}

/* Y's size along one of X's axes: 1 where Y's shape does not reach. */
static inline int64_t compare_y_size(const Call *call, int axis)
{
    const Shape *y = &call->in[1]->shape;
    int own_axis = axis - compare_start_axis(call);
    return own_axis >= 0 && own_axis < y->rank ? y->size[own_axis] : 1;
}

Kernel compare_reference;
DECLARE_TUNED(Kernel, compare_tuned);
