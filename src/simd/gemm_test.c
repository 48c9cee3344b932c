#include "base/parallel.h"
#include "simd/gemm.h"
#include "testing/suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static unsigned short state[3] = {1, 2, 3};

static int64_t below(int64_t limit)
{
    return nrand48(state) % limit;
}

static double get(const void *data, bool wide, int64_t at)
{
    return wide ? ((const double *)data)[at] : ((const float *)data)[at];
}

/* With a `unit` of 1 these are small integers, whose products and sums are exact in any order. */
static void *random_values(int64_t count, bool wide, double unit)
{
    void *data = malloc(max_i64(count, 1) * (wide ? sizeof(double) : sizeof(float)));
    for (int64_t i = 0; i < count; i++) {
        double value = unit * (double)(below(17) - 8);
        if (wide)
            ((double *)data)[i] = value;
        else
            ((float *)data)[i] = (float)value;
    }
    return data;
}

static Gemm random_product(int64_t m, int64_t n, int64_t k, bool wide, double unit)
{
    Gemm g = {m, n, k, .transpose_a = below(2), .transpose_b = below(2), .accumulate = below(2), .alpha = -2};
    g.lda = (g.transpose_a ? m : k) + below(2);
    g.ldb = (g.transpose_b ? k : n) + below(2);
    g.ldc = n + below(2);
    g.a = random_values(g.lda * (g.transpose_a ? k : m), wide, unit);
    g.b = random_values(g.ldb * (g.transpose_b ? n : k), wide, unit);
    g.c = random_values(g.ldc * m, wide, unit);
    return g;
}

static void free_product(const Gemm *g)
{
    free((void *)g->a);
    free((void *)g->b);
    free(g->c);
}

static size_t result_bytes(const Gemm *g, bool wide)
{
    return g->m * g->ldc * (wide ? sizeof(double) : sizeof(float));
}

static void *result_of(Gemm g, bool wide)
{
    g.c = memcpy(malloc(result_bytes(&g, wide) + 1), g.c, result_bytes(&g, wide));
    (wide ? gemm_f64 : gemm_f32)(&g);
    return g.c;
}

static double expected_element(const Gemm *g, bool wide, int64_t i, int64_t j)
{
    double old = get(g->c, wide, i * g->ldc + j), sum = 0;
    if (j >= g->n) return old;
    for (int64_t p = 0; p < g->k; p++)
        sum += get(g->a, wide, g->transpose_a ? p * g->lda + i : i * g->lda + p) *
               get(g->b, wide, g->transpose_b ? j * g->ldb + p : p * g->ldb + j);
    return g->alpha * sum + (g->accumulate ? old : 0);
}

static int64_t wrong_elements(const Gemm *g, bool wide)
{
    void *results[ISA_COUNT];
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        isa_cap(isa);
        results[isa] = result_of(*g, wide);
    }
    int64_t wrong = 0;
    for (int64_t at = 0; at < g->m * g->ldc; at++) {
        double expected = expected_element(g, wide, at / g->ldc, at % g->ldc);
        for (Isa isa = 0; isa < ISA_COUNT; isa++) wrong += get(results[isa], wide, at) != expected;
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) free(results[isa]);
    return wrong;
}

static int64_t random_size(void)
{
    static const int64_t edges[] = {1, 1, 6, 8, 16, 32, 48, 64, 128, 256, 300, 512};
    return below(3) == 0 ? below(20) : edges[below(COUNT_OF(edges))] + below(3) - 1;
}

START_TEST(matches_plain_loops_and_leaves_padding_alone)
{
    for (int sample = 0; sample < 600; sample++) {
        int64_t m = random_size(), n = random_size(), k = random_size();
        if (m * n < 40 && below(3) == 0) k += 32760 + 100000 * below(2);
        if (m * n * k > 3000000) continue;
        bool wide = sample % 2;
        Gemm g = random_product(m, n, k, wide, 1);
        ck_assert_msg(wrong_elements(&g, wide) == 0, "sample %d: %d x %d x %d", sample, (int)m, (int)n,
                      (int)k);
        free_product(&g);
    }
}

START_TEST(gives_the_same_bits_on_any_number_of_threads)
{
    static const int64_t sizes[][3] = {
        {130, 150, 270}, {3, 700, 300}, {900, 1, 300}, {400, 9, 260}, {3, 2, 40000}};
    for (int sample = 0; sample < 4 * COUNT_OF(sizes); sample++) {
        const int64_t *size = sizes[sample / 4];
        bool wide = sample % 2;
        Gemm g = random_product(size[0], size[1], size[2], wide, M_PI);
        parallel_set_threads(1);
        void *alone = result_of(g, wide);
        parallel_set_threads(2 + sample % 3);
        void *together = result_of(g, wide);
        ck_assert(memcmp(alone, together, result_bytes(&g, wide)) == 0);
        free(alone);
        free(together);
        free_product(&g);
    }
}

START_TEST(does_not_read_c_unless_it_accumulates)
{
    double a[] = {1, 2}, b[] = {3, 4}, c[] = {NAN, NAN, NAN, NAN};
    gemm_f64(&(Gemm){2, 2, 1, a, b, c, 1, 2, 2, .alpha = 1});
    ck_assert(c[0] == 3 && c[1] == 4 && c[2] == 6 && c[3] == 8);
}

TEST_SUITE(gemm, matches_plain_loops_and_leaves_padding_alone, gives_the_same_bits_on_any_number_of_threads,
           does_not_read_c_unless_it_accumulates)
