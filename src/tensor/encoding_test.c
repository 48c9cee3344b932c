#include "tensor/encoding.h"

#include "testing/suite.h"

#include <string.h>

START_TEST(one_odd_bool_is_found_wherever_it_lies)
{
    uint8_t bytes[600];
    Tensor tensor = tensor_over(bytes, DTYPE_BOOL, &(Shape){1, {sizeof bytes}});
    for (size_t i = 0; i < sizeof bytes; i++) {
        memset(bytes, 0, sizeof bytes);
        bytes[i] = 2;
        ck_assert(tensor_normalize_bools(&tensor));
        ck_assert_int_eq(bytes[i], 1);
        ck_assert(!tensor_normalize_bools(&tensor));
    }
}

START_TEST(varints_must_end)
{
    const uint8_t bytes[] = {0xac, 0x02, 0x80};
    int64_t value = 0;
    Tensor tensor = tensor_over(&value, DTYPE_INT64, &(Shape){1, {varint_count(bytes, 3)}});
    Error error;
    ck_assert(!tensor_from_varints(&tensor, bytes, 3, DTYPE_INT64, &error));
    ck_assert(tensor_from_varints(&tensor, bytes, 2, DTYPE_INT64, &error));
    ck_assert_int_eq(value, 300);
}

TEST_SUITE(encoding, one_odd_bool_is_found_wherever_it_lies, varints_must_end)
