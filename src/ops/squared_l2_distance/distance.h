/* squared_l2_distance and its gradient. */
#pragma once

#include "op/operator.h"

/* Positions of the slots. The forward operator has only the first two inputs. */
enum { IN_X, IN_Y, IN_SUB_RESULT, IN_D_OUT };
enum { OUT_DISTANCE, OUT_SUB_RESULT };
enum { OUT_D_X, OUT_D_Y };

/* The number of elements in each row of X or Y. */
static inline int64_t distance_row_width(const Shape *shape)
{
    return shape_product(shape, 1, shape->rank);
}

Kernel distance_reference, distance_grad_reference;
DECLARE_TUNED(Kernel, distance_tuned);
DECLARE_TUNED(Kernel, distance_grad_tuned);

#ifdef ISA
/* The tuned kernels of each dtype, for an X that is not empty. */
Kernel TUNED(distance_f32), TUNED(distance_f64), TUNED(distance_grad_f32), TUNED(distance_grad_f64);
#endif
