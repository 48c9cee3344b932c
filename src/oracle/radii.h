/* The radius of each kind of step, where everything is finite. Each is what the operands' radii can do to the
 * result, plus what the step itself may lose. */
#pragma once

#include "oracle/program.h"
#include "tensor/elementary.h"

#include <float.h>

/* Up to this radius, e^r - 1 <= r + r^2. */
#define SMALL_EXPONENT 1.0
/* The steepest slope of erf, 2 / sqrt(pi), rounded up. */
#define ERF_SLOPE 1.13

typedef struct {
    Vec value, radius, peak;
} Lanes;

ALWAYS_INLINE Vec at_least(Vec lanes, double least)
{
    return vec_max(lanes, vec_splat(least));
}

ALWAYS_INLINE Vec at_most(Vec lanes, double most)
{
    return vec_min(vec_splat(most), lanes);
}

ALWAYS_INLINE Vec unjudged_where(Bits mask, Vec radius)
{
    return vec_select(mask, vec_splat(INFINITY), radius);
}

/* A small result may be flushed to 0, but 0 itself stays. */
ALWAYS_INLINE Vec with_underflow(Vec radius, Vec size, Vec underflow)
{
    return radius + vec_min(underflow, size + radius);
}

/* The terms of a sum may overflow when they are scaled or added in another order. Its radius holds a
 * rounding of each. */
ALWAYS_INLINE Vec unless_terms_overflow(const Rounding *rounding, Vec radius, Vec size)
{
    Bits may_overflow = (Bits)(radius > rounding->arithmetic * rounding->largest);
    return unjudged_where(may_overflow & (Bits)(size < INFINITY), radius);
}

ALWAYS_INLINE Vec sum_radius(const Step *step, const Rounding *rounding, Lanes a, Lanes b, Vec size)
{
    Vec with_a = times_plus(vec_abs(a.value) + a.radius, step->p, a.radius + b.radius);
    Vec radius = with_underflow(times_plus(vec_abs(b.value) + b.radius, step->q, with_a), size,
                                vec_splat(rounding->underflow));
    bool has_two_terms = step->p == rounding->arithmetic && step->q == rounding->arithmetic;
    return has_two_terms ? radius : unless_terms_overflow(rounding, radius, size);
}

/* The reference may underflow itself, which leaves a 0 that is not exact. */
ALWAYS_INLINE Vec product_size(Lanes a, Lanes b, Vec size)
{
    return vec_select((Bits)(size == 0) & (Bits)(a.value != 0) & (Bits)(b.value != 0), vec_splat(DBL_MIN),
                      size);
}

/* In another order, the large factors overflow together, or the small ones underflow and are scaled up. A
 * peak that is the product itself is left to whoever uses the product. */
ALWAYS_INLINE Vec product_radius(const Rounding *rounding, Vec inherited, Vec size, Vec peak)
{
    Vec radius = times_plus(size + inherited, rounding->arithmetic, inherited);
    Bits may_overflow = (Bits)(peak > rounding->largest) & (Bits)(size < rounding->largest);
    return unjudged_where(may_overflow, with_underflow(radius, size, rounding->underflow * peak));
}

ALWAYS_INLINE Vec multiplication_radius(const Step *step, const Rounding *rounding, Lanes a, Lanes b,
                                        Vec size, Vec peak)
{
    Vec inherited = vec_fma(vec_abs(a.value), b.radius, a.radius * (vec_abs(b.value) + b.radius));
    Vec radius = product_radius(rounding, inherited, size, peak);
    if (step->q < 0) {
        Vec terms = a.radius / rounding->arithmetic;
        return unjudged_where((Bits)(terms * terms > rounding->largest) & (Bits)(size < rounding->largest),
                              radius);
    }
    return step->q > 1 ? unless_terms_overflow(rounding, radius, size) : radius;
}

/* The least that a divisor, or the argument of a root or a logarithm, can be. */
ALWAYS_INLINE Vec lower_end(Vec value, Vec radius, double lowest)
{
    return at_least(value - radius, lowest);
}

ALWAYS_INLINE Vec quotient_radius(const Step *step, const Rounding *rounding, Lanes a, Lanes b, Vec size,
                                  Vec peak)
{
    Vec least = lower_end(vec_abs(b.value), b.radius, step->q);
    Vec inherited = vec_fma(size, b.radius, a.radius) / least;
    return unjudged_where((Bits)(least <= 0), product_radius(rounding, inherited, size, peak));
}

ALWAYS_INLINE Vec function_radius(const Rounding *rounding, Vec inherited, Vec size)
{
    return with_underflow(times_plus(size + inherited, rounding->function, inherited), size,
                          vec_splat(rounding->underflow));
}

ALWAYS_INLINE Vec root_radius(const Step *step, const Rounding *rounding, Lanes a, Vec root)
{
    Vec least = lower_end(a.value, a.radius, step->q), roots, reach;
    for (int lane = 0; lane < LANES; lane++) {
        roots[lane] = root[lane] + sqrt(least[lane]);
        reach[lane] = sqrt(a.radius[lane]);
    }
    return unjudged_where((Bits)(least < 0),
                          function_radius(rounding, vec_min(a.radius / roots, reach), root));
}

ALWAYS_INLINE Vec log_radius(const Rounding *rounding, Vec radius, Vec least, Vec size)
{
    return unjudged_where((Bits)(least <= 0), function_radius(rounding, radius / least, size));
}

/* A kernel may take 2^(x log2(e)), and so round the exponent. One that clamps it never gives quite 0. */
ALWAYS_INLINE Vec exponent_radius(const Rounding *rounding, Lanes a)
{
    return times_plus(vec_abs(a.value), rounding->term, a.radius);
}

ALWAYS_INLINE Vec exp_radius(const Rounding *rounding, Lanes a, Vec power, Vec size)
{
    Vec exponent = exponent_radius(rounding, a), inherited = power * vec_fma(exponent, exponent, exponent);
    return unjudged_where((Bits)(exponent > SMALL_EXPONENT),
                          function_radius(rounding, inherited, size) + rounding->underflow);
}

/* For a function of at most 1 whose slope at y is at most slope / (1 + (y scale)^2 + (y scale)^4 / 3). */
ALWAYS_INLINE Vec sigmoid_radius(const Rounding *rounding, Lanes a, Vec size, double slope, double scale)
{
    Vec nearest = at_least(vec_abs(a.value) - a.radius, 0) * scale, square = nearest * nearest;
    Vec inherited = at_most(slope * a.radius / (1 + square + square * square * (1.0 / 3)), 2);
    return inherited + vec_max(rounding->function * size, vec_splat(rounding->absolute));
}

/* Near a zero other than sin(0), the reduced argument keeps only an absolute accuracy. */
ALWAYS_INLINE Vec wave_radius(const Rounding *rounding, Lanes a, Vec size, Vec reach)
{
    return at_most(a.radius, 2) + vec_max(rounding->function * size, rounding->absolute * reach) +
           rounding->underflow;
}

/* Whether a kernel may find a and b in another order. */
ALWAYS_INLINE Bits may_cross(const Step *step, Vec a, Vec b, Vec radius)
{
    Bits is_open = step->p > 0 ? ~(Bits){0} : (Bits)(radius > 0);
    return ((Bits)(vec_abs(a - b) <= radius) & is_open) | (Bits)(radius == INFINITY);
}

ALWAYS_INLINE Vec whole_number(Rule rule, Vec x)
{
    if (rule == RULE_TRUNC) return with_sign_of(vec_floor(vec_abs(x)), x);
    return rule == RULE_FLOOR ? vec_floor(x) : rule == RULE_CEIL ? -vec_floor(-x) : vec_round(x);
}

ALWAYS_INLINE Vec jump_radius(Rule rule, Lanes a, Vec whole)
{
    return vec_max(whole_number(rule, a.value + a.radius) - whole,
                   whole - whole_number(rule, a.value - a.radius));
}

ALWAYS_INLINE Vec choice_radius(Lanes mask, Lanes yes, Lanes no)
{
    Vec chosen = vec_select((Bits)(mask.value != 0), yes.radius, no.radius);
    Vec gap = only_where((Bits)(yes.value != no.value), vec_abs(yes.value - no.value));
    return vec_select((Bits)(mask.radius > 0), gap + yes.radius + no.radius, chosen);
}

ALWAYS_INLINE Vec radius_of(Rule rule, const Step *step, const Rounding *rounding, const Lanes *in, Lanes out)
{
    Lanes a = in[0], b = in[1];
    Vec value = out.value, size = vec_abs(value), one = vec_splat(1), both = a.radius + b.radius;
    switch (rule) {
    case RULE_ADD:
    case RULE_SUBTRACT: return sum_radius(step, rounding, a, b, size);
    case RULE_MULTIPLY:
        return multiplication_radius(step, rounding, a, b, product_size(a, b, size), out.peak);
    case RULE_DIVIDE: return quotient_radius(step, rounding, a, b, product_size(a, b, size), out.peak);
    case RULE_SQRT: return root_radius(step, rounding, a, value);
    case RULE_LOG: return log_radius(rounding, a.radius, lower_end(a.value, a.radius, step->q), size);
    case RULE_LOG1P: return log_radius(rounding, a.radius, 1 + lower_end(a.value, a.radius, step->q), size);
    case RULE_EXP: return exp_radius(rounding, a, value, size);
    case RULE_EXPM1: return exp_radius(rounding, a, value + 1, size);
    case RULE_SIN: return wave_radius(rounding, a, size, at_most(vec_abs(a.value), 1));
    case RULE_COS: return wave_radius(rounding, a, size, one);
    case RULE_TANH: return sigmoid_radius(rounding, a, size, 1, 1);
    case RULE_ERF: return sigmoid_radius(rounding, a, size, ERF_SLOPE, 1);
    case RULE_LOGISTIC: return sigmoid_radius(rounding, a, size, 0.25, 0.5);
    case RULE_MAXIMUM: return vec_max(a.value - value + a.radius, b.value - value + b.radius);
    case RULE_MINIMUM: return vec_max(value - a.value + a.radius, value - b.value + b.radius);
    case RULE_WHERE: return choice_radius(a, b, in[2]);
    case RULE_WIDEN: return a.radius + step->p * (size + a.radius) + step->q;
    case RULE_CAP: return vec_select((Bits)(value == 0), vec_min(a.radius, b.value), a.radius);
    case RULE_CERTAIN: return (Vec){0};
    case RULE_SIGN: return only_where(may_cross(step, a.value, (Vec){0}, a.radius), 1 + size);
    case RULE_FLOOR:
    case RULE_CEIL:
    case RULE_ROUND:
    case RULE_TRUNC: return jump_radius(rule, a, value);
    case RULE_SHARE: return only_where(may_cross(step, a.value, b.value, both), vec_max(value, 1 - value));
    case RULE_LESS:
    case RULE_LESS_EQUAL:
    case RULE_EQUAL:
    case RULE_NOT_EQUAL: return only_where(may_cross(step, a.value, b.value, both), one);
    case RULE_IS_NAN:
    case RULE_IS_FINITE: return (Vec){0};
    case RULE_POWER: return vec_splat(INFINITY); /* always taken one element at a time */
    default: return a.radius;
    }
}
