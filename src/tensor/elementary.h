/* Exponentials and logarithms of vectors, for the type that real.h has chosen. Each is within a few
 * ulps everywhere, and treats zeros, subnormals, infinities and NaN as libm does. */
#pragma once

#include "simd/float_parts.h"

#if REAL_BITS == 32
enum { EXP_TERMS = 6, LOG_TERMS = 5 };
static const Real LN2_HIGH = 0x1.62ep-1F, LN2_LOW = 0x1.0bfbe8p-15F;
static const Real EXP_VANISHES = -104, EXP_OVERFLOWS = 89;
#else
enum { EXP_TERMS = 12, LOG_TERMS = 11 };
/* The high part is short, so that its product with an exponent is exact. */
static const Real LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const Real EXP_VANISHES = -746, EXP_OVERFLOWS = 710;
#endif

/* 1 / 2!, 1 / 3!, ... */
static const Real EXP_SERIES[] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};

/* 2 atanh s = 2 s + s^3 (2 / 3 + 2 / 5 s^2 + ...) */
static const Real ATANH_SERIES[] = {
    2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13, 2.0 / 15,
    2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25, 2.0 / 27,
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

/* Keeps a NaN. */
ALWAYS_INLINE Vec bounded(Vec x, Real low, Real high)
{
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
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
    Vec exponent, q = reduced_exp(vec_min(vec_splat(40), vec_abs(x + x)), &exponent);
    Vec power = power_of_two(exponent), expm1 = vec_fma(q, power, power - 1);
    return with_sign_of(expm1 / (expm1 + 2), x);
}

/* log x + correction, for a small correction. */
ALWAYS_INLINE Vec corrected_log(Vec x, Vec correction)
{
    Vec exponent, f = split_exponent(x, &exponent) - 1, s = f / (2 + f), square = s * s;
    Vec rest = vec_fma(square, polynomial(square, ATANH_SERIES, LOG_TERMS), -f);
    Vec log = times_plus(exponent, LN2_HIGH, f + vec_fma(s, rest, times_plus(exponent, LN2_LOW, correction)));
    return with_special_logs(log, x);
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
