/* The sizes and radii of a factor, which are float32 where that holds them: their products then take half
 * the time. */
#pragma once

#include "simd/real.h"

typedef float NarrowVec __attribute__((vector_size(VECTOR_BYTES / 2)));

ALWAYS_INLINE size_t bound_size(bool is_narrow)
{
    return is_narrow ? sizeof(float) : sizeof(double);
}

/* The array must have room for a whole vector. */
ALWAYS_INLINE Vec load_bound(bool is_narrow, const void *array, int64_t position)
{
    if (!is_narrow) return vec_load((const double *)array + position);
    NarrowVec narrow;
    memcpy(&narrow, (const float *)array + position, sizeof narrow);
    return __builtin_convertvector(narrow, Vec);
}

ALWAYS_INLINE void store_bound(bool is_narrow, void *array, int64_t position, Vec lanes, int64_t width)
{
    NarrowVec narrow = __builtin_convertvector(lanes, NarrowVec);
    if (!is_narrow) {
        vec_store_first((double *)array + position, lanes, width);
    } else if (width == LANES) {
        memcpy((float *)array + position, &narrow, sizeof narrow);
    } else {
        for (int lane = 0; lane < width; lane++) ((float *)array)[position + lane] = narrow[lane];
    }
}
