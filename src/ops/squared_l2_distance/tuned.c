#include "ops/squared_l2_distance/distance.h"

bool TUNED(distance_tuned)(const Call *call, Error *error)
{
    if (call->in[IN_X]->numel == 0) return distance_reference(call, error);
    return (call->dtype == DTYPE_FLOAT32 ? TUNED(distance_f32) : TUNED(distance_f64))(call, error);
}

bool TUNED(distance_grad_tuned)(const Call *call, Error *error)
{
    if (call->in[IN_X]->numel == 0) return distance_grad_reference(call, error);
    return (call->dtype == DTYPE_FLOAT32 ? TUNED(distance_grad_f32) : TUNED(distance_grad_f64))(call, error);
}
