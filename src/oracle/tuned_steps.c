/* One step of a program on one block: its values, then their radii a vector at a time. Only if the block
 * holds NaN, infinity, overflow or a very wide radius does a second pass settle those elements one by one. */
#define REAL_BITS 64
#include "oracle/radii.h"
#include "tensor/element.h"
#include "tensor/loops.h"

enum { CORNERS = 4 };

typedef struct {
    double value, radius;
} Ball;

/* The rules whose values the tensor library computes. */
static Operation operation_of(Rule rule)
{
    switch (rule) {
    case RULE_POWER: return OP_POWER;
    case RULE_SQRT: return OP_SQRT;
    case RULE_LOG: return OP_LOG;
    case RULE_LOG1P: return OP_LOG1P;
    case RULE_EXP: return OP_EXP;
    case RULE_EXPM1: return OP_EXPM1;
    case RULE_SIN: return OP_SIN;
    case RULE_COS: return OP_COS;
    case RULE_TANH: return OP_TANH;
    case RULE_ERF: return OP_ERF;
    case RULE_LOGISTIC: return OP_EXP;
    case RULE_MAXIMUM: return OP_MAXIMUM;
    case RULE_MINIMUM: return OP_MINIMUM;
    case RULE_SIGN: return OP_SIGN;
    default: return OP_COUNT;
    }
}

static void map_values(Rule rule, double *out, const double *a, const double *b, int count)
{
    Operation operation = operation_of(rule);
    if (operation != OP_COUNT)
        TUNED(loops_f64).map(operation, DTYPE_FLOAT64, out, (const void *[]){a, b}, count);
}

/* `mapped` is what map_values gave. */
ALWAYS_INLINE Vec value_of(Rule rule, Vec a, Vec b, Vec c, Vec mapped)
{
    Vec one = vec_splat(1);
    switch (rule) {
    case RULE_ADD: return a + b;
    case RULE_SUBTRACT: return a - b;
    case RULE_MULTIPLY: return a * b;
    case RULE_DIVIDE: return a / b;
    case RULE_LOGISTIC: return vec_select((Bits)(mapped == INFINITY), one, mapped / (1 + mapped));
    case RULE_NEGATE: return -a;
    case RULE_ABS: return vec_abs(a);
    case RULE_WHERE: return vec_select((Bits)(a != 0), b, c);
    case RULE_WIDEN:
    case RULE_CAP:
    case RULE_CERTAIN: return a;
    case RULE_FLOOR:
    case RULE_CEIL:
    case RULE_ROUND:
    case RULE_TRUNC: return whole_number(rule, a);
    case RULE_SHARE: return only_where((Bits)(a > b), one) + only_where((Bits)(a == b), one / 2);
    case RULE_LESS: return only_where((Bits)(a < b), one);
    case RULE_LESS_EQUAL: return only_where((Bits)(a <= b), one);
    case RULE_EQUAL: return only_where((Bits)(a == b), one);
    case RULE_NOT_EQUAL: return only_where((Bits)(a != b), one);
    case RULE_IS_NAN: return only_where(~(Bits)(vec_abs(a) <= INFINITY), one);
    case RULE_IS_FINITE: return only_where((Bits)(vec_abs(a) < INFINITY), one);
    default: return mapped;
    }
}

static bool is_product(Rule rule)
{
    return rule == RULE_MULTIPLY || rule == RULE_DIVIDE;
}

static bool keeps_peak(Rule rule)
{
    return is_product(rule) || rule == RULE_NEGATE;
}

static bool minds_overflow(Rule rule)
{
    return rule < RULE_TANH || rule == RULE_IS_NAN || rule == RULE_IS_FINITE;
}

static bool overflows(Ball x, double largest)
{
    return isfinite(x.value) ? fabs(x.value) + x.radius > largest : x.radius > 0;
}

/* The step's values at the ends of its operands' ranges. */
static void find_corners(Rule rule, Ball a, Ball b, double *corners)
{
    double first[PROGRAM_LANES] = {0}, second[PROGRAM_LANES] = {0};
    for (int i = 0; i < CORNERS; i++) {
        first[i] = a.radius == 0 ? a.value : a.value + (i & 1 ? a.radius : -a.radius);
        second[i] = b.radius == 0 ? b.value : b.value + (i & 2 ? b.radius : -b.radius);
    }
    map_values(rule, corners, first, second, PROGRAM_LANES);
    for (int i = 0; i < CORNERS; i += LANES)
        vec_store(corners + i,
                  value_of(rule, vec_load(first + i), vec_load(second + i), (Vec){0}, vec_load(corners + i)));
}

/* Infinite if a corner is not finite when the value is, or the other way round. */
static double reach_of_corners(Rule rule, Ball a, Ball b, double value)
{
    if (a.radius == 0 && b.radius == 0) return 0;
    double corners[PROGRAM_LANES] = {0}, reach = 0;
    find_corners(rule, a, b, corners);
    for (int i = 0; i < CORNERS; i++) {
        if (corners[i] == value || (isnan(corners[i]) && isnan(value))) continue;
        double distance = fabs(corners[i] - value);
        reach = fmax(reach, isnan(distance) ? INFINITY : distance);
    }
    return reach;
}

static double nonfinite_radius(Rule rule, Ball a, Ball b, double value)
{
    bool is_pole = rule == RULE_LOG || rule == RULE_LOG1P || (rule == RULE_DIVIDE && b.value == 0) ||
                   (rule == RULE_POWER && a.value == 0);
    bool is_overflow = isinf(value) && isfinite(a.value) && isfinite(b.value) && !is_pole;
    return reach_of_corners(rule, a, b, value) > 0 ? INFINITY : is_overflow ? OVERFLOWED : 0;
}

/* A kernel may take e^(b log(a)), or multiply b times. */
static double power_radius(const Rounding *rounding, Ball a, Ball b, double value)
{
    double size = fabs(value), base = fabs(a.value), inherited;
    if (base > 2 * a.radius && isfinite(a.value) && isfinite(b.value) && (a.value > 0 || b.radius == 0)) {
        double logarithm = fabs(log(base)),
               shift = a.radius / (base - a.radius) + rounding->term * (1 + logarithm);
        inherited = size * expm1((fabs(b.value) + b.radius) * shift + b.radius * logarithm);
    } else {
        bool spans_pole = a.radius > 0 && b.value < 0;
        inherited =
            spans_pole ? INFINITY : reach_of_corners(RULE_POWER, a, b, value) + (a.radius > 0 ? size : 0);
    }
    return inherited + rounding->function * (size + inherited) + rounding->underflow;
}

static double wide_exp_radius(const Rounding *rounding, Ball a, double value)
{
    double exponent = isfinite(a.value) ? a.radius + rounding->term * fabs(a.value) : 0;
    double inherited = exp(a.value + exponent) - exp(a.value);
    return inherited + rounding->function * (fabs(value) + inherited) + rounding->underflow;
}

static double rare_radius(Rule rule, const Rounding *rounding, Ball a, Ball b, Ball out)
{
    bool is_lost =
        minds_overflow(rule) && (overflows(a, rounding->largest) || overflows(b, rounding->largest));
    if (rule >= RULE_SHARE) return is_lost ? 1 : out.radius;
    if (is_lost || a.radius == INFINITY || b.radius == INFINITY) return INFINITY;
    if (!isfinite(out.value)) {
        double inherited = fmax(isfinite(a.value) ? 0 : a.radius, isfinite(b.value) ? 0 : b.radius);
        return rule >= RULE_NEGATE ? inherited : nonfinite_radius(rule, a, b, out.value);
    }
    if (rule == RULE_POWER) return power_radius(rounding, a, b, out.value);
    if (rule == RULE_EXP || rule == RULE_EXPM1) return wide_exp_radius(rounding, a, out.value);
    return out.radius;
}

/* In a gradient, a branch that was not taken contributes 0 whatever its slope. Any other 0 may meet the
 * product of all its slopes, whose size is `peak`. */
static bool is_masked_out(const Step *step, const Rounding *rounding, Ball a, Ball b, double peak)
{
    if (!is_product(step->rule) || step->p <= 0 || a.value != 0 || a.radius != 0) return false;
    double most =
        step->rule == RULE_DIVIDE ? 1 / fmax(fabs(b.value) - b.radius, 0) : fabs(b.value) + b.radius;
    return step->p == 1 || (most <= rounding->largest && peak <= rounding->largest);
}

static void settle(const Step *step, const Rounding *rounding, const Results *in, Register *out, int i)
{
    Ball a = {in[0].value[i], in[0].radius[i]}, b = {in[1].value[i], in[1].radius[i]};
    if (is_masked_out(step, rounding, a, b, out->peak[i])) {
        out->value[i] = out->radius[i] = 0;
        out->peak[i] = 1;
        return;
    }
    double radius = out->radius[i];
    if (step->rule == RULE_WHERE) {
        if (a.radius > 0 && radius != 0 && !(fabs(out->value[i]) + radius <= rounding->largest))
            radius = INFINITY;
    } else if (step->rule == RULE_DIVIDE &&
               (step->p > 0 ? isinf(b.value) : step->p < 0 && b.value == 0 && a.value != 0)) {
        /* There is no derivative through an infinite value, and a sum of zeros has no sure sign. */
        radius = INFINITY;
    } else {
        radius = rare_radius(step->rule, rounding, a, step->rule == RULE_CAP ? a : b,
                             (Ball){out->value[i], radius});
    }
    out->radius[i] = isnan(radius) ? INFINITY : radius;
}

ALWAYS_INLINE Lanes load_lanes(Results from, int i)
{
    Vec value = vec_load(from.value + i);
    return (Lanes){value, vec_load(from.radius + i),
                   from.peak ? vec_load(from.peak + i) : at_least(vec_abs(value), 1) * from.cancelled};
}

ALWAYS_INLINE Bits is_within(Lanes x, double largest)
{
    return (Bits)(vec_abs(x.value) + x.radius <= largest);
}

/* Minus infinity is common as a mask, so these plain cases of it stay in the vectors. */
ALWAYS_INLINE Bits is_plain_mask(Rule rule, const Rounding *rounding, const Lanes *in)
{
    Bits is_mask = (Bits)(in[0].value == -INFINITY) & (Bits)(in[0].radius == 0);
    if (rule == RULE_ADD || rule == RULE_SUBTRACT) return is_mask & is_within(in[1], rounding->largest);
    return rule == RULE_EXP || rule == RULE_CAP ? is_mask : (Bits){0};
}

ALWAYS_INLINE Bits is_ordinary(Rule rule, const Rounding *rounding, const Lanes *in, Lanes out)
{
    if (rule == RULE_CERTAIN) return ~(Bits){0};
    if (rule == RULE_WHERE) return (Bits)(in[0].radius == 0);
    Bits is_in_range =
        is_within(in[0], rounding->largest) & is_within(in[rule != RULE_CAP], rounding->largest);
    return is_in_range & (Bits)(vec_abs(out.value) + out.radius < INFINITY);
}

/* Adding up is the cheapest test that also notices NaN. It may say no when each element alone is in range. */
ALWAYS_INLINE bool is_total_within(Vec total, double largest)
{
    return !any_lane(~((Bits)(total <= largest) & (Bits)(total < INFINITY)));
}

ALWAYS_INLINE bool is_in_range(Results results, int count, double largest)
{
    Vec total = {0};
    for (int i = 0; i < count; i += LANES)
        total += vec_abs(vec_load(results.value + i)) + vec_load(results.radius + i);
    return is_total_within(total, largest);
}

ALWAYS_INLINE void settle_block(Rule rule, const Step *step, const Rounding *rounding, const Results *from,
                                Register *to, int count)
{
    for (int i = 0; i < count; i += LANES) {
        Lanes in[] = {load_lanes(from[0], i), load_lanes(from[1], i)};
        Lanes out = {.value = vec_load(to->value + i), .radius = vec_load(to->radius + i)};
        Bits is_mask = is_plain_mask(rule, rounding, in);
        vec_store(to->radius + i,
                  vec_select(is_mask, vec_splat(rule == RULE_EXP ? rounding->underflow : 0), out.radius));
        Bits is_rare = ~(is_mask | is_ordinary(rule, rounding, in, out));
        for (unsigned rare = any_lane(is_rare) ? lanes_set(is_rare) : 0; rare; rare &= rare - 1)
            settle(step, rounding, from, to, i + __builtin_ctz(rare));
    }
}

ALWAYS_INLINE void run_rule(Rule rule, const Program *program, int index, Results *results, Register *to,
                            int count)
{
    const Step step = program->steps[index];
    const Rounding rounding = program->rounding;
    const Results a = results[step.operands[0]], b = results[step.operands[1]], c = results[step.operands[2]];
    map_values(rule, to->value, a.value, b.value, count);
    Vec total = {0};
    for (int i = 0; i < count; i += LANES) {
        Lanes in[] = {load_lanes(a, i), load_lanes(b, i), load_lanes(c, i)};
        Lanes out = {.value = value_of(rule, in[0].value, in[1].value, in[2].value, vec_load(to->value + i))};
        out.peak = in[0].peak *
                   (rule == RULE_DIVIDE ? at_least(1 / vec_abs(in[1].value), 1) * b.cancelled : in[1].peak);
        out.radius = radius_of(rule, &step, &rounding, in, out);
        total += vec_abs(out.value) + out.radius;
        vec_store(to->value + i, out.value);
        vec_store(to->radius + i, out.radius);
        if (keeps_peak(rule)) vec_store(to->peak + i, rule == RULE_NEGATE ? in[0].peak : out.peak);
    }
    Results *own = &results[index];
    *own = (Results){to->value, to->radius, keeps_peak(rule) ? to->peak : NULL, step.cancelled, true};
    if (a.is_in_range && b.is_in_range && is_total_within(total, rounding.largest)) return;
    settle_block(rule, &program->steps[index], &program->rounding, (Results[]){a, b}, to, count);
    own->is_in_range = is_in_range(*own, count, rounding.largest);
}

#define RUN(rule) \
    case rule: run_rule(rule, program, index, results, room, count); break

void TUNED(run_step)(const Program *program, int index, Results *results, Register *room, int count)
{
    Rule rule = program->steps[index].rule;
    /* The commonest rules get loops of their own. */
    switch (rule) {
    case RULE_LOAD:
        results[index].is_in_range = is_in_range(results[index], count, program->rounding.largest);
        break;
        RUN(RULE_ADD);
        RUN(RULE_SUBTRACT);
        RUN(RULE_MULTIPLY);
        RUN(RULE_DIVIDE);
        RUN(RULE_EXP);
        RUN(RULE_TANH);
        RUN(RULE_LOGISTIC);
        RUN(RULE_NEGATE);
        RUN(RULE_WHERE);
        RUN(RULE_WIDEN);
        RUN(RULE_CAP);
    default: run_rule(rule, program, index, results, room, count);
    }
}
