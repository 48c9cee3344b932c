/* Moves the lanes of a whole vector by indices that are known only at run time. Lane i of the result is lane
 * indices[i] of the input. In a loop, the compiler hoists whatever depends on the indices alone. */
#pragma once

#include "simd/vector.h"

ALWAYS_INLINE VecU8 permute_bytes(VecU8 bytes, VecU8 indices)
{
#if defined(__AVX512F__)
    /* Only 16-bit lanes can cross the vector: fetch the pair that holds each byte, then pick within it. */
    __m512i for_even = _mm512_permutexvar_epi16((__m512i)((VecU16)indices >> 1), (__m512i)bytes);
    __m512i for_odd = _mm512_permutexvar_epi16((__m512i)((VecU16)indices >> 9), (__m512i)bytes);
    VecU8 pairs = (VecU8)_mm512_set4_epi32(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
    __m512i picks = (__m512i)(pairs | (indices & 1));
    return (VecU8)_mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(for_even, picks), 0xaaaaaaaaaaaaaaaa, for_odd,
                                           picks);
#elif defined(__AVX2__)
    /* Bytes move only within a half, so try the vector as it is and with its halves swapped. */
    __m256i swapped = _mm256_permute4x64_epi64((__m256i)bytes, 0x4e);
    VecU8 own_half = (VecU8)(VecU64){0, 0, 0x1010101010101010, 0x1010101010101010};
    VecU8 crosses = (VecU8)((indices & 16) != own_half);
    return (VecU8)(_mm256_shuffle_epi8((__m256i)bytes, (__m256i)(indices | crosses)) |
                   _mm256_shuffle_epi8(swapped, (__m256i)(indices | ~crosses)));
#elif defined(__aarch64__)
    return (VecU8)vqtbl1q_u8((uint8x16_t)bytes, (uint8x16_t)indices);
#else
    VecU8 moved = {0};
    for (int i = 0; i < VECTOR_BYTES; i++) moved[i] = bytes[indices[i]];
    return moved;
#endif
}

/* permute_bytes, for indices that keep each aligned group of four bytes together. */
ALWAYS_INLINE VecU8 permute_words(VecU8 bytes, VecU8 indices)
{
#if defined(__AVX512F__)
    return (VecU8)_mm512_permutexvar_epi32((__m512i)((VecU32)indices >> 2), (__m512i)bytes);
#elif defined(__AVX2__)
    return (VecU8)_mm256_permutevar8x32_epi32((__m256i)bytes, (__m256i)((VecU32)indices >> 2));
#elif defined(__aarch64__)
    return permute_bytes(bytes, indices);
#else
    VecU32 words = (VecU32)bytes, from = (VecU32)indices >> 2 & 3;
    return (VecU8)(VecU32){words[from[0]], words[from[1]], words[from[2]], words[from[3]]};
#endif
}

/* Stores the low half at `to`, and the high half so that it ends at `to + length`. The two cover any length
 * from half a vector to a whole one, with no mask and no byte beyond it. */
ALWAYS_INLINE void store_halves(uint8_t *to, int64_t length, VecU8 vector)
{
    enum { HALF = VECTOR_BYTES / 2 };
#if defined(__AVX512F__)
    _mm256_storeu_si256((void *)to, _mm512_castsi512_si256((__m512i)vector));
    _mm256_storeu_si256((void *)(to + length - HALF), _mm512_extracti64x4_epi64((__m512i)vector, 1));
#elif defined(__AVX2__)
    _mm256_storeu2_m128i((void *)(to + length - HALF), (void *)to, (__m256i)vector);
#else
    uint64_t low = ((VecU64)vector)[0], high = ((VecU64)vector)[1];
    memcpy(to, &low, HALF);
    memcpy(to + length - HALF, &high, HALF);
#endif
}
