#define REAL_BITS 32
#include "ops/squared_l2_distance/backward.h"
#include "ops/squared_l2_distance/forward.h"
