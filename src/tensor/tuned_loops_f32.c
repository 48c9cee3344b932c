#define REAL_BITS 32
#include "tensor/real_loops.h"
#include "tensor/real_transpose.h"
