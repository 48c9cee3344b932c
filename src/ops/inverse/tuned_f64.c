#define REAL_BITS 64
#include "ops/inverse/gradient.h"
#include "ops/inverse/invert.h"
