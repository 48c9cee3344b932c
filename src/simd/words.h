/* Vectors of 64-bit words, for bit-parallel algorithms. Where a function takes a constant `width` of 16, 32
 * or 64, each word counts as fields of so many bits. */
#pragma once

#define REAL_BITS 64
#include "simd/transpose.h"

typedef VecU64 Words;

ALWAYS_INLINE Words splat_word(uint64_t word)
{
    return word + (Words){0};
}

ALWAYS_INLINE Words splat_field(uint64_t value, int width)
{
    return splat_word(value * (UINT64_MAX / (UINT64_MAX >> (64 - width))));
}

ALWAYS_INLINE Words load_words(const int64_t *from)
{
    return (Words)load_vector(from);
}

/* The words from index `at` of an array of `count`, and `fill` beyond its end, where no memory is touched. */
ALWAYS_INLINE Words load_words_within(const int64_t *array, int64_t at, int64_t count, Words fill)
{
#if defined(__AVX512F__)
    __mmask8 inside = _mm512_cmplt_epi64_mask((__m512i)(lane_numbers() + at), _mm512_set1_epi64(count));
    return (Words)_mm512_mask_loadu_epi64((__m512i)fill, inside, array + at);
#elif defined(__AVX2__)
    Words inside = (Words)(lane_numbers() + at < count);
    return (Words)_mm256_maskload_epi64((const long long *)array + at, (__m256i)inside) | (fill & ~inside);
#else
    if (at + LANES <= count) return load_words(array + at);
    if (at < count) fill[0] = array[at];
    return fill;
#endif
}

ALWAYS_INLINE Words add_fields(Words a, Words b, int width)
{
    if (width == 16) return (Words)((VecU16)a + (VecU16)b);
    return width == 32 ? (Words)((VecU32)a + (VecU32)b) : a + b;
}

/* Field by field, `chosen` where the signed `a` is below `b`. */
ALWAYS_INLINE Words select_below(Words a, Words b, Words chosen, Words otherwise, int width)
{
#if defined(__AVX512F__)
    __m512i x = (__m512i)a, y = (__m512i)b, yes = (__m512i)chosen, no = (__m512i)otherwise;
    if (width == 16) return (Words)_mm512_mask_mov_epi16(no, _mm512_cmplt_epi16_mask(x, y), yes);
    if (width == 32) return (Words)_mm512_mask_mov_epi32(no, _mm512_cmplt_epi32_mask(x, y), yes);
    return (Words)_mm512_mask_mov_epi64(no, _mm512_cmplt_epi64_mask(x, y), yes);
#else
    Words below = width == 16   ? (Words)((VecI16)a < (VecI16)b)
                  : width == 32 ? (Words)((VecI32)a < (VecI32)b)
                                : (Words)((VecI64)a < (VecI64)b);
    return (chosen & below) | (otherwise & ~below);
#endif
}

#define FIELD_STARTS(lane, width)          \
    (((width) == 16   ? 0x0606040402020000 \
      : (width) == 32 ? 0x0404040400000000 \
                      : 0) +               \
     (lane) % 2 * 0x0808080808080808)

/* Fills each field with copies of one of its bytes. */
ALWAYS_INLINE Words spread_byte(Words words, int byte, int width)
{
#if defined(__AVX2__) || defined(__aarch64__)
    VecU8 sources = (VecU8)(Words){EACH_LANE(FIELD_STARTS, width)} + (uint8_t)byte;
#endif
#if defined(__AVX512F__)
    return (Words)_mm512_shuffle_epi8((__m512i)words, (__m512i)sources);
#elif defined(__AVX2__)
    return (Words)_mm256_shuffle_epi8((__m256i)words, (__m256i)sources);
#elif defined(__aarch64__)
    return (Words)vqtbl1q_u8((uint8x16_t)words, (uint8x16_t)sources);
#else
    words = words >> 8 * byte & splat_field(0xff, width);
    for (int filled = 8; filled < width; filled *= 2) words |= words << filled;
    return words;
#endif
}

/* Bit i of each byte tells whether that byte is the same in `candidates[i]` and in `wanted`. */
ALWAYS_INLINE Words equal_byte_bits(const Words candidates[8], Words wanted)
{
#if defined(__AVX512F__)
    __m512i halves[2] = {0};
    UNROLLED
    for (int i = 0; i < 8; i++) {
        __mmask64 equal = _mm512_cmpeq_epi8_mask((__m512i)candidates[i], (__m512i)wanted);
        halves[i % 2] =
            _mm512_mask_add_epi8(halves[i % 2], equal, halves[i % 2], _mm512_set1_epi8((char)(1 << i)));
    }
    return (Words)(halves[0] | halves[1]);
#else
    VecU8 bits = {0};
    UNROLLED
    for (int i = 0; i < 8; i++) {
        /* The rounded mean of an even byte and a mask shifts one bit in from the top. */
        VecU8 equal = (VecU8)((VecU8)candidates[i] == (VecU8)wanted);
#if defined(__AVX2__)
        bits = (VecU8)_mm256_avg_epu8((__m256i)bits, (__m256i)equal);
#elif defined(__x86_64__)
        bits = (VecU8)_mm_avg_epu8((__m128i)bits, (__m128i)equal);
#else
        bits = bits >> 1 | (equal & 0x80);
#endif
    }
    return (Words)bits;
#endif
}

/* Bit i tells whether the words in lane i differ. */
ALWAYS_INLINE unsigned differing_lanes(Words a, Words b)
{
#if defined(__AVX512F__)
    return _mm512_cmpneq_epi64_mask((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return _mm256_movemask_pd((__m256d)(a == b)) ^ 0xf;
#else
    return (a[0] != b[0]) | (a[1] != b[1]) << 1;
#endif
}

ALWAYS_INLINE bool have_common_bits(Words a, Words b)
{
#if defined(__AVX512F__)
    return _mm512_test_epi64_mask((__m512i)a, (__m512i)b) != 0;
#elif defined(__AVX2__)
    return !_mm256_testz_si256((__m256i)a, (__m256i)b);
#else
    Words common = a & b;
    return (common[0] | common[1]) != 0;
#endif
}

ALWAYS_INLINE uint64_t or_of_lanes(Words words)
{
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++)
        words |= (Words)vec_swap_lanes((Vec)words, 1 << level);
    return words[0];
}

/* Every word moves down a lane, and the lowest of `above` enters at the top. */
ALWAYS_INLINE Words shift_lanes_down(Words words, Words above)
{
#if defined(__AVX512F__)
    return (Words)_mm512_alignr_epi64((__m512i)above, (__m512i)words, 1);
#else
    return __builtin_shufflevector(words, above, EACH_LANE(LANE_PLUS, 1));
#endif
}
