/* Rounding, exponentials and logarithms of vectors, for the type that real.h has chosen. Each is within a few
 * ulps everywhere, and treats zeros, subnormals, infinities and NaN as libm does. */
#pragma once

#include "simd/real.h"

#include <float.h>
#include <math.h>

#if REAL_BITS == 32
typedef VecU32 Words;
enum { FRACTION_BITS = 23, BIAS = 127, EXP_TERMS = 6, LOG_TERMS = 4 };
static const Real LN2_HIGH = 0x1.62ep-1F, LN2_LOW = 0x1.0bfbe8p-15F;
static const Real EXP_VANISHES = -104, EXP_OVERFLOWS = 89, SMALLEST_NORMAL = FLT_MIN;
#else
typedef VecU64 Words;
enum { FRACTION_BITS = 52, BIAS = 1023, EXP_TERMS = 12, LOG_TERMS = 10 };
/* The high part is short, so that its product with an exponent is exact. */
static const Real LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const Real EXP_VANISHES = -746, EXP_OVERFLOWS = 710, SMALLEST_NORMAL = DBL_MIN;
#endif

/* Every number from this one up is whole. */
#define WHOLE ((Real)((RealBits)1 << FRACTION_BITS))
/* Adding this to a small number rounds it, and leaves it as an integer in the low bits. */
#define SHIFTER (WHOLE * (Real)1.5)

/* 1 / 2!, 1 / 3!, ... */
static const Real EXP_SERIES[] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};

/* 2 atanh s = 2 s + s^3 (2 / 3 + 2 / 5 s^2 + ...) */
static const Real ATANH_SERIES[] = {
    2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13,
    2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25,
};

ALWAYS_INLINE Vec times_plus(Vec a, Real b, Vec c)
{
    return vec_fma(a, vec_splat(b), c);
}

/* The constant term comes first. Odd and even terms form two chains, which halves the latency. */
ALWAYS_INLINE Vec polynomial(Vec x, const Real *terms, int count)
{
    Vec square = x * x, last = vec_splat(terms[count - 1]), other = vec_splat(terms[count - 2]);
    UNROLLED
    for (int i = count - 3; i >= 0; i--) {
        Vec next = vec_fma(last, square, vec_splat(terms[i]));
        last = other;
        other = next;
    }
    return vec_fma(last, x, other);
}

ALWAYS_INLINE Vec with_sign_of(Vec magnitude, Vec signed_one)
{
    return (Vec)((Bits)vec_abs(magnitude) | ((Bits)signed_one & (Bits)vec_splat((Real)-0.0)));
}

ALWAYS_INLINE Vec only_where(Bits mask, Vec value)
{
    return (Vec)(mask & (Bits)value);
}

/* Keeps a NaN. */
ALWAYS_INLINE Vec bounded(Vec x, Real low, Real high)
{
    return -vec_max(vec_splat(-high), -vec_max(vec_splat(low), x));
}

/* A tie goes to the even neighbour. */
ALWAYS_INLINE Vec vec_round(Vec x)
{
    Vec shift = only_where((Bits)(vec_abs(x) < WHOLE), vec_splat(WHOLE));
    return with_sign_of((vec_abs(x) + shift) - shift, x);
}

ALWAYS_INLINE Vec vec_floor(Vec x)
{
    Vec nearest = vec_round(x);
    return nearest - only_where((Bits)(nearest > x), vec_splat(1));
}

ALWAYS_INLINE Vec nearest_multiple(Vec x, Real factor)
{
    return times_plus(x, factor, vec_splat(SHIFTER)) - SHIFTER;
}

/* For a whole exponent of a normal number. */
ALWAYS_INLINE Vec power_of_two(Vec exponent)
{
    return (Vec)((Words)(exponent + (SHIFTER + BIAS)) << FRACTION_BITS);
}

/* In two steps, since the power itself may be out of range. */
ALWAYS_INLINE Vec scaled(Vec x, Vec exponent)
{
    Vec half = nearest_multiple(exponent, (Real)0.5);
    return x * power_of_two(half) * power_of_two(exponent - half);
}

/* Gives q, where exp x = 2^exponent (1 + q). */
ALWAYS_INLINE Vec reduced_exp(Vec x, Vec *exponent)
{
    *exponent = nearest_multiple(x, (Real)M_LOG2E);
    Vec r = times_plus(*exponent, -LN2_LOW, times_plus(*exponent, -LN2_HIGH, x));
    return vec_fma(r * r, polynomial(r, EXP_SERIES, EXP_TERMS), r);
}

ALWAYS_INLINE Vec vec_exp(Vec x)
{
    Vec exponent, q = reduced_exp(bounded(x, EXP_VANISHES, EXP_OVERFLOWS), &exponent);
    return scaled(1 + q, exponent);
}

ALWAYS_INLINE Vec vec_expm1(Vec x)
{
    Vec exponent, q = reduced_exp(bounded(x, -50, EXP_OVERFLOWS), &exponent);
    Vec one = power_of_two(vec_max(-exponent, vec_splat(-100)));
    return with_sign_of(scaled(q + (1 - one), exponent), x);
}

ALWAYS_INLINE Vec vec_tanh(Vec x)
{
    Vec exponent, q = reduced_exp(-2 * vec_max(vec_splat(-20), -vec_abs(x)), &exponent);
    Vec power = power_of_two(exponent), expm1 = vec_fma(q, power, power - 1);
    return with_sign_of(expm1 / (expm1 + 2), x);
}

/* Gives f, where a positive and finite x = 2^exponent (1 + f), and 1 + f is within a factor sqrt 2 of 1. */
ALWAYS_INLINE Vec reduced_log(Vec x, Vec *exponent)
{
    Bits subnormal = (Bits)(x < SMALLEST_NORMAL);
    Words bits = (Words)vec_select(subnormal, x * WHOLE, x), one = (Words)vec_splat(1);
    Words biased = (bits + (one - (Words)vec_splat((Real)M_SQRT1_2))) >> FRACTION_BITS;
    *exponent = (Vec)(biased | (Words)vec_splat(WHOLE)) -
                vec_select(subnormal, vec_splat(WHOLE + BIAS + FRACTION_BITS), vec_splat(WHOLE + BIAS));
    return (Vec)(bits + one - (biased << FRACTION_BITS)) - 1;
}

/* log x + correction, for a small correction. */
ALWAYS_INLINE Vec corrected_log(Vec x, Vec correction)
{
    Vec exponent, f = reduced_log(x, &exponent), s = f / (2 + f), square = s * s;
    Vec rest = vec_fma(square, polynomial(square, ATANH_SERIES, LOG_TERMS), -f);
    Vec log = times_plus(exponent, LN2_HIGH, f + vec_fma(s, rest, times_plus(exponent, LN2_LOW, correction)));
    Vec outside = vec_select((Bits)(x == 0), vec_splat(-INFINITY), vec_splat(NAN));
    return vec_select((Bits)(x > 0), vec_select((Bits)(x == INFINITY), x, log), outside);
}

ALWAYS_INLINE Vec vec_log(Vec x)
{
    return corrected_log(x, vec_splat(0));
}

ALWAYS_INLINE Vec vec_log1p(Vec x)
{
    Vec sum = 1 + x;
    return with_sign_of(corrected_log(sum, (x - (sum - 1)) / sum), x);
}
