/* Planning a call: everything that is checked before memory is allocated or a kernel runs. */
#pragma once

#include "op/operator.h"

/* Checks that the inputs are there and, with data, that their dtypes fit. Sets call->dtype. */
bool plan_inputs(Call *call, Error *error);

/* plan_inputs, then the operator's shape rule. */
bool plan_call(Call *call, Shape *out, Error *error);
