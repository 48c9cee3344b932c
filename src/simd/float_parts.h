/* The sign, exponent and whole part of each lane, for the type that real.h has chosen. AVX-512 has
 * instructions for these; other levels work on the bits. */
#pragma once

#include "simd/real.h"

#include <float.h>
#include <math.h>

#if REAL_BITS == 32
typedef VecU32 Words;
enum { FRACTION_BITS = 23, BIAS = 127 };
#define SMALLEST_NORMAL FLT_MIN
#else
typedef VecU64 Words;
enum { FRACTION_BITS = 52, BIAS = 1023 };
#define SMALLEST_NORMAL DBL_MIN
#endif

/* Every number from this one up is whole. */
#define WHOLE ((Real)((RealBits)1 << FRACTION_BITS))
/* Adding this to a small number rounds it, and leaves it as an integer in the low bits. */
#define SHIFTER (WHOLE * (Real)1.5)

ALWAYS_INLINE Vec with_sign_of(Vec magnitude, Vec signed_one)
{
    return (Vec)((Bits)vec_abs(magnitude) | ((Bits)signed_one & (Bits)vec_splat((Real)-0.0)));
}

ALWAYS_INLINE Vec only_where(Bits mask, Vec value)
{
    return (Vec)(mask & (Bits)value);
}

/* Gives `b` if either is NaN. */
ALWAYS_INLINE Vec vec_min(Vec a, Vec b)
{
#if defined(__AVX512F__)
    return X86(_mm512_min)(a, b);
#elif defined(__AVX2__)
    return X86(_mm256_min)(a, b);
#elif defined(__x86_64__)
    return X86(_mm_min)(a, b);
#else
    return vec_select((Bits)(a < b), a, b);
#endif
}

ALWAYS_INLINE unsigned lanes_set(Bits mask)
{
#if VECTOR_BYTES == 32
    return (unsigned)X86(_mm256_movemask)((Vec)mask);
#elif VECTOR_BYTES == 16 && defined(__x86_64__)
    return (unsigned)X86(_mm_movemask)((Vec)mask);
#else
    unsigned lanes = 0;
    for (int i = 0; i < LANES; i++) lanes |= (unsigned)mask[i] & 1U << i;
    return lanes;
#endif
}

/* A bit for each lane where a or b is NaN. */
ALWAYS_INLINE unsigned lanes_unordered(Vec a, Vec b)
{
#if defined(__AVX512F__)
    return PASTE(X86(_mm512_cmp), mask)(a, b, _CMP_UNORD_Q);
#else
    return lanes_set((Bits)(a != a) | (Bits)(b != b)); /* NOLINT(misc-redundant-expression) */
#endif
}

ALWAYS_INLINE unsigned lanes_equal(Vec a, Vec b)
{
#if defined(__AVX512F__)
    return PASTE(X86(_mm512_cmp), mask)(a, b, _CMP_EQ_OQ);
#else
    return lanes_set((Bits)(a == b));
#endif
}

/* A tie goes to the even neighbour. */
ALWAYS_INLINE Vec vec_round(Vec x)
{
#if defined(__AVX512F__)
    return X86(_mm512_roundscale)(x, _MM_FROUND_TO_NEAREST_INT);
#elif VECTOR_BYTES == 32
    return X86(_mm256_round)(x, _MM_FROUND_TO_NEAREST_INT);
#else
    Vec shift = only_where((Bits)(vec_abs(x) < WHOLE), vec_splat(WHOLE));
    return with_sign_of((vec_abs(x) + shift) - shift, x);
#endif
}

ALWAYS_INLINE Vec vec_floor(Vec x)
{
#if defined(__AVX512F__)
    return X86(_mm512_roundscale)(x, _MM_FROUND_TO_NEG_INF);
#elif VECTOR_BYTES == 32
    return X86(_mm256_round)(x, _MM_FROUND_TO_NEG_INF);
#else
    Vec nearest = vec_round(x);
    return nearest - only_where((Bits)(nearest > x), vec_splat(1));
#endif
}

/* x times a factor, rounded to a whole number, which must be well below WHOLE. */
ALWAYS_INLINE Vec nearest_multiple(Vec x, Real factor)
{
    return vec_fma(x, vec_splat(factor), vec_splat(SHIFTER)) - SHIFTER;
}

/* For the exponent of a normal number. */
ALWAYS_INLINE Vec power_of_two(Vec exponent)
{
    return (Vec)((Words)(exponent + (SHIFTER + BIAS)) << FRACTION_BITS);
}

/* x 2^exponent, for the exponent of a normal number. AVX-512 takes the floor of one that is not whole. */
ALWAYS_INLINE Vec scaled_in_range(Vec x, Vec exponent)
{
#if defined(__AVX512F__)
    return X86(_mm512_scalef)(x, exponent);
#else
    return x * power_of_two(exponent);
#endif
}

/* The same, where the power itself may be somewhat out of range. */
ALWAYS_INLINE Vec scaled(Vec x, Vec exponent)
{
#if defined(__AVX512F__)
    return scaled_in_range(x, exponent);
#else
    Vec half = nearest_multiple(exponent, (Real)0.5);
    return x * power_of_two(half) * power_of_two(exponent - half);
#endif
}

/* Gives m from 0.75 up to 1.5, where a positive and finite x = 2^exponent m. */
ALWAYS_INLINE Vec split_exponent(Vec x, Vec *exponent)
{
#if defined(__AVX512F__)
    Vec m = X86(_mm512_getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero);
    *exponent = X86(_mm512_getexp)(x) - X86(_mm512_getexp)(m);
    return m;
#else
    Bits subnormal = (Bits)(x < SMALLEST_NORMAL);
    Words bits = (Words)vec_select(subnormal, x * WHOLE, x), one = (Words)vec_splat(1);
    Words biased = (bits + (one - (Words)vec_splat((Real)0.75))) >> FRACTION_BITS;
    *exponent = (Vec)(biased | (Words)vec_splat(WHOLE)) -
                vec_select(subnormal, vec_splat(WHOLE + BIAS + FRACTION_BITS), vec_splat(WHOLE + BIAS));
    return (Vec)(bits + one - (biased << FRACTION_BITS));
#endif
}

/* `log` where x is positive and finite, and elsewhere the logarithm of x. */
ALWAYS_INLINE Vec with_special_logs(Vec log, Vec x)
{
#if defined(__AVX512F__)
    /* A digit for each class of x: positive, negative, inf, -inf, 1, 0, and the two NaNs. */
    return X86(_mm512_fixupimm)(log, x, _mm512_set1_epi32(0x03530422), 0);
#else
    Vec outside = vec_select((Bits)(x == 0), vec_splat(-INFINITY), vec_splat(NAN));
    return vec_select((Bits)(x > 0), vec_select((Bits)(x == INFINITY), x, log), outside);
#endif
}
