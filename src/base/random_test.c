#include "base/random.h"
#include "testing/suite.h"

START_TEST(words_are_splitmix64)
{
    Random random = {.key = 0};
    ck_assert_uint_eq(random_next(&random), 0xe220a8397b1dcdaf);
    ck_assert_uint_eq(random_next(&random), 0x6e789e6aa1b965f4);
    ck_assert_uint_eq(random_word(0, 2), random_next(&random));
}

START_TEST(every_byte_of_a_text_counts)
{
    char text[20] = {0};
    uint64_t key = random_from_text(text, sizeof text).key;
    ck_assert_uint_ne(random_from_text(text, sizeof text - 1).key, key);
    for (size_t i = 0; i < sizeof text; i++) {
        text[i] = 1;
        ck_assert_uint_ne(random_from_text(text, sizeof text).key, key);
        text[i] = 0;
    }
}

/* Without redrawing, multiples of 3 would make up half of this range's draws. */
START_TEST(a_huge_range_has_no_bias)
{
    Random random = random_from_integer(1);
    int multiples = 0;
    for (int i = 0; i < 30000; i++)
        multiples += random_up_to(random_next(&random), (3ULL << 62) - 1) % 3 == 0;
    ck_assert_double_eq_tol(multiples, 10000, 400);
    ck_assert_uint_eq(random_up_to(12345, 0), 0);
    ck_assert_uint_eq(random_up_to(12345, UINT64_MAX), 12345);
}

TEST_SUITE(random, words_are_splitmix64, every_byte_of_a_text_counts, a_huge_range_has_no_bias)
