/* The loops for the floating type that real.h has chosen. */
#pragma once

#include "tensor/element.h"
#include "tensor/elementary.h"
#include "tensor/loops.h"

#if REAL_BITS == 64
#include "tensor/special.h"
#endif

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

/* `function` is a constant. If it is NULL, the operation is one that `apply` knows. */
ALWAYS_INLINE bool map_vectors(Operation operation, Vec function(Vec), Real *out, const void *const *in,
                               int64_t count)
{
    int arity = operation_arity(operation);
    const Real *a = in[0], *b = in[arity > 1], *c = in[arity - 1];
    int64_t i = 0;
    for (; !function && i + LANES <= count; i += LANES)
        vec_store(out + i, apply(operation, vec_load(a + i), vec_load(b + i), vec_load(c + i)));
    for (; i < count; i += LANES) {
        int64_t width = min_i64(count - i, LANES);
        Vec x = vec_load_first(a + i, width);
        x = function ? function(x)
                     : apply(operation, x, vec_load_first(b + i, width), vec_load_first(c + i, width));
        vec_store_first(out + i, x, width);
        if (!function) break;
    }
    return true;
}

ALWAYS_INLINE bool map_simple(Operation operation, Real *out, const void *const *in, int64_t count)
{
    return map_vectors(operation, NULL, out, in, count);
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

#if REAL_BITS == 64
/* Whether every magnitude is from `low` up to `high`. */
static bool all_between(const double *in, int64_t count, double low, double high)
{
    int64_t inside = 0;
    for (int64_t i = 0; i < count; i++) inside += (fabs(in[i]) >= low) & (fabs(in[i]) < high);
    return inside == count;
}

/* The vector functions leave the rare arguments to libm. */
static bool redo_large_angles(double function(double), double *out, const double *in, int64_t count)
{
    if (all_between(in, count, 0, LARGEST_ANGLE)) return true;
    for (int64_t i = 0; i < count; i++)
        if (fabs(in[i]) >= LARGEST_ANGLE) out[i] = function(in[i]);
    return true;
}

static bool powers(double *out, const double *x, const double *y, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t width = min_i64(count - i, LANES);
        vec_store_first(out + i, vec_pow(vec_load_first(x + i, width), vec_load_first(y + i, width)), width);
    }
    if (all_between(x, count, DBL_TRUE_MIN, INFINITY) && all_between(y, count, 0, LARGEST_EXPONENT))
        return true;
    for (int64_t i = 0; i < count; i++)
        if (x[i] == 0 || !isfinite(x[i]) || !(fabs(y[i]) < LARGEST_EXPONENT)) out[i] = pow(x[i], y[i]);
    return true;
}

static bool map_special(Operation operation, double *out, const void *const *in, int64_t count)
{
    switch (operation) {
    case OP_SIN:
        return map_vectors(OP_SIN, vec_sin, out, in, count) && redo_large_angles(sin, out, in[0], count);
    case OP_COS:
        return map_vectors(OP_COS, vec_cos, out, in, count) && redo_large_angles(cos, out, in[0], count);
    case OP_ERF: return map_vectors(OP_ERF, vec_erf, out, in, count);
    default: return powers(out, in[0], in[1], count);
    }
}
#else
static bool map_special(Operation operation, float *out, const void *const *in, int64_t count)
{
    Block operands[2], result;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t length = min_i64(BLOCK, count - first);
        for (int k = 0; k < operation_arity(operation); k++)
            for (int64_t i = 0; i < length; i++) operands[k].reals[i] = ((const float *)in[k])[first + i];
        TUNED(loops_f64).map(operation, DTYPE_FLOAT64, &result, (const void *[]){operands, operands + 1},
                             length);
        for (int64_t i = 0; i < length; i++) out[first + i] = (float)result.reals[i];
    }
    return true;
}
#endif

static bool map(Operation operation, DType dtype, void *out, const void *const *in, int64_t count)
{
    switch (operation) {
        CASE_FOR(OP_ADD, map_simple, out, in, count);
        CASE_FOR(OP_SUBTRACT, map_simple, out, in, count);
        CASE_FOR(OP_MULTIPLY, map_simple, out, in, count);
        CASE_FOR(OP_DIVIDE, map_simple, out, in, count);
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
        CASE_FOR(OP_EXP, map_vectors, vec_exp, out, in, count);
        CASE_FOR(OP_EXPM1, map_vectors, vec_expm1, out, in, count);
        CASE_FOR(OP_LOG, map_vectors, vec_log, out, in, count);
        CASE_FOR(OP_LOG1P, map_vectors, vec_log1p, out, in, count);
        CASE_FOR(OP_TANH, map_vectors, vec_tanh, out, in, count);
        CASE_FOR(OP_LESS, map_test, out, in, count);
        CASE_FOR(OP_LESS_EQUAL, map_test, out, in, count);
        CASE_FOR(OP_EQUAL, map_test, out, in, count);
        CASE_FOR(OP_IS_FINITE, map_test, out, in, count);
    case OP_NOT_EQUAL:
    case OP_IS_NAN:
        return map_test(OP_NOT_EQUAL, out, (const void *[]){in[0], in[operation == OP_NOT_EQUAL]}, count);
    case OP_SQRT: return square_roots(out, in[0], count);
    case OP_WHERE: return TUNED(PASTE(loops, REAL_BITS)).map(operation, dtype, out, in, count);
    default: return map_special(operation, out, in, count);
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

/* The largest element, after each is multiplied by 1 or -1. */
ALWAYS_INLINE Real largest_of_run(const Real *in, int64_t length, Real sign)
{
    Vec first = vec_splat(sign * in[0]), best[2] = {first, first};
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
        UNROLLED
        for (int j = 0; j < 2; j++)
            best[j] = maximum(best[j], maximum(sign * vec_load(in + i + j * LANES),
                                               sign * vec_load(in + i + (j + 2) * LANES)));
    }
    for (; i + LANES <= length; i += LANES) best[0] = maximum(best[0], sign * vec_load(in + i));
    Vec last = sign * vec_load_first(in + i, length - i);
    Vec all = maximum(
        best[0], maximum(best[1], vec_select((Bits)(lane_numbers() < (RealBits)(length - i)), last, first)));
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++)
        all = maximum(all, vec_swap_lanes(all, 1 << level));
    return all[0];
}

static bool fold(Operation operation, DType dtype, void *out, const void *in, int64_t runs, int64_t length)
{
    (void)dtype;
    Real *results = out, sign = operation == OP_MAXIMUM ? 1 : -1;
    const Real *run = in;
    for (int64_t r = 0; r < runs; r++, run += length)
        results[r] = operation == OP_ADD ? sum_run(run, length) : sign * largest_of_run(run, length, sign);
    return true;
}

static int64_t find(const void *in, const void *element)
{
    const Real *run = in, wanted = *(const Real *)element;
    int64_t index = 0;
    while (run[index] != wanted && !isnan(run[index])) index++;
    return index;
}

const Loops TUNED(REAL(loops)) = {map, fold, find};
