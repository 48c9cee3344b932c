#include "ops/inverse/lapack.h"
#include "testing/suite.h"

#include <dirent.h>
#include <stdlib.h>

static int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* The order is large enough for OpenBLAS to want threads. */
START_TEST(starts_no_threads)
{
    const int64_t n = 300;
    double *matrix = calloc(n * n, sizeof *matrix);
    void *work = malloc(lapack_work_bytes(n));
    for (int64_t i = 0; i < n; i++) matrix[i * n + (i + 1) % n] = 4;
    int threads = entries_in("/proc/self/task");
    Error error;
    ck_assert(lapack_prepare(&error));
    ck_assert(lapack_invert(matrix, n, work));
    ck_assert_double_eq(matrix[n], 0.25);
    ck_assert_int_eq(entries_in("/proc/self/task"), threads);
    free(matrix);
    free(work);
}

TEST_SUITE(lapack, starts_no_threads)
