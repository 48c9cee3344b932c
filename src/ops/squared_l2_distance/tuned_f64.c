#define REAL_BITS 64
#include "ops/squared_l2_distance/backward.h"
#include "ops/squared_l2_distance/forward.h"
