#include "testing/differential.h"
#include "testing/suite.h"

#include <string.h>

static const char *const NAMES[] = {"less_than", "less_equal",   "equal",
                                    "not_equal", "greater_than", "greater_equal"};

static uint64_t infinity_bits(DType dtype)
{
    switch (dtype) {
    case DTYPE_FLOAT8_E4M3FN: return 0x7e; /* the largest number, as it has no infinity */
    case DTYPE_FLOAT8_E5M2: return 0x7c;
    case DTYPE_FLOAT16: return 0x7c00;
    case DTYPE_BFLOAT16: return 0x7f80;
    case DTYPE_FLOAT32: return 0x7f800000;
    default: return 0x7ff0000000000000;
    }
}

/* Few values, so that ties are common: zeros, subnormals, the largest, infinities and NaNs of either sign,
 * which as integers are the ends of each range. */
static void fill_with_edges(const Tensor *input, Random *random)
{
    int size = dtype_size(input->dtype);
    uint64_t sign = (uint64_t)1 << (8 * size - 1), infinity = infinity_bits(input->dtype);
    uint64_t magnitudes[8] = {0, 1, 2, sign / 2, sign - 1, infinity - 1, infinity, infinity + 1};
    for (int64_t i = 0; i < input->numel; i++) {
        uint64_t word = random_next(random), bits = magnitudes[word % 8] | (word & sign);
        if (input->dtype == DTYPE_BOOL) bits &= 1;
        memcpy((char *)input->data + i * size, &bits, (size_t)size);
    }
}

static void try_comparison(Random *random, const char *name, DType dtype, Shape x, Shape y, int axis)
{
    DifferentialTest test = {
        .op = name, .dtype = dtype, .shapes = {x, y}, .attr = {1, {axis}}, .fill = fill_with_edges};
    run_differential(&test, random);
}

static void try_any_comparison(Random *random, Shape x, Shape y, int axis)
{
    const char *name = NAMES[draw_below(random, COUNT_OF(NAMES))];
    try_comparison(random, name, (DType)draw_below(random, DTYPE_COUNT), x, y, axis);
}

START_TEST(every_comparison_of_every_dtype)
{
    Random random = random_from_integer(1);
    Shape shape = {1, {4001}};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
            try_comparison(&random, NAMES[i], dtype, shape, shape, -1);
}
END_TEST

START_TEST(every_short_row_in_every_pattern)
{
    Random random = random_from_integer(2);
    for (int64_t width = 0; width <= 130; width++) {
        int64_t rows = 1 + draw_below(&random, 100);
        try_any_comparison(&random, (Shape){1, {width}}, (Shape){1, {width}}, -1);
        try_any_comparison(&random, (Shape){1, {width}}, (Shape){0}, -1);
        try_any_comparison(&random, (Shape){2, {rows, width}}, (Shape){1, {width}}, -1);
        try_any_comparison(&random, (Shape){2, {rows, width}}, (Shape){2, {rows, 1}}, -1);
    }
}
END_TEST

START_TEST(random_broadcasts)
{
    Random random = random_from_integer(3);
    for (int i = 0; i < 600; i++) {
        int rank = 1 + (int)draw_below(&random, i % 2 ? 4 : MAX_RANK);
        int axis = (int)draw_below(&random, i % 3 ? 1 : rank);
        Shape x = draw_shape(&random, rank, i % 7 == 0 ? 200000 : 6000);
        Shape y = {.rank = rank - (int)draw_below(&random, i % 5 ? 1 : rank)};
        for (int j = 0; j < y.rank; j++)
            y.size[j] = axis + j < rank && draw_below(&random, 2) ? x.size[axis + j] : 1;
        try_any_comparison(&random, x, y, axis);
    }
}
END_TEST

START_TEST(long_runs_of_y_that_change_between_spans)
{
    Random random = random_from_integer(4);
    for (int64_t width = 255; width < 5000; width = 2 * width + 3)
        for (int i = 0; i < 3; i++)
            try_any_comparison(&random, (Shape){4, {2, 3, 9, width}}, (Shape){3, {3, 1, width}}, -1);
}
END_TEST

TEST_SUITE(compare, every_comparison_of_every_dtype, every_short_row_in_every_pattern, random_broadcasts,
           long_runs_of_y_that_change_between_spans)
