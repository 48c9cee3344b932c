/* Sine, cosine and powers of vectors, for the type that real.h has chosen. */
#pragma once

#include "tensor/elementary.h"

/* HALF_PI is in parts whose products with a quadrant's number are exact, up to LARGEST_ANGLE. */
#if REAL_BITS == 32
enum { ATANH_TERMS = 6 };
static const Real HALF_PI[] = {0x1.92p+0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
static const Real LARGEST_ANGLE = 0x1p12F, TWO_THIRDS_LOW = -0x1p-24F / 3;
#else
enum { ATANH_TERMS = 12 };
static const Real HALF_PI[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
static const Real LARGEST_ANGLE = 0x1p20, TWO_THIRDS_LOW = 0x1p-53 / 3;
#endif

#define LARGEST_EXPONENT (WHOLE / 2)

/* The Chebyshev interpolants in x^2 of (sin(x) / x - 1) / x^2 and (cos x - 1) / x^2, up to pi / 4. */
#if REAL_BITS == 32
static const Real SINE_TERMS[] = {-0x1.555552p-3F, 0x1.110c1cp-7F, -0x1.9ac2cap-13F};
static const Real COSINE_TERMS[] = {-0x1p-1F, 0x1.55554cp-5F, -0x1.6c0df2p-10F, 0x1.9a67dp-16F};
#else
static const Real SINE_TERMS[] = {-0x1.5555555555555p-3, 0x1.1111111110b8fp-7,   -0x1.a01a019e7b518p-13,
                                  0x1.71de378bbd711p-19, -0x1.ae5fffc91a3e2p-26, 0x1.5e0711724951fp-33};
static const Real COSINE_TERMS[] = {-0x1p-1,
                                    0x1.5555555555551p-5,
                                    -0x1.6c16c16c15d19p-10,
                                    0x1.a01a019dd582p-16,
                                    -0x1.27e4f8da8357ap-22,
                                    0x1.1eea7724feaf4p-29,
                                    -0x1.8ff51fb0679f6p-37};
#endif

/* sin(x + quarters pi / 2), for x from 0 to LARGEST_ANGLE. */
ALWAYS_INLINE Vec turned_sine(Vec x, int quarters)
{
    Vec turns = nearest_multiple(x, M_2_PI);
    Words quadrant = (Words)(turns + (SHIFTER + quarters));
    UNROLLED
    for (int i = 0; i < COUNT_OF(HALF_PI); i++) x = times_plus(turns, -HALF_PI[i], x);
    Vec square = x * x;
    Vec sine = vec_fma(x * square, polynomial(square, SINE_TERMS, COUNT_OF(SINE_TERMS)), x);
    Vec cosine = vec_fma(square, polynomial(square, COSINE_TERMS, COUNT_OF(COSINE_TERMS)), vec_splat(1));
    return (Vec)((Words)vec_select((Bits) - (quadrant & 1), cosine, sine) ^ quadrant >> 1 << (REAL_BITS - 1));
}

ALWAYS_INLINE Vec vec_sin(Vec x)
{
    return turned_sine(vec_abs(x), 0) * with_sign_of(vec_splat(1), x);
}

ALWAYS_INLINE Vec vec_cos(Vec x)
{
    return turned_sine(vec_abs(x), 1);
}

/* 2 atanh s = 2 s + s^3 (2 / 3 + 2 / 5 s^2 + ...) */
static const Real ATANH_SERIES[] = {
    2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13, 2.0 / 15,
    2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25, 2.0 / 27,
};

/* A number in twice the precision. */
typedef struct {
    Vec high, low;
} Pair;

/* `large` is 0, or at least as large in magnitude as `small`. */
ALWAYS_INLINE Pair exact_sum(Vec large, Vec small)
{
    Vec sum = large + small;
    return (Pair){sum, small - (sum - large)};
}

ALWAYS_INLINE Pair exact_product(Vec a, Vec b)
{
    Vec product = a * b;
#if defined(__FMA__) || defined(__aarch64__)
    return (Pair){product, vec_fma(a, b, -product)};
#else
    int cut = (FRACTION_BITS + 2) / 2;
    Vec a_high = (Vec)((Words)a >> cut << cut), a_low = a - a_high;
    Vec b_high = (Vec)((Words)b >> cut << cut), b_low = b - b_high;
    return (Pair){product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low};
#endif
}

/* log x with some ten bits to spare, since a power magnifies its error up to 700 times. */
ALWAYS_INLINE Pair precise_log(Vec x)
{
    Vec exponent, f = split_exponent(x, &exponent) - 1;
    Pair divisor = exact_sum(vec_splat(2), f);
    Vec reciprocal = 1 / divisor.high, s = f * reciprocal;
    Pair back = exact_product(s, divisor.high);
    Vec s_low = vec_fma(-s, divisor.low, (f - back.high) - back.low) * reciprocal;
    Pair square = exact_product(s, s), cube = exact_product(square.high, s);
    Pair third = exact_product(cube.high, vec_splat(ATANH_SERIES[0]));
    Vec series = polynomial(square.high, ATANH_SERIES + 1, ATANH_TERMS);
    Vec low = times_plus(vec_fma(square.low, s, cube.low), ATANH_SERIES[0], third.low);
    low = vec_fma(s_low + s_low, vec_fma(square.high, square.high, square.high) + 1, low);
    low = vec_fma(cube.high, vec_fma(square.high, series, vec_splat(TWO_THIRDS_LOW)), low);
    Pair near = exact_sum(s + s, third.high), whole = exact_sum(exponent * LN2_HIGH, near.high);
    return exact_sum(whole.high, times_plus(exponent, LN2_LOW, whole.low + near.low + low));
}

/* x^y from precise_log |x|, for a finite x other than 0, and |y| below LARGEST_EXPONENT. The error before the
 * last rounding is under half an ulp, so that a power such as 10^2 is exact. */
ALWAYS_INLINE Vec power_from_log(Vec x, Vec y, Pair log)
{
    Pair t = exact_product(log.high, y);
    Vec within = bounded(t.high, EXP_VANISHES, EXP_OVERFLOWS), exponent = nearest_multiple(within, M_LOG2E);
    Vec low = only_where((Bits)(within == t.high), vec_fma(log.low, y, t.low));
    Pair r = exact_sum(times_plus(exponent, -LN2_HIGH, within), times_plus(exponent, -LN2_LOW, low));
    Pair linear = exact_sum(vec_splat(1), r.high);
    Vec rest = vec_fma(r.high * r.high, polynomial(r.high, EXP_SERIES, EXP_TERMS),
                       vec_fma(r.low, linear.high, linear.low));
    Vec power = scaled(linear.high + rest, exponent), shifted = y + SHIFTER;
    Vec of_negative = vec_select((Bits)(shifted - SHIFTER == y),
                                 (Vec)((Words)power | (Words)shifted << (REAL_BITS - 1)), vec_splat(NAN));
    return vec_select((Bits)(x < 0), of_negative, power);
}
