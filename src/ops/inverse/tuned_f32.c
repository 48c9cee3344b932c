#define REAL_BITS 32
#include "ops/inverse/gradient.h"
#include "ops/inverse/invert.h"
