#include "testing/differential.h"
#include "testing/suite.h"

static const DType ONE_OF_EACH_SIZE[] = {DTYPE_UINT8, DTYPE_FLOAT16, DTYPE_FLOAT32, DTYPE_INT64};

static void try_reverse(Random *random, DType dtype, Shape shape, int64_t flipped)
{
    DifferentialTest test = {.op = "reverse", .dtype = dtype, .shapes = {shape}, .fill = fill_random_bits};
    for (int axis = 0; axis < shape.rank; axis++)
        if (flipped >> axis & 1) test.attr.ints[test.attr.count++] = axis;
    run_differential(&test, random);
}

START_TEST(every_short_row_in_every_direction)
{
    Random random = random_from_integer(1);
    for (int64_t width = 0; width <= 130; width++)
        for (int flipped = 1; flipped <= 3; flipped++)
            try_reverse(&random, DTYPE_UINT8, (Shape){2, {1 + draw_below(&random, 70), width}}, flipped);
}
END_TEST

START_TEST(random_shapes_and_axes)
{
    Random random = random_from_integer(2);
    for (int i = 0; i < 1000; i++) {
        int rank = 1 + (int)draw_below(&random, MAX_RANK);
        Shape shape = draw_shape(&random, rank, i % 20 == 0 ? 200000 : 3000);
        try_reverse(&random, ONE_OF_EACH_SIZE[draw_below(&random, 4)], shape,
                    1 + draw_below(&random, (1 << rank) - 1));
    }
}
END_TEST

START_TEST(nine_axes_that_do_not_merge)
{
    Random random = random_from_integer(3);
    for (int i = 0; i < COUNT_OF(ONE_OF_EACH_SIZE); i++) {
        try_reverse(&random, ONE_OF_EACH_SIZE[i], (Shape){9, {2, 3, 2, 3, 2, 3, 2, 3, 2}}, 0x155);
        try_reverse(&random, ONE_OF_EACH_SIZE[i], (Shape){9, {2, 3, 2, 3, 2, 3, 2, 3, 9}}, 0x0aa);
    }
}
END_TEST

START_TEST(an_output_large_enough_to_stream)
{
    Random random = random_from_integer(4);
    try_reverse(&random, DTYPE_INT64, (Shape){3, {151, 7, 3001}}, 2);
}
END_TEST

TEST_SUITE(reverse, every_short_row_in_every_direction, random_shapes_and_axes, nine_axes_that_do_not_merge,
           an_output_large_enough_to_stream)
