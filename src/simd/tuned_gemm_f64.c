#define REAL_BITS 64
#include "simd/gemm_template.h"
