/* The tuned kernels against the references, at every level and on both sides of every size boundary. */
#include "base/parallel.h"
#include "op/registry.h"
#include "ops/inverse/typed.h"
#include "testing/suite.h"

#include <lapacke.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const int ORDERS[] = {1,  2,  3,  4,  5,  6,  7,  8,   9,   10,  11,  12,  13,
                             14, 15, 16, 17, 18, 19, 20, 21,  24,  25,  31,  32,  33,
                             47, 49, 63, 64, 65, 96, 97, 128, 129, 193, 223, 224, 257};
/* One order for each method. */
static const int SOME_ORDERS[] = {2, 3, 4, 7, 16, 20, 21, 100};

static unsigned short state[3] = {4, 5, 6};

static double uniform(void)
{
    return 2 * erand48(state) - 1;
}

static double get(const Tensor *t, int64_t at)
{
    return t->dtype == DTYPE_FLOAT32 ? ((float *)t->data)[at] : ((double *)t->data)[at];
}

static void set(Tensor *t, int64_t at, double value)
{
    if (t->dtype == DTYPE_FLOAT32)
        ((float *)t->data)[at] = (float)value;
    else
        ((double *)t->data)[at] = value;
}

static int64_t order_of(const Tensor *t)
{
    return t->shape.size[2];
}

/* Lies against an unreadable page, at one end or the other in turn. The test's process frees it by ending. */
static Tensor guarded(DType dtype, int64_t count, int64_t n)
{
    Tensor t = tensor_over(NULL, dtype, &(Shape){3, {count, n, n}});
    int64_t page = sysconf(_SC_PAGESIZE), room = round_up((int64_t)tensor_bytes(&t), page);
    char *start = (char *)mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    if (mprotect(start, room, PROT_READ | PROT_WRITE) != 0) ck_abort_msg("no memory");
    t.data = uniform() < -0.5 ? start : start + room - tensor_bytes(&t);
    return t;
}

static Tensor random_matrices(DType dtype, int64_t count, int64_t n)
{
    Tensor t = guarded(dtype, count, n);
    for (int64_t i = 0; i < t.numel; i++) set(&t, i, uniform());
    return t;
}

/* Far from singular, but only for a kernel that pivots: each row has one large entry, in a shuffled column.
 */
static Tensor regular_matrices(DType dtype, int64_t count, int64_t n)
{
    Tensor t = random_matrices(dtype, count, n);
    int64_t *columns = calloc(n, sizeof *columns);
    for (int64_t index = 0; index < count; index++) {
        for (int64_t i = 0; i < n; i++) {
            int64_t other = nrand48(state) % (i + 1);
            columns[i] = columns[other];
            columns[other] = i;
        }
        for (int64_t i = 0; i < n; i++) set(&t, (index * n + i) * n + columns[i], 2 + 2 * sqrt((double)n));
    }
    free(columns);
    return t;
}

typedef struct {
    bool done;
    Tensor out;
    Error error;
} Result;

enum { REFERENCE = -1 };

/* The inverse of `a`, or its gradient if there is a `d_output`. A level that the CPU lacks runs its best. */
static Result run(int level, const Tensor *a, const Tensor *d_output)
{
    const Operator *op = registry_find(d_output ? "inverse_grad" : "inverse");
    Result result = {.out = guarded(a->dtype, a->shape.size[0], order_of(a))};
    Call call = {.op = op, .has_data = true, .dtype = a->dtype, .in = {a, d_output}, .out = {&result.out}};
    if (level != REFERENCE) isa_cap(level);
    result.done = (level == REFERENCE ? op->reference : op->tuned[isa_in_use])(&call, &result.error);
    return result;
}

/* The largest difference in one matrix, relative to its largest entry. */
static double matrix_error(const Tensor *got, const Tensor *expected, int64_t index)
{
    int64_t size = order_of(got) * order_of(got);
    double worst = 0, scale = 0;
    for (int64_t at = index * size; at < (index + 1) * size; at++) {
        double difference = fabs(get(got, at) - get(expected, at));
        worst = isnan(difference) ? INFINITY : fmax(worst, difference);
        scale = fmax(scale, fabs(get(expected, at)));
    }
    return worst / scale;
}

static void assert_matches_reference(const Tensor *a, const Tensor *d_output)
{
    Result expected = run(REFERENCE, a, d_output);
    ck_assert_msg(expected.done, "%s", expected.error.message);
    for (int level = 0; level < ISA_COUNT; level++) {
        Result got = run(level, a, d_output);
        double worst = got.done ? 0 : INFINITY;
        for (int64_t i = 0; i < a->shape.size[0]; i++)
            worst = fmax(worst, matrix_error(&got.out, &expected.out, i));
        ck_assert_msg(worst <= (double)(order_of(a) + 16) * dtype_info[a->dtype].unit,
                      "%s %s at %s: error %g", dtype_name(a->dtype), shape_text(&a->shape).text,
                      isa_name(level), worst);
    }
}

static void assert_refused(const Tensor *a, int index, const char *cause)
{
    char place[32];
    snprintf(place, sizeof place, "batch index %d ", index);
    for (int level = REFERENCE; level < ISA_COUNT; level++) {
        Result got = run(level, a, NULL);
        ck_assert_msg(!got.done, "%s at level %d: not refused", shape_text(&a->shape).text, level);
        ck_assert_msg(strstr(got.error.message, place) && strstr(got.error.message, cause), "%s: %s",
                      shape_text(&a->shape).text, got.error.message);
    }
}

static void for_every_size(void (*check)(DType dtype, int64_t count, int64_t n))
{
    static const int counts[] = {1, 3, 16, 37};
    for (DType dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++)
        for (int i = 0; i < COUNT_OF(ORDERS); i++)
            for (int j = 0; j < (ORDERS[i] <= 25 ? 4 : ORDERS[i] <= 65 ? 2 : 1); j++)
                check(dtype, counts[j], ORDERS[i]);
}

static void for_every_method(void (*check)(DType dtype, int64_t count, int64_t n))
{
    for (DType dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++)
        for (int i = 0; i < COUNT_OF(SOME_ORDERS); i++)
            check(dtype, SOME_ORDERS[i] <= 20 ? 35 : 4, SOME_ORDERS[i]);
}

/* A kernel that left everything to the reference would match it perfectly. */
static void assert_no_fallback(const Tensor *a)
{
    Tensor out = guarded(a->dtype, a->shape.size[0], order_of(a));
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        isa_cap(isa);
        TypedInverse *invert =
            a->dtype == DTYPE_FLOAT32 ? CHOOSE_TUNED(invert_f32) : CHOOSE_TUNED(invert_f64);
        ck_assert_msg(invert(a->data, out.data, (Matrices){a->shape.size[0], order_of(a)}), "%s",
                      shape_text(&a->shape).text);
    }
}

static void check_inverse(DType dtype, int64_t count, int64_t n)
{
    Tensor a = regular_matrices(dtype, count, n);
    assert_matches_reference(&a, NULL);
    assert_no_fallback(&a);
}

START_TEST(inverts_like_the_reference)
{
    for_every_size(check_inverse);
    check_inverse(DTYPE_FLOAT32, 1, 449);
}

static void check_gradient(DType dtype, int64_t count, int64_t n)
{
    Tensor b = regular_matrices(dtype, count, n), g = random_matrices(dtype, count, n);
    assert_matches_reference(&b, &g);
}

START_TEST(differentiates_like_the_reference)
{
    for_every_size(check_gradient);
}

static void scale_line(Tensor *a, int64_t first, int64_t stride, double factor)
{
    for (int64_t i = 0; i < order_of(a); i++) set(a, first + i * stride, factor * get(a, first + i * stride));
}

/* Each fault is put below the one before, so it is the one to be named. */
static void check_faults(DType dtype, int64_t count, int64_t n)
{
    Tensor a = regular_matrices(dtype, count, n);
    int64_t size = n * n, anywhere = nrand48(state) % size;
    set(&a, (count - 1) * size + anywhere, uniform() < 0 ? NAN : -INFINITY);
    assert_refused(&a, (int)count - 1, "NaN or infinity");
    scale_line(&a, 2 * size + anywhere % n, n, 0);
    assert_refused(&a, 2, "singular");
    scale_line(&a, size + anywhere / n * n, 1, dtype_info[dtype].tiny / 4096);
    assert_refused(&a, 1, "overflows");
    scale_line(&a, anywhere / n * n, 1, 0);
    assert_refused(&a, 0, "singular");
}

START_TEST(names_the_lowest_index_at_fault)
{
    for (int sample = 0; sample < 4; sample++) for_every_method(check_faults);
}

/* The last row of matrix 1 is the sum of the others. Its entries are integers, so that is exact. */
static void check_hidden_singularity(DType dtype, int64_t count, int64_t n)
{
    Tensor a = regular_matrices(dtype, count, n);
    for (int64_t j = 0; j < n; j++) {
        double sum = 0;
        for (int64_t at = n * n + j; at < (2 * n - 1) * n; at += n) {
            set(&a, at, round(50 * uniform()));
            sum += get(&a, at);
        }
        set(&a, (2 * n - 1) * n + j, sum);
    }
    assert_refused(&a, 1, "singular");
}

START_TEST(refuses_singular_matrices_that_rounding_hides)
{
    for (int sample = 0; sample < 4; sample++) for_every_method(check_hidden_singularity);
}

/* Wilkinson's matrix, transposed and roughened so that its arithmetic is not exact. Its last row doubles at
 * every step.
 */
START_TEST(notices_growing_pivots)
{
    for (int64_t n = 16; n <= 26; n += 5) {
        Tensor a = guarded(DTYPE_FLOAT32, 16, n);
        for (int64_t at = 0; at < a.numel; at++) {
            int64_t row = at / n % n, column = at % n;
            set(&a, at,
                row == column  ? 1
                : row == n - 1 ? 0.5 + uniform() / 4
                : row < column ? uniform() / 64 - 0.98
                               : 0);
        }
        assert_matches_reference(&a, NULL);
    }
}

/* Scales the rows (axis 1) or the columns (axis 2) of each matrix by powers of two, and its inverse to match.
 */
static void scale_exactly(Tensor *a, Tensor *inverse, int axis, const int *exponents, int sign)
{
    int64_t n = order_of(a);
    for (int64_t at = 0; at < a->numel; at++) {
        int64_t row = at / n % n, column = at % n;
        set(a, at, ldexp(get(a, at), sign * exponents[axis == 1 ? row : column]));
        set(inverse, at, ldexp(get(inverse, at), -sign * exponents[axis == 1 ? column : row]));
    }
}

static void assert_unmoved_by_scaling(Tensor *a, int axis, int reach, double tolerance)
{
    int exponents[128];
    for (int i = 0; i < COUNT_OF(exponents); i++)
        exponents[i] = i < 2 ? (2 * i - 1) * reach : (int)(reach * uniform());
    Result expected = run(REFERENCE, a, NULL);
    for (int level = 0; level < ISA_COUNT; level++) {
        Tensor unused = guarded(a->dtype, a->shape.size[0], order_of(a));
        scale_exactly(a, &unused, axis, exponents, 1);
        Result got = run(level, a, NULL);
        ck_assert_msg(got.done, "%s", got.error.message);
        scale_exactly(a, &got.out, axis, exponents, -1);
        for (int64_t i = 0; i < a->shape.size[0]; i++)
            ck_assert_double_le(matrix_error(&got.out, &expected.out, i), tolerance);
    }
}

/* At the wider reach, a multiplier of plain elimination underflows to zero. */
static void check_scaling(DType dtype, int64_t count, int64_t n)
{
    Tensor a = regular_matrices(dtype, count, n);
    for (int axis = 1; axis <= 2; axis++) {
        assert_unmoved_by_scaling(&a, axis, 20, 4096 * dtype_info[dtype].unit);
        assert_unmoved_by_scaling(&a, axis, dtype == DTYPE_FLOAT32 ? 90 : 700, 4096 * dtype_info[dtype].unit);
    }
}

START_TEST(is_unmoved_by_scaled_rows_or_columns)
{
    for_every_method(check_scaling);
}

/* The geometric mean of the errors on float32 matrices, as a multiple of sgetri's. */
static double error_against_lapack(int level, const Tensor *a)
{
    int count = (int)a->shape.size[0], n = (int)order_of(a), pivots[128];
    Result exact = run(REFERENCE, a, NULL), got = run(level, a, NULL);
    ck_assert(exact.done && got.done);
    Tensor lapack = guarded(a->dtype, count, n);
    memcpy(lapack.data, a->data, tensor_bytes(a));
    double ours = 0, theirs = 0;
    for (int i = 0; i < count; i++) {
        float *matrix = (float *)lapack.data + i * n * n;
        LAPACKE_sgetrf(LAPACK_COL_MAJOR, n, n, matrix, n, pivots);
        LAPACKE_sgetri(LAPACK_COL_MAJOR, n, matrix, n, pivots);
        ours += log(matrix_error(&got.out, &exact.out, i) + 0x1p-24);
        theirs += log(matrix_error(&lapack, &exact.out, i) + 0x1p-24);
    }
    return exp((ours - theirs) / count);
}

static void assert_as_accurate_as_lapack(const Tensor *a)
{
    assert_no_fallback(a);
    for (int level = 0; level < ISA_COUNT; level++) ck_assert_double_le(error_against_lapack(level, a), 4);
}

/* Rows or columns of very different sizes mislead a plain choice of pivots. Nearly equal entries cancel in
 * the first step, which a blocked method can round badly. */
START_TEST(is_as_accurate_as_lapack)
{
    for (int i = 0; i < COUNT_OF(SOME_ORDERS); i++) {
        int64_t n = SOME_ORDERS[i];
        Tensor plain = random_matrices(DTYPE_FLOAT32, 20, n), rows = random_matrices(DTYPE_FLOAT32, 20, n);
        Tensor columns = random_matrices(DTYPE_FLOAT32, 20, n),
               level = regular_matrices(DTYPE_FLOAT32, 20, n);
        for (int64_t line = 0; line < 20 * n; line++) {
            scale_line(&rows, line * n, 1, exp2(16 * uniform()));
            scale_line(&columns, line / n * n * n + line % n, n, exp2(16 * uniform()));
        }
        for (int64_t at = 0; at < level.numel; at++) set(&level, at, 1 + get(&level, at) / 256);
        assert_as_accurate_as_lapack(&plain);
        assert_as_accurate_as_lapack(&rows);
        assert_as_accurate_as_lapack(&columns);
        assert_as_accurate_as_lapack(&level);
    }
}

/* The largest error, as a multiple of what one rounding of each entry of A can do: u |B| |A| |B|. */
static double error_against_sensitivity(const Tensor *a, const Tensor *got, const Tensor *exact)
{
    int64_t n = order_of(a);
    double worst = 0;
    for (int64_t at = 0; at < a->numel; at++) {
        int64_t first = at - at % (n * n), row = at - at % n;
        double sensitivity = 0;
        for (int64_t k = 0; k < n * n; k++)
            sensitivity +=
                fabs(get(exact, row + k / n) * get(a, first + k) * get(exact, first + k % n * n + at % n));
        worst = fmax(worst, fabs(get(got, at) - get(exact, at)) / (0x1p-24 * sensitivity));
    }
    return worst;
}

/* Cofactors alone spread the error of a nearly singular block to the entry beside it, which owes it nothing.
 */
START_TEST(keeps_the_error_of_a_block_to_itself)
{
    for (int64_t n = 3; n <= 4; n++) {
        Tensor a = regular_matrices(DTYPE_FLOAT32, 200, n);
        for (int64_t at = 0; at < a.numel; at++) {
            bool in_row = at / n % n == n - 1, in_column = at % n == n - 1;
            set(&a, at, in_row != in_column ? uniform() / 1e5 : 1 + get(&a, at) / (n == 3 ? 1024 : 64));
        }
        Result exact = run(REFERENCE, &a, NULL);
        for (int level = 0; level < ISA_COUNT; level++) {
            Result got = run(level, &a, NULL);
            ck_assert(exact.done && got.done);
            ck_assert_double_le(error_against_sensitivity(&a, &got.out, &exact.out), 8);
        }
    }
}

static void assert_same_bits(const Tensor *a, const Tensor *d_output)
{
    parallel_set_threads(1);
    Result alone = run(ISA_COUNT - 1, a, d_output);
    for (int threads = 2; threads <= 3; threads++) {
        parallel_set_threads(threads);
        Result together = run(ISA_COUNT - 1, a, d_output);
        ck_assert(alone.done && together.done &&
                  memcmp(alone.out.data, together.out.data, tensor_bytes(a)) == 0);
    }
}

START_TEST(gives_the_same_bits_on_any_number_of_threads)
{
    static const int sizes[][2] = {{9001, 2}, {3001, 3}, {301, 9}, {41, 20},
                                   {5, 70},   {3, 130},  {3, 230}, {1, 450}};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        Tensor a = regular_matrices(i % 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, sizes[i / 2][0], sizes[i / 2][1]);
        assert_same_bits(&a, NULL);
        assert_same_bits(&a, &a);
    }
}

TEST_SUITE(inverse, inverts_like_the_reference, differentiates_like_the_reference,
           names_the_lowest_index_at_fault, refuses_singular_matrices_that_rounding_hides,
           notices_growing_pivots, is_unmoved_by_scaled_rows_or_columns, is_as_accurate_as_lapack,
           keeps_the_error_of_a_block_to_itself, gives_the_same_bits_on_any_number_of_threads)
