#include "tensor/element.h"
#include "tensor/scalar.h"
#include "testing/suite.h"

static const struct {
    DType dtype;
    int fraction_bits, bias, too_large;
} FORMATS[] = {{DTYPE_FLOAT8_E4M3FN, 3, 7, 0x7f}, {DTYPE_FLOAT8_E5M2, 2, 15, 0x7c}};

/* Also of the code past the largest number, as if the numbers went on. */
static double value_of(int format, int code)
{
    int bits = FORMATS[format].fraction_bits, exponent = code >> bits, fraction = code % (1 << bits);
    return ldexp(exponent ? fraction + (1 << bits) : fraction,
                 (exponent ? exponent : 1) - FORMATS[format].bias - bits);
}

static int code_of(int format, double value)
{
    uint64_t code = 0;
    scalar_store_rounded((Scalar){KIND_FLOAT, .real = value}, FORMATS[format].dtype, &code, 0);
    return (int)code;
}

START_TEST(every_value_and_tie_rounds_once_to_even)
{
    for (int f = 0; f < COUNT_OF(FORMATS); f++) {
        for (int code = 0; code < FORMATS[f].too_large; code++) {
            double value = value_of(f, code), tie = (value + value_of(f, code + 1)) / 2;
            ck_assert(load_double(FORMATS[f].dtype, &(uint64_t){code}, 0) == value);
            ck_assert(load_double(FORMATS[f].dtype, &(uint64_t){code | 0x80}, 0) == -value);
            ck_assert_int_eq(code_of(f, value), code);
            ck_assert_int_eq(code_of(f, -value), code | 0x80);
            ck_assert_int_eq(code_of(f, tie), code + code % 2);
            ck_assert_int_eq(code_of(f, nextafter(tie, 0)), code);
            ck_assert_int_eq(code_of(f, nextafter(tie, INFINITY)), code + 1);
        }
        ck_assert(value_of(f, FORMATS[f].too_large - 1) == dtype_info[FORMATS[f].dtype].largest);
        ck_assert_int_eq(code_of(f, 1e30), FORMATS[f].too_large);
        ck_assert_int_eq(code_of(f, -INFINITY), FORMATS[f].too_large | 0x80);
        ck_assert_int_eq(code_of(f, NAN), FLOAT8_NAN);
        ck_assert_double_nan(load_double(FORMATS[f].dtype, &(uint64_t){FLOAT8_NAN}, 0));
    }
}

TEST_SUITE(float8, every_value_and_tie_rounds_once_to_even)
