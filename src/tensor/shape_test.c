#include "tensor/shape.h"
#include "testing/suite.h"

START_TEST(sizes_are_checked)
{
    Error error;
    ck_assert(shape_check(&(Shape){2, {UNKNOWN_SIZE, 0}}, true, &error));
    ck_assert(!shape_check(&(Shape){2, {UNKNOWN_SIZE, 0}}, false, &error));
    ck_assert_str_eq(error.message, "a size cannot be negative, got shape [-1, 0]");
    ck_assert(shape_check(&(Shape){2, {1 << 24, 1 << 24}}, false, &error));
    ck_assert(!shape_check(&(Shape){3, {0, INT64_MAX, INT64_MAX}}, false, &error));
    ck_assert_int_eq(error.kind, ERROR_RESOURCE_EXHAUSTED);
}

START_TEST(an_unknown_size_agrees_with_any)
{
    Shape partly = {2, {UNKNOWN_SIZE, 3}};
    ck_assert(shapes_agree(&partly, &(Shape){2, {7, 3}}));
    ck_assert(!shapes_agree(&partly, &(Shape){2, {7, 4}}));
    ck_assert(!shapes_agree(&partly, &(Shape){1, {3}}));
    ck_assert_int_eq(shape_numel(&partly), UNKNOWN_SIZE);
    ck_assert_int_eq(shape_numel(&(Shape){0}), 1);
}

TEST_SUITE(shape, sizes_are_checked, an_unknown_size_agrees_with_any)
