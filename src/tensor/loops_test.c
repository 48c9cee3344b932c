/* The inner loops at every level, against libm and against exact integers. */
#include "base/random.h"
#include "tensor/element.h"
#include "tensor/exact.h"
#include "tensor/loops.h"
#include "tensor/scalar.h"
#include "testing/suite.h"

enum { SAMPLES = 7001, MOST_ULPS = 3, RUN = 67 };

static const double SPECIAL[] = {0,    -0.0,  1,    -1,     2,    3,          -3,       0.5,       -2.5,
                                 88.7, 709.7, -745, 1e-320, 1e30, 0x1p52 + 1, INFINITY, -INFINITY, NAN};
enum { SPECIALS = COUNT_OF(SPECIAL) };

static const struct {
    Operation operation;
    int ulps;
    long double (*exact)(long double);
} FUNCTIONS[] = {
    {OP_EXP, MOST_ULPS, expl},     {OP_EXPM1, MOST_ULPS, expm1l}, {OP_LOG, MOST_ULPS, logl},
    {OP_LOG1P, MOST_ULPS, log1pl}, {OP_TANH, MOST_ULPS, tanhl},   {OP_ERF, MOST_ULPS, erfl},
    {OP_SIN, MOST_ULPS, sinl},     {OP_COS, MOST_ULPS, cosl},     {OP_SQRT, 1, sqrtl},
    {OP_FLOOR, 0, floorl},         {OP_CEIL, 0, ceill},           {OP_ROUND, 0, rintl},
    {OP_TRUNC, 0, truncl},         {OP_POWER, 2, NULL},
};

static double draw_real(Random *random, int kind)
{
    double centred = (double)(int64_t)random_next(random) * 0x1p-63;
    int exponent = (int)random_up_to(random_next(random), 2100) - 1075;
    switch (kind % 8) {
    case 0: return 3 * centred;
    case 1: return 750 * centred;
    case 2: return ldexp(centred, exponent);
    case 3: return ldexp(centred, exponent / 8);
    case 4: return 1 + ldexp(centred, -(exponent & 31));
    case 5: return 7 * centred; /* every piece of erf */
    case 6: return centred / 8; /* where exp x - 1 cancels with the first roots of two */
    default: return M_PI_2 * rint(ldexp(centred, exponent & 15));
    }
}

/* Every pair of special values comes first. The other exponents keep most powers in range. */
static void draw_arguments(DType dtype, void *x, void *y)
{
    Random random = random_from_integer(dtype);
    for (int i = 0; i < SAMPLES; i++) {
        bool special = i < SPECIALS * SPECIALS;
        double base = special ? SPECIAL[i / SPECIALS] : draw_real(&random, i);
        double exponent = log(dtype_info[dtype].largest) / log(fabs(base)) * draw_real(&random, 0) / 2.8;
        exponent = special ? SPECIAL[i % SPECIALS] : base < 0 ? rint(exponent) : exponent;
        scalar_store_rounded((Scalar){KIND_FLOAT, .real = base}, dtype, x, i);
        scalar_store_rounded((Scalar){KIND_FLOAT, .real = exponent}, dtype, y, i);
    }
}

static bool is_within(DType dtype, double got, long double exact, int ulps)
{
    double nearest = dtype == DTYPE_FLOAT32 ? (float)exact : (double)exact;
    if (isnan(nearest)) return isnan(got);
    if (!signbit(got) != !signbit(nearest)) return false;
    double ulp = ldexp(2 * dtype_info[dtype].unit, ilogb(fmax(fabs(nearest), dtype_info[dtype].tiny)));
    return got == nearest || (isfinite(nearest) && fabsl(got - exact) <= (long double)ulps * ulp);
}

static void check_functions(DType dtype)
{
    static uint64_t x[SAMPLES], y[SAMPLES], out[SAMPLES];
    draw_arguments(dtype, x, y);
    for (int f = 0; f < COUNT_OF(FUNCTIONS); f++) {
        ck_assert(loops_for(dtype)->map(FUNCTIONS[f].operation, dtype, out, (const void *[]){x, y}, SAMPLES));
        for (int i = 0; i < SAMPLES; i++) {
            double a = scalar_load(dtype, x, i).real, b = scalar_load(dtype, y, i).real,
                   got = scalar_load(dtype, out, i).real;
            if (!is_within(dtype, got, FUNCTIONS[f].exact ? FUNCTIONS[f].exact(a) : powl(a, b),
                           FUNCTIONS[f].ulps))
                ck_abort_msg("%s function %d of %a (and %a) is %a", dtype_name(dtype), f, a, b, got);
        }
    }
}

START_TEST(functions_are_within_a_few_ulps)
{
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        isa_cap(isa);
        check_functions(DTYPE_FLOAT32);
        check_functions(DTYPE_FLOAT64);
    }
}

static Wide exact_result(Operation operation, Wide a, Wide b)
{
    switch (operation) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a > INT64_MAX && b > INT64_MAX ? -1 : a * b; /* -1 is no uint64 either */
    case OP_NEGATE: return -a;
    case OP_ABS: return a < 0 ? -a : a;
    case OP_SIGN: return (a > 0) - (a < 0);
    case OP_MAXIMUM: return a > b ? a : b;
    case OP_MINIMUM: return a < b ? a : b;
    case OP_LESS: return a < b;
    default: return a <= b;
    }
}

static void check_integers(DType dtype, Wide a, Wide b, int position)
{
    static const Operation operations[] = {OP_ADD,  OP_SUBTRACT, OP_MULTIPLY, OP_NEGATE, OP_ABS,
                                           OP_SIGN, OP_MAXIMUM,  OP_MINIMUM,  OP_LESS,   OP_LESS_EQUAL};
    uint64_t x[RUN] = {0}, y[RUN] = {0}, out[RUN], unused;
    if (!wide_store(a, dtype, x, position) || !wide_store(b, dtype, y, position)) return;
    for (int i = 0; i < COUNT_OF(operations); i++) {
        DType result = operation_gives_bools(operations[i]) ? DTYPE_BOOL : dtype;
        Wide exact = exact_result(operations[i], a, b);
        bool fits = loops_for(dtype)->map(operations[i], dtype, out, (const void *[]){x, y}, RUN);
        if (fits != wide_store(exact, result, &unused, 0) ||
            (fits && wide_load(result, out, position) != exact))
            ck_abort_msg("%s operation %d of %g and %g", dtype_name(dtype), i, (double)a, (double)b);
    }
}

START_TEST(integers_are_exact_or_refused)
{
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        isa_cap(isa);
        for (DType dtype = DTYPE_UINT8; dtype <= DTYPE_INT64; dtype++) {
            Wide low = integer_lowest(dtype), high = integer_highest(dtype),
                 root = 1LL << 4 * dtype_size(dtype);
            Wide edges[] = {0,       1,        -1,       2,        -2,       low,
                            low + 1, low / 2,  high,     high - 1, high / 2, high / 2 + 1,
                            root,    root - 1, -root / 2};
            for (int i = 0; i < COUNT_OF(edges) * COUNT_OF(edges); i++)
                check_integers(dtype, edges[i / COUNT_OF(edges)], edges[i % COUNT_OF(edges)], i % RUN);
        }
    }
}

TEST_SUITE(loops, functions_are_within_a_few_ulps, integers_are_exact_or_refused)
