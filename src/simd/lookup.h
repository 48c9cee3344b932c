/* Small tables that are read a vector at a time, for the type that real.h has chosen. */
#pragma once

#include "simd/real.h"

enum { LOOKUP_ENTRIES = 16 };

typedef struct {
    _Alignas(CACHE_LINE) Real entries[LOOKUP_ENTRIES];
} LookupTable;

#define LANE_ENTRY(lane, entries) (entries)[indices[lane] & (LOOKUP_ENTRIES - 1)]

/* Only the lowest four bits of each index count. */
ALWAYS_INLINE Vec vec_lookup(const LookupTable *table, Bits indices)
{
    const Real *entries = table->entries;
#if defined(__AVX512F__) && REAL_BITS == 32
    return _mm512_permutexvar_ps((__m512i)indices, vec_load(entries));
#elif defined(__AVX512F__)
    return _mm512_permutex2var_pd(vec_load(entries), (__m512i)indices, vec_load(entries + LANES));
#elif defined(__AVX2__) && REAL_BITS == 32
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(vec_load(entries), (__m256i)indices),
                            _mm256_permutevar8x32_ps(vec_load(entries + LANES), (__m256i)indices),
                            _mm256_castsi256_ps(_mm256_slli_epi32((__m256i)indices, 28)));
#else
    return (Vec){EACH_LANE(LANE_ENTRY, entries)};
#endif
}
