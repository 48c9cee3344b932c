#include "base/blocks.h"
#include "testing/suite.h"

#include <string.h>

START_TEST(resizing_keeps_the_contents)
{
    static const size_t sizes[] = {16, 1000, 40000, 5 << 20, 33000, 16};
    char *block = block_resize(NULL, 0, sizes[0]);
    memcpy(block, "fifteen letters", 16);
    for (int i = 1; i < COUNT_OF(sizes); i++) {
        block = block_resize(block, sizes[i - 1], sizes[i]);
        block[sizes[i] - 1] = 0;
        ck_assert_str_eq(block, "fifteen letters");
    }
    block_free(block, 16);
}

START_TEST(live_scratch_is_aligned_and_never_shared)
{
    enum { COUNT = 40, SIZE = 50000 };
    for (int round = 0; round < 2; round++) {
        char *blocks[COUNT];
        for (int i = 0; i < COUNT; i++) blocks[i] = memset(scratch_alloc(SIZE + i), i, SIZE + i);
        for (int i = 0; i < COUNT; i++) {
            ck_assert_uint_eq((uintptr_t)blocks[i] % CACHE_LINE, 0);
            ck_assert(blocks[i][0] == i && blocks[i][SIZE + i - 1] == i);
            scratch_free(blocks[i]);
        }
    }
    ck_assert_ptr_null(scratch_alloc(SIZE_MAX - 8));
}

START_TEST(huge_blocks_of_any_sizes_never_overlap)
{
    enum { COUNT = 6, MEBIBYTE = 1 << 20 };
    char *blocks[COUNT] = {0};
    size_t sizes[COUNT] = {0};
    for (int turn = 0; turn < 60; turn++) {
        int i = turn * 5 % COUNT;
        for (size_t at = 0; at < sizes[i]; at += MEBIBYTE) ck_assert_int_eq(blocks[i][at], i + 1);
        block_free(blocks[i], sizes[i]);
        sizes[i] = (size_t)(3 + turn * 7 % 11) * MEBIBYTE + 1;
        blocks[i] = block_resize(NULL, 0, sizes[i]);
        for (size_t at = 0; at < sizes[i]; at += MEBIBYTE) blocks[i][at] = (char)(i + 1);
    }
    for (int i = 0; i < COUNT; i++) block_free(blocks[i], sizes[i]);
}

TEST_SUITE(blocks, huge_blocks_of_any_sizes_never_overlap, resizing_keeps_the_contents,
           live_scratch_is_aligned_and_never_shared)
