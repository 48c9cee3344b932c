/* Vectors at the width of the instruction set that a tuned*.c is being compiled for. Operators such as + and
 * < work on them lane by lane; a comparison gives a signed integer vector of all ones or all zeros. */
#pragma once

#include "base/common.h"

#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(uint8_t) VecU8;
typedef VECTOR_OF(uint16_t) VecU16;
typedef VECTOR_OF(uint32_t) VecU32;
typedef VECTOR_OF(uint64_t) VecU64;
typedef VECTOR_OF(int16_t) VecI16;
typedef VECTOR_OF(int32_t) VecI32;
typedef VECTOR_OF(int64_t) VecI64;
typedef VECTOR_OF(float) VecF32;
typedef VECTOR_OF(double) VecF64;

/* Loads and stores need no alignment. A cast between vector types keeps the bits: (VecI32)load_vector(p). */
ALWAYS_INLINE VecU8 load_vector(const void *from)
{
    VecU8 vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

ALWAYS_INLINE void store_vector(void *to, VecU8 vector)
{
    memcpy(to, &vector, sizeof vector);
}

ALWAYS_INLINE VecF32 load_f32(const float *from)
{
    return (VecF32)load_vector(from);
}

ALWAYS_INLINE VecF64 load_f64(const double *from)
{
    return (VecF64)load_vector(from);
}

ALWAYS_INLINE void store_f32(float *to, VecF32 vector)
{
    store_vector(to, (VecU8)vector);
}

ALWAYS_INLINE void store_f64(double *to, VecF64 vector)
{
    store_vector(to, (VecU8)vector);
}

/* Subtracting zero keeps the sign of -0, which adding would lose. */
ALWAYS_INLINE VecF32 splat_f32(float value)
{
    return value - (VecF32){0};
}

ALWAYS_INLINE VecF64 splat_f64(double value)
{
    return value - (VecF64){0};
}

/* a * b + c, rounded once where the instruction set can. The compiler never fuses on its own. */
ALWAYS_INLINE VecF32 fma_f32(VecF32 a, VecF32 b, VecF32 c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

ALWAYS_INLINE VecF64 fma_f64(VecF64 a, VecF64 b, VecF64 c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}
