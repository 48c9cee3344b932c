#define REAL_BITS 64
#include "tensor/real_loops.h"
#include "tensor/real_transpose.h"
