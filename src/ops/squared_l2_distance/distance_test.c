#include "ops/squared_l2_distance/distance.h"
#include "tensor/scalar.h"
#include "testing/differential.h"
#include "testing/suite.h"

#include <math.h>

static void fill_signed(const Tensor *input, Random *random)
{
    for (int64_t i = 0; i < input->numel; i++) {
        double value = (double)(int64_t)random_next(random) * 0x1p-60;
        if (input->dtype == DTYPE_FLOAT32)
            ((float *)input->data)[i] = (float)value;
        else
            ((double *)input->data)[i] = value;
    }
}

static double input_at(const DifferentialTest *test, int slot, int64_t index)
{
    return scalar_to_double(scalar_load(test->dtype, test->in[slot].data, index));
}

static bool judge_forward(const DifferentialTest *test, int slot, int64_t index, double got, double expected)
{
    (void)index;
    double roundings = slot == OUT_DISTANCE ? (double)test->shapes[IN_X].size[1] + 3 : 0;
    return fabs(got - expected) <= roundings * dtype_info[test->dtype].unit * expected;
}

static bool judge_gradient(const DifferentialTest *test, int slot, int64_t index, double got, double expected)
{
    int64_t rows = test->shapes[IN_X].size[0], width = test->shapes[IN_X].size[1];
    double unit = dtype_info[test->dtype].unit, terms = 0;
    if (slot == OUT_D_X || test->shapes[IN_Y].size[0] == rows)
        return fabs(got - expected) <= 2 * unit * fabs(expected);
    for (int64_t row = 0; row < rows; row++)
        terms += fabs(2 * input_at(test, IN_D_OUT, row) * input_at(test, IN_SUB_RESULT, row * width + index));
    return fabs(got - expected) <= (double)(rows + 2) * unit * terms;
}

static DifferentialTest test_of(DType dtype, int64_t rows, int64_t y_rows, int64_t width)
{
    Shape x = {2, {rows, width}};
    return (DifferentialTest){.op = "squared_l2_distance",
                              .dtype = dtype,
                              .shapes = {x, {2, {y_rows, width}}, x, {2, {rows, 1}}},
                              .fill = fill_signed,
                              .judge = judge_forward};
}

static void try_both_ways(Random *random, DifferentialTest test, unsigned skipped_gradients)
{
    run_differential(&test, random);
    test.op = "squared_l2_distance_grad";
    test.judge = judge_gradient;
    test.skipped = skipped_gradients;
    run_differential(&test, random);
}

static void try_any(Random *random, int64_t rows, int64_t width)
{
    DType dtype = draw_below(random, 2) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    try_both_ways(random, test_of(dtype, rows, rows, width), (unsigned)draw_below(random, 3));
    try_both_ways(random, test_of(dtype, rows, 1, width), (unsigned)draw_below(random, 3));
}

START_TEST(every_short_row)
{
    Random random = random_from_integer(1);
    for (int64_t width = 0; width <= 100; width++) try_any(&random, 1 + draw_below(&random, 70), width);
    try_any(&random, 0, 5);
}
END_TEST

START_TEST(random_shapes)
{
    Random random = random_from_integer(2);
    for (int i = 0; i < 150; i++) {
        Shape shape = draw_shape(&random, 2, i % 10 == 0 ? 60000 : 5000);
        try_any(&random, shape.size[0], shape.size[1]);
    }
}
END_TEST

START_TEST(shapes_that_threads_share)
{
    static const int64_t shapes[][2] = {{1, 50001}, {50001, 1}, {9001, 3}, {1001, 37}, {19, 2051}};
    Random random = random_from_integer(3);
    for (int i = 0; i < COUNT_OF(shapes); i++) try_any(&random, shapes[i][0], shapes[i][1]);
}
END_TEST

START_TEST(outputs_large_enough_to_stream)
{
    Random random = random_from_integer(4);
    try_both_ways(&random, test_of(DTYPE_FLOAT64, 21001, 21001, 101), 0);
}
END_TEST

TEST_SUITE(squared_l2_distance, every_short_row, random_shapes, shapes_that_threads_share,
           outputs_large_enough_to_stream)
