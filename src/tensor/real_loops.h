/* The loops for the floating type that real.h has chosen. */
#pragma once

#include "tensor/element.h"

#include "tensor/loops.h"

#include "tensor/erf.h"
#include "tensor/special.h"

ALWAYS_INLINE Vec maximum(Vec a, Vec b)
{
    return vec_select((Bits)(a != a), a, vec_max(a, b)); /* NOLINT(misc-redundant-expression) */
}

ALWAYS_INLINE Vec apply(Operation operation, Vec a, Vec b, Vec c)
{
    switch (operation) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_FLOOR_DIVIDE: return vec_floor(a / b);
    case OP_CUBE: return a * a * a;
    case OP_NEGATE: return -a;
    case OP_ABS: return vec_abs(a);
    case OP_SIGN: return vec_select((Bits)(vec_abs(a) > 0), with_sign_of(vec_splat(1), a), vec_abs(a));
    case OP_FLOOR: return vec_floor(a);
    case OP_CEIL: return -vec_floor(-a);
    case OP_ROUND: return vec_round(a);
    case OP_TRUNC: return with_sign_of(vec_floor(vec_abs(a)), a);
    case OP_MAXIMUM: return maximum(a, b);
    case OP_MINIMUM: return -maximum(-a, -b);
    default: return -maximum(-maximum(a, b), -c);
    }
}

ALWAYS_INLINE bool map_simple(Operation operation, Real *out, const void *const *in, int64_t count)
{
    int arity = operation_arity(operation);
    const Real *a = in[0], *b = in[arity > 1], *c = in[arity - 1];
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(out + i, apply(operation, vec_load(a + i), vec_load(b + i), vec_load(c + i)));
    int64_t width = count - i;
    if (width == 0) return true;
    Vec last = apply(operation, vec_load_first(a + i, width), vec_load_first(b + i, width),
                     vec_load_first(c + i, width));
    vec_store_first(out + i, last, width);
    return true;
}

/* `function` is a constant. */
ALWAYS_INLINE void map_vectors(Vec function(Vec), Real *out, const Real *in, int64_t count)
{
    enum { CHAINS = VECTOR_REGISTERS / 4 };
    int64_t i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        Vec results[CHAINS];
        UNROLLED
        for (int j = 0; j < CHAINS; j++) results[j] = function(vec_load(in + i + j * LANES));
        UNROLLED
        for (int j = 0; j < CHAINS; j++) vec_store(out + i + j * LANES, results[j]);
    }
    for (; i < count; i += LANES) {
        int64_t width = min_i64(count - i, LANES);
        vec_store_first(out + i, function(vec_load_first(in + i, width)), width);
    }
}

INTERLEAVED_CHAINS static bool map_function(Operation operation, Real *out, const Real *in, int64_t count)
{
    switch (operation) {
    case OP_EXP: map_vectors(vec_exp, out, in, count); break;
    case OP_EXPM1: map_vectors(vec_expm1, out, in, count); break;
    case OP_LOG: map_vectors(vec_log, out, in, count); break;
    case OP_LOG1P: map_vectors(vec_log1p, out, in, count); break;
    case OP_TANH: map_vectors(vec_tanh, out, in, count); break;
    case OP_ERF: map_vectors(vec_erf, out, in, count); break;
    case OP_SIN: map_vectors(vec_sin, out, in, count); break;
    default: map_vectors(vec_cos, out, in, count); break;
    }
    return true;
}

ALWAYS_INLINE Real magnitude(Real x)
{
    return _Generic(x, float : fabsf, double : fabs)(x);
}

static bool square_roots(Real *restrict out, const Real *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = _Generic(*in, float : sqrtf, double : sqrt)(in[i]);
    return true;
}

/* A remainder takes the sign of its divisor. */
static bool remainders(Real *restrict out, const Real *a, const Real *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        Real rest = _Generic(*a, float : fmodf, double : fmod)(a[i], b[i]);
        out[i] = rest != 0 && (rest < 0) != (b[i] < 0) ? rest + b[i] : rest;
    }
    return true;
}

ALWAYS_INLINE bool map_test(Operation operation, uint8_t *restrict out, const void *const *in, int64_t count)
{
    const Real *a = in[0], *b = in[operation_arity(operation) - 1];
    for (int64_t i = 0; i < count; i++)
        out[i] = operation == OP_LESS         ? a[i] < b[i]
                 : operation == OP_LESS_EQUAL ? a[i] <= b[i]
                 : operation == OP_EQUAL      ? a[i] == b[i]
                 : operation == OP_IS_FINITE  ? magnitude(a[i]) < INFINITY
                                              : a[i] != b[i];
    return true;
}

/* Whether every magnitude is from `low` up to `high`. */
static bool all_between(const Real *in, int64_t count, Real low, Real high)
{
    RealBits outside = 0;
    for (int64_t i = 0; i < count; i++) {
        Real size = magnitude(in[i]);
        outside |= !((size >= low) & (size < high));
    }
    return !outside;
}

/* The same from 0. Adding the distance from `high` to the sign bit carries any other magnitude into it. */
static bool all_below(const Real *in, int64_t count, Real high)
{
    Words rest = (Words)vec_splat((Real)-0.0) - (Words)vec_splat(high), sums = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) sums |= (Words)vec_abs(vec_load(in + i)) + rest;
    sums |= (Words)vec_abs(vec_load_first(in + i, count - i)) + rest;
    return !any_lane((Bits)((Bits)sums < 0));
}

/* The vector functions leave the rare arguments to libm. */
static bool redo_large_angles(double function(double), Real *out, const Real *in, int64_t count)
{
    if (all_below(in, count, LARGEST_ANGLE)) return true;
    for (int64_t i = 0; i < count; i++)
        if (magnitude(in[i]) >= LARGEST_ANGLE) out[i] = (Real)function(in[i]);
    return true;
}

/* In two passes, since the processor cannot overlap the iterations of one loop that does it all. */
static void block_of_powers(Real *out, const Real *x, const Real *y, int64_t count)
{
    Pair logs[BLOCK / LANES];
    for (int64_t i = 0; i < count; i += LANES)
        logs[i / LANES] = precise_log(vec_abs(vec_load_first(x + i, min_i64(count - i, LANES))));
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t width = min_i64(count - i, LANES);
        Vec power =
            power_from_log(vec_load_first(x + i, width), vec_load_first(y + i, width), logs[i / LANES]);
        vec_store_first(out + i, power, width);
    }
    if (all_between(x, count, SMALLEST_NORMAL, INFINITY) && all_below(y, count, LARGEST_EXPONENT)) return;
    for (int64_t i = 0; i < count; i++)
        if (x[i] == 0 || !isfinite(x[i]) || !(magnitude(y[i]) < LARGEST_EXPONENT))
            out[i] = (Real)pow((double)x[i], y[i]);
}

static bool powers(Real *out, const Real *x, const Real *y, int64_t count)
{
    for (int64_t i = 0; i < count; i += BLOCK)
        block_of_powers(out + i, x + i, y + i, min_i64(BLOCK, count - i));
    return true;
}

static bool map(Operation operation, DType dtype, void *out, const void *const *in, int64_t count)
{
    switch (operation) {
        CASE_FOR(OP_ADD, map_simple, out, in, count);
        CASE_FOR(OP_SUBTRACT, map_simple, out, in, count);
        CASE_FOR(OP_MULTIPLY, map_simple, out, in, count);
        CASE_FOR(OP_DIVIDE, map_simple, out, in, count);
        CASE_FOR(OP_FLOOR_DIVIDE, map_simple, out, in, count);
        CASE_FOR(OP_CUBE, map_simple, out, in, count);
        CASE_FOR(OP_NEGATE, map_simple, out, in, count);
        CASE_FOR(OP_ABS, map_simple, out, in, count);
        CASE_FOR(OP_SIGN, map_simple, out, in, count);
        CASE_FOR(OP_FLOOR, map_simple, out, in, count);
        CASE_FOR(OP_CEIL, map_simple, out, in, count);
        CASE_FOR(OP_ROUND, map_simple, out, in, count);
        CASE_FOR(OP_TRUNC, map_simple, out, in, count);
        CASE_FOR(OP_MAXIMUM, map_simple, out, in, count);
        CASE_FOR(OP_MINIMUM, map_simple, out, in, count);
        CASE_FOR(OP_CLAMP, map_simple, out, in, count);
        CASE_FOR(OP_LESS, map_test, out, in, count);
        CASE_FOR(OP_LESS_EQUAL, map_test, out, in, count);
        CASE_FOR(OP_EQUAL, map_test, out, in, count);
        CASE_FOR(OP_IS_FINITE, map_test, out, in, count);
    case OP_NOT_EQUAL:
    case OP_IS_NAN:
        return map_test(OP_NOT_EQUAL, out, (const void *[]){in[0], in[operation == OP_NOT_EQUAL]}, count);
    case OP_SQRT: return square_roots(out, in[0], count);
    case OP_MODULO: return remainders(out, in[0], in[1], count);
    case OP_WHERE: return TUNED(PASTE(loops, REAL_BITS)).map(operation, dtype, out, in, count);
    case OP_EXP:
    case OP_EXPM1:
    case OP_LOG:
    case OP_LOG1P:
    case OP_TANH:
    case OP_ERF: return map_function(operation, out, in[0], count);
    case OP_SIN: return map_function(OP_SIN, out, in[0], count) && redo_large_angles(sin, out, in[0], count);
    case OP_COS: return map_function(OP_COS, out, in[0], count) && redo_large_angles(cos, out, in[0], count);
    default: return powers(out, in[0], in[1], count);
    }
}

ALWAYS_INLINE Real sum_run(const Real *in, int64_t length)
{
    if (length <= 4) {
        Real sum = 0;
        for (int64_t i = 0; i < length; i++) sum += in[i];
        return sum;
    }
    Vec sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        UNROLLED
        for (int j = 0; j < 4; j++) sums[j] += vec_load(in + i + j * LANES);
    }
    for (; i + LANES <= length; i += LANES) sums[0] += vec_load(in + i);
    return vec_sum((sums[0] + sums[1]) + (sums[2] + (sums[3] + vec_load_first(in + i, length - i))));
}

ALWAYS_INLINE Vec better(bool largest, Vec a, Vec b)
{
    return largest ? vec_max(a, b) : vec_min(a, b);
}

/* The comparisons may lose a NaN, so those are looked for apart. */
ALWAYS_INLINE Real extreme_of_run(bool largest, const Real *in, int64_t length)
{
    Vec best = vec_load_first(in, min_i64(length, LANES));
    if (length < LANES) best = vec_select((Bits)(lane_numbers() < (RealBits)length), best, vec_splat(in[0]));
    unsigned nans = lanes_unordered(best, best);
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        Vec a = vec_load(in + i), b = vec_load(in + i + LANES), c = vec_load(in + i + 2 * LANES),
            d = vec_load(in + i + 3 * LANES);
        best = better(largest, best, better(largest, better(largest, a, b), better(largest, c, d)));
        nans |= lanes_unordered(a, b) | lanes_unordered(c, d);
    }
    for (; i < length && length > LANES; i += LANES) {
        Vec a = vec_load(in + min_i64(i, length - LANES));
        best = better(largest, best, a);
        nans |= lanes_unordered(a, a);
    }
    return nans ? NAN : largest ? vec_largest(best)[0] : -vec_largest(-best)[0];
}

static bool fold(Operation operation, DType dtype, void *out, const void *in, int64_t runs, int64_t length)
{
    (void)dtype;
    Real *results = out;
    const Real *run = in;
    for (int64_t r = 0; r < runs; r++, run += length)
        results[r] = operation == OP_ADD       ? sum_run(run, length)
                     : operation == OP_MAXIMUM ? extreme_of_run(true, run, length)
                                               : extreme_of_run(false, run, length);
    return true;
}

static int64_t find(const Real *run, int64_t length, Real wanted)
{
    for (int64_t i = 0;; i += LANES) {
        Vec x = vec_load_first(run + i, min_i64(length - i, LANES));
        unsigned found = isnan(wanted) ? lanes_unordered(x, x) : lanes_equal(x, vec_splat(wanted));
        if (found) return i + __builtin_ctz(found);
    }
}

static void locate(Operation operation, DType dtype, int64_t *out, const void *in, int64_t runs,
                   int64_t length)
{
    Real extremes[LOCATED_RUNS];
    fold(operation, dtype, extremes, in, runs, length);
    for (int64_t r = 0; r < runs; r++) out[r] = find((const Real *)in + r * length, length, extremes[r]);
}

const Loops TUNED(REAL(loops)) = {map, fold, locate};
