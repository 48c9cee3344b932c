#define BITS 8
#include "tensor/integer_loops.h"
#define BITS 16
#include "tensor/integer_loops.h"
#define BITS 32
#include "tensor/integer_loops.h"
#define BITS 64
#include "tensor/integer_loops.h"
