/* Sine, cosine, erf and powers of vectors, for the type that real.h has chosen. */
#pragma once

#include "tensor/elementary.h"

/* HALF_PI is in parts whose products with a quadrant's number are exact, up to LARGEST_ANGLE. */
#if REAL_BITS == 32
enum { SINE_TERMS = 4, COSINE_TERMS = 5 };
static const Real HALF_PI[] = {0x1.92p+0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
static const Real LARGEST_ANGLE = 0x1p12F, TWO_THIRDS_LOW = -0x1p-24F / 3;
#else
enum { SINE_TERMS = 8, COSINE_TERMS = 8 };
static const Real HALF_PI[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
static const Real LARGEST_ANGLE = 0x1p20, TWO_THIRDS_LOW = 0x1p-53 / 3;
#endif

#define LARGEST_EXPONENT (WHOLE / 2)

static const Real SINE_SERIES[] = {
    -1.0 / 6,        1.0 / 120,        -1.0 / 5040,          1.0 / 362880,
    -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000, 1.0 / 355687428096000,
};

static const Real COSINE_SERIES[] = {
    -1.0 / 2,       1.0 / 24,        -1.0 / 720,         1.0 / 40320,
    -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200, 1.0 / 20922789888000,
};

/* The Chebyshev interpolant of erf(x) / x - 1 in x^2, for x up to 1. */
static const Real ERF_NEAR[] = {
    0x1.06eba8214db68p-3,  -0x1.812746b0379c1p-2,  0x1.ce2f21a040f66p-4,  -0x1.b82ce31203772p-6,
    0x1.565bccfa44156p-8,  -0x1.c02db0665e53dp-11, 0x1.f9a2be4f731a1p-14, -0x1.f4ca838adb73bp-17,
    0x1.b981d78881a5dp-20, -0x1.5c131500d3f88p-23, 0x1.d76af6ca49787p-27, -0x1.ac9585a44fe29p-31,
};

/* That of erfc(x) exp(x^2) in (x - 2.5) / (x + 2.5), for x from 1 to 6. */
static const Real ERF_FAR[] = {
    0x1.afbb3f3b7343bp-3,  -0x1.7ca88dec2179fp-2,  0x1.01c11a735cd90p-2,   -0x1.0011543717910p-3,
    0x1.470ba1f67a1a9p-5,  -0x1.05bb2fdf6af31p-8,  -0x1.5a5716b1b771fp-9,  0x1.cb3b5c1d1aec7p-11,
    0x1.def28f2749997p-13, -0x1.0e4525f30bfc3p-13, -0x1.1eafcc284801bp-15, 0x1.38006c5e8491ep-16,
    0x1.f74c7792ffaecp-18, -0x1.2bb032d568ee0p-19, -0x1.aa2d5ed17d342p-20,
};

/* sin(x + quarters pi / 2), for x from 0 to LARGEST_ANGLE. */
ALWAYS_INLINE Vec turned_sine(Vec x, int quarters)
{
    Vec turns = nearest_multiple(x, M_2_PI);
    Words quadrant = (Words)(turns + (SHIFTER + quarters));
    UNROLLED
    for (int i = 0; i < COUNT_OF(HALF_PI); i++) x = times_plus(turns, -HALF_PI[i], x);
    Vec square = x * x;
    Vec sine = vec_fma(x * square, polynomial(square, SINE_SERIES, SINE_TERMS), x);
    Vec cosine = vec_fma(square, polynomial(square, COSINE_SERIES, COSINE_TERMS), vec_splat(1));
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

ALWAYS_INLINE Vec vec_erf(Vec x)
{
    Vec size = bounded(vec_abs(x), 0, 6), square = size * size;
    Vec near = vec_fma(size, polynomial(square, ERF_NEAR, COUNT_OF(ERF_NEAR)), size);
    Vec exponent, q = reduced_exp(-square, &exponent), power = power_of_two(exponent);
    Vec tail = polynomial((size - (Real)2.5) / (size + (Real)2.5), ERF_FAR, COUNT_OF(ERF_FAR));
    Vec far = vec_fma(-tail, vec_fma(q, power, power), vec_splat(1));
    return with_sign_of(vec_select((Bits)(size < 1), near, far), x);
}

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
    Vec series = polynomial(square.high, ATANH_SERIES + 1, LOG_TERMS + 1);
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
