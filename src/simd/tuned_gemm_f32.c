#define REAL_BITS 32
#include "simd/gemm_template.h"
