/* Vectors of one floating type, for code that is written once and compiled for each. A file defines REAL_BITS
 * as 32 or 64, then includes that code. */
#pragma once

#include "base/isa.h"
#include "simd/vector.h"

#if REAL_BITS == 32
typedef float Real;
typedef int32_t RealBits;
#define REAL(name) PASTE(name, f32)
#define X86(name) PASTE(name, ps)
#else
typedef double Real;
typedef int64_t RealBits;
#define REAL(name) PASTE(name, f64)
#define X86(name) PASTE(name, pd)
#endif

typedef VECTOR_OF(Real) Vec;
typedef VECTOR_OF(RealBits) Bits;

#define LANES (VECTOR_BYTES * 8 / REAL_BITS)

/* A list of f(lane, argument) for every lane. */
#define TWO_LANES(f, x, at) f(at, x), f((at) + 1, x)
#define FOUR_LANES(f, x, at) TWO_LANES(f, x, at), TWO_LANES(f, x, (at) + 2)
#define EIGHT_LANES(f, x, at) FOUR_LANES(f, x, at), FOUR_LANES(f, x, (at) + 4)
#if LANES == 2
#define EACH_LANE(f, x) TWO_LANES(f, x, 0)
#elif LANES == 4
#define EACH_LANE(f, x) FOUR_LANES(f, x, 0)
#elif LANES == 8
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0)
#else
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0), EIGHT_LANES(f, x, 8)
#endif

/* UNROLLED is for a loop of constant length over what should stay in registers, and ROLLED for one that would
 * only bloat the code. Clang decides well enough alone, and a sanitized build would take long to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__clang__)
#define UNROLLED
#define ROLLED
#else
#define UNROLLED _Pragma("GCC unroll 24")
#define ROLLED _Pragma("GCC unroll 1")
#endif

/* For a function whose unrolled iterations are long chains. Unless they are interleaved, the processor cannot
 * look far enough ahead to overlap them. Clang does that unasked. */
#if defined(__clang__)
#define INTERLEAVED_CHAINS
#else
#define INTERLEAVED_CHAINS __attribute__((optimize("schedule-insns", "sched-pressure", "fp-contract=off")))
#endif

/* For a large function that is copied for many constant arguments, except where that would only slow the
 * build. */
#if defined(__SANITIZE_ADDRESS__)
#define SPECIALISED __attribute__((noinline)) static
#else
#define SPECIALISED ALWAYS_INLINE
#endif

#define LANE_PLUS(lane, offset) ((lane) + (offset))

ALWAYS_INLINE Bits lane_numbers(void)
{
    return (Bits){EACH_LANE(LANE_PLUS, 0)};
}

ALWAYS_INLINE Vec vec_load(const Real *from)
{
    return REAL(load)(from);
}

ALWAYS_INLINE void vec_store(Real *to, Vec vector)
{
    REAL(store)(to, vector);
}

/* The first `count` lanes, 0 to LANES, and zeros after them. No other memory is touched. */
ALWAYS_INLINE Vec vec_load_first(const Real *from, int64_t count)
{
#if defined(__AVX512F__)
    return X86(_mm512_maskz_loadu)((1U << count) - 1, from);
#elif defined(__AVX2__)
    return X86(_mm256_maskload)(from, (__m256i)(lane_numbers() < (RealBits)count));
#else
    if (count == LANES) return vec_load(from);
    Vec vector = {0};
    UNROLLED
    for (int i = 0; i < LANES - 1; i++)
        if (i < count) vector[i] = from[i];
    return vector;
#endif
}

ALWAYS_INLINE void vec_store_first(Real *to, Vec vector, int64_t count)
{
#if defined(__AVX512F__)
    X86(_mm512_mask_storeu)(to, (1U << count) - 1, vector);
#else
    /* AVX2's masked store is very slow on some CPUs. */
    if (count == LANES) {
        vec_store(to, vector);
        return;
    }
    UNROLLED
    for (int i = 0; i < LANES - 1; i++)
        if (i < count) to[i] = vector[i];
#endif
}

ALWAYS_INLINE Vec vec_splat(Real value)
{
    return REAL(splat)(value);
}

ALWAYS_INLINE Vec vec_fma(Vec a, Vec b, Vec c)
{
    return REAL(fma)(a, b, c);
}

ALWAYS_INLINE Vec vec_abs(Vec vector)
{
    return (Vec)((Bits)vector & ~(Bits)vec_splat((Real)-0.0));
}

/* `mask` is the result of a comparison. */
ALWAYS_INLINE Vec vec_select(Bits mask, Vec chosen, Vec otherwise)
{
#if defined(__AVX512F__)
    return (Vec)_mm512_ternarylogic_epi32((__m512i)otherwise, (__m512i)chosen, (__m512i)mask, 0xd8);
#elif defined(__AVX2__)
    return X86(_mm256_blendv)(otherwise, chosen, (Vec)mask);
#else
    return (Vec)((mask & (Bits)chosen) | (~mask & (Bits)otherwise));
#endif
}

/* Gives `b` if either is NaN. */
ALWAYS_INLINE Vec vec_max(Vec a, Vec b)
{
#if defined(__AVX512F__)
    return X86(_mm512_max)(a, b);
#elif defined(__AVX2__)
    return X86(_mm256_max)(a, b);
#elif defined(__x86_64__)
    return X86(_mm_max)(a, b);
#else
    return vec_select((Bits)(a > b), a, b);
#endif
}

#define LANE_ACROSS(lane, distance) (((lane) ^ (distance)) % LANES)
#define SWAPPED(vector, distance) __builtin_shufflevector(vector, vector, EACH_LANE(LANE_ACROSS, distance))

/* Exchanges the lanes that are `distance` apart: a constant power of two below LANES. */
ALWAYS_INLINE Vec vec_swap_lanes(Vec v, int distance)
{
    return distance == 1   ? SWAPPED(v, 1)
           : distance == 2 ? SWAPPED(v, 2)
           : distance == 4 ? SWAPPED(v, 4)
                           : SWAPPED(v, 8);
}

ALWAYS_INLINE Real vec_sum(Vec vector)
{
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++) vector += vec_swap_lanes(vector, 1 << level);
    return vector[0];
}

/* The largest lane, in every lane. */
ALWAYS_INLINE Vec vec_largest(Vec vector)
{
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++)
        vector = vec_max(vector, vec_swap_lanes(vector, 1 << level));
    return vector;
}

ALWAYS_INLINE bool any_lane(Bits mask)
{
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__)
    return _mm256_movemask_epi8((__m256i)mask) != 0;
#else
    return (((VecU64)mask)[0] | ((VecU64)mask)[1]) != 0;
#endif
}
