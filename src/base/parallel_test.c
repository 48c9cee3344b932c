#include "base/parallel.h"
#include "testing/suite.h"

#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int64_t grain;
    atomic_int_fast64_t items, sum_of_bounds;
    atomic_int faults;
} Tally;

/* Ranges that tile [0, count) have lengths that add up to count, and end^2 - begin^2 to its square. */
static void tally(void *context, int64_t begin, int64_t end)
{
    Tally *seen = context;
    seen->faults += begin >= end || begin % seen->grain != 0;
    seen->items += end - begin;
    seen->sum_of_bounds += (int64_t)((uint64_t)end * (uint64_t)end - (uint64_t)begin * (uint64_t)begin);
}

static bool covers_once(int64_t count, int64_t grain)
{
    Tally seen = {.grain = grain};
    parallel_for(count, grain, tally, &seen);
    return seen.faults == 0 && seen.items == count &&
           seen.sum_of_bounds == (int64_t)((uint64_t)count * (uint64_t)count);
}

START_TEST(ranges_cover_the_count_once)
{
    for (int threads = 1; threads <= 5; threads++) {
        parallel_set_threads(threads);
        for (int64_t count = 0; count < 200; count++) ck_assert(covers_once(count, 1 + count % 7));
        ck_assert(covers_once((int64_t)1 << 51, 1));
        ck_assert(covers_once(((int64_t)1 << 40) + 5, 4096));
    }
}
END_TEST

static void nest(void *context, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++) *(atomic_int *)context += covers_once(100, 3);
}

START_TEST(a_task_may_call_it_too)
{
    atomic_int covered = 0;
    parallel_set_threads(3);
    parallel_for(50, 1, nest, &covered);
    ck_assert_int_eq(covered, 50);
}
END_TEST

START_TEST(it_works_in_a_forked_child)
{
    parallel_set_threads(3);
    ck_assert(covers_once(1000, 1));
    pid_t child = fork();
    if (child == 0) _exit(!covers_once(1000, 1));
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

TEST_SUITE(parallel, ranges_cover_the_count_once, a_task_may_call_it_too, it_works_in_a_forked_child)
