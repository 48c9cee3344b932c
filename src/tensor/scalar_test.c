#include "tensor/scalar.h"
#include "testing/suite.h"

#include <math.h>

static bool holds(DType dtype, double real)
{
    uint64_t element;
    return scalar_store((Scalar){KIND_FLOAT, .real = real}, dtype, &element, 0);
}

START_TEST(a_dtype_holds_its_ends_and_nothing_beyond)
{
    static const struct {
        DType dtype;
        double last, beyond;
    } ends[] = {
        {DTYPE_BOOL, 1, 2},
        {DTYPE_UINT8, 0, -1},
        {DTYPE_UINT8, 255, 256},
        {DTYPE_INT8, -128, -129},
        {DTYPE_INT16, 32767, 32768},
        {DTYPE_INT32, 1, 1.5},
        {DTYPE_INT32, 0, NAN},
        {DTYPE_INT64, -0x1p63, 0x1p63},
        {DTYPE_UINT64, 0x1p63, 0x1p64},
        {DTYPE_FLOAT16, 65519, 65520},
        {DTYPE_FLOAT32, INFINITY, 1e39},
    };
    for (int i = 0; i < COUNT_OF(ends); i++)
        ck_assert_msg(holds(ends[i].dtype, ends[i].last) && !holds(ends[i].dtype, ends[i].beyond), "row %d",
                      i);
}

START_TEST(a_large_integer_rounds_once)
{
    float element;
    int64_t just_above_a_tie = ((int64_t)1 << 60) + ((int64_t)1 << 36) + 1;
    ck_assert(scalar_store((Scalar){KIND_SIGNED, .integer = just_above_a_tie}, DTYPE_FLOAT32, &element, 0));
    ck_assert_float_eq(element, 0x1.000002p60F);
}

TEST_SUITE(scalar, a_dtype_holds_its_ends_and_nothing_beyond, a_large_integer_rounds_once)
