/* Exponentials and logarithms of vectors, for the type that real.h has chosen. Each is within a few
 * ulps everywhere, and treats zeros, subnormals, infinities and NaN as libm does. */
#pragma once

#include "simd/float_parts.h"
#include "simd/lookup.h"

#if REAL_BITS == 32
enum { EXP_TERMS = 6, SHORT_EXP_TERMS = 3 };
static const Real LN2_HIGH = 0x1.62ep-1F, LN2_LOW = 0x1.0bfbe8p-15F;
static const Real EXP_VANISHES = -104, EXP_OVERFLOWS = 89;
#else
enum { EXP_TERMS = 12, SHORT_EXP_TERMS = 6 };
/* The high part is short, so that its product with an exponent is exact. */
static const Real LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const Real EXP_VANISHES = -746, EXP_OVERFLOWS = 710;
#endif

/* 1 / 2!, 1 / 3!, ... */
static const Real EXP_SERIES[] = {
    1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,       1.0 / 5040,
    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800,
};

/* The Chebyshev interpolant in s^2 of (2 atanh s - 2 s) / s^3, up to 1 / 5. */
#if REAL_BITS == 32
static const Real LOG_TERMS[] = {0x1.555566p-1F, 0x1.996298p-2F, 0x1.32bed2p-2F};
#else
static const Real LOG_TERMS[] = {0x1.555555555556dp-1, 0x1.999999997cd24p-2, 0x1.24924951743bbp-2,
                                 0x1.c71c3d608a2f4p-3, 0x1.746b9dab90793p-3, 0x1.390565d08943ep-3,
                                 0x1.3587371ccaae7p-3};
#endif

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

/* exp x = 2^floor(exponent) root (1 + excess) */
typedef struct {
    Vec exponent, root, excess;
} Exponential;

/* exp r - 1 */
ALWAYS_INLINE Vec exp_series(Vec r, int terms)
{
    return vec_fma(r * r, polynomial(r, EXP_SERIES, terms), r);
}

ALWAYS_INLINE Vec less_doublings(Vec x, Vec count)
{
    return times_plus(count, -LN2_LOW, times_plus(count, -LN2_HIGH, x));
}

#if defined(__AVX512F__)
/* 2^(k / 16), and the logarithm of that over its rounded value. */
static const LookupTable ROOTS_OF_TWO = {
    {0x1p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0,
     0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0, 0x1.6a09e667f3bcdp+0,
     0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0, 0x1.ae89f995ad3adp+0,
     0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0}};
#if REAL_BITS == 32
static const LookupTable ROOT_ERRORS = {
    {0, 0x1.8d96d4p-25F, -0x1.9c0c22p-27F, 0x1.964902p-25F, 0x1.125002p-25F, 0x1.370be4p-25F,
     -0x1.0a3552p-25F, -0x1.00d8acp-27F, 0x1.26055cp-26F, -0x1.05cb44p-25F, 0x1.67a1cap-28F, 0x1.a3b5e4p-28F,
     -0x1.f9c306p-27F, -0x1.6961b4p-28F, -0x1.a5217cp-28F, 0x1.61428ep-28F}};
#else
static const LookupTable ROOT_ERRORS = {
    {0, 0x1.79aa65d837b6cp-54, -0x1.01b15eaa59348p-55, 0x1.68efde3a8a894p-54, 0x1.34d754db0abb6p-55,
     0x1.59f48a72a4c6dp-55, 0x1.690cebb7aafbp-56, 0x1.063e1e21c5409p-54, -0x1.3b3efbf5e2229p-54,
     -0x1.b32dcb94da51dp-56, 0x1.db72fc1f0eab4p-55, 0x1.1affc2b91ce27p-56, 0x1.c1a7792cb3387p-55,
     0x1.36eae30af0cb3p-56, 0x1.4a385a63d07a7p-56, -0x1.ff7128fd391f1p-55}};
#endif

/* Where a lookup is one instruction, exponents in sixteenths halve the series. The error of a root matters
 * only to a caller that subtracts 1. */
ALWAYS_INLINE Exponential reduced_exp(Vec x, bool will_cancel)
{
    Vec shifted = times_plus(x, (Real)M_LOG2E, vec_splat(SHIFTER / LOOKUP_ENTRIES));
    Vec exponent = shifted - SHIFTER / LOOKUP_ENTRIES, r = less_doublings(x, exponent);
    if (will_cancel)
        r = times_plus(exponent, -LN2_HIGH, x) +
            times_plus(exponent, -LN2_LOW, vec_lookup(&ROOT_ERRORS, (Bits)shifted));
    return (Exponential){exponent, vec_lookup(&ROOTS_OF_TWO, (Bits)shifted), exp_series(r, SHORT_EXP_TERMS)};
}

ALWAYS_INLINE Vec whole_exponent(Vec exponent)
{
    return vec_floor(exponent);
}
#else
ALWAYS_INLINE Exponential reduced_exp(Vec x, bool will_cancel)
{
    (void)will_cancel;
    Vec exponent = nearest_multiple(x, (Real)M_LOG2E);
    return (Exponential){exponent, vec_splat(1), exp_series(less_doublings(x, exponent), EXP_TERMS)};
}

ALWAYS_INLINE Vec whole_exponent(Vec exponent)
{
    return exponent;
}
#endif

ALWAYS_INLINE Vec vec_exp(Vec x)
{
    Exponential e = reduced_exp(bounded(x, EXP_VANISHES, EXP_OVERFLOWS), false);
    return scaled(vec_fma(e.excess, e.root, e.root), e.exponent);
}

ALWAYS_INLINE Vec vec_expm1(Vec x)
{
    Exponential e = reduced_exp(bounded(x, -50, EXP_OVERFLOWS), true);
    Vec one = power_of_two(vec_max(-whole_exponent(e.exponent), vec_splat(-100)));
    return with_sign_of(scaled(vec_fma(e.excess, e.root, e.root - one), e.exponent), x);
}

ALWAYS_INLINE Vec vec_tanh(Vec x)
{
    Exponential e = reduced_exp(vec_min(vec_splat(40), vec_abs(x + x)), true);
    Vec power = scaled_in_range(e.root, e.exponent), expm1 = vec_fma(e.excess, power, power - 1);
    return with_sign_of(expm1 / (expm1 + 2), x);
}

/* log x + correction, for a small correction. */
ALWAYS_INLINE Vec corrected_log(Vec x, Vec correction)
{
    Vec exponent, m = split_exponent(x, &exponent), f = m - 1, s = f / (m + 1), square = s * s;
    Vec rest = vec_fma(square, polynomial(square, LOG_TERMS, COUNT_OF(LOG_TERMS)), -f);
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
