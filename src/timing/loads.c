#include "timing/loads.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "timing/pages.h"

#include <stdatomic.h>
#include <string.h>

enum { CHAIN_STEPS = 20000, CHAINS = 8, PIECES_PER_THREAD = 8, HANDOFFS = 400 };
enum { CACHED_BYTES = 128 << 10, CACHE_PASSES = 16, MEMORY_BYTES = 128 << 20, STREAMED_BYTES = 2 << 20 };

const char *const load_names[] = {"clock", "compute", "cache", "memory", "threads", "handoff", NULL};

/* How long a thread waits for its partner, and the time of a handoff load that found none. */
static const double TIMEOUT_SECONDS = 300e-6;

static char *memory;

/* The optimizer must treat the value as unknown, so that every build does the same work. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))
/* Nor may a loop's speed depend on where the linker puts it. */
#define STEADY static __attribute__((noinline, aligned(CACHE_LINE)))

STEADY void run_chain(int64_t steps)
{
    uint64_t value = 3;
    for (int64_t i = 0; i < steps; i++) {
        value *= value;
        KEEP(value);
    }
}

STEADY void run_chains(void)
{
    uint64_t values[CHAINS] = {0};
    for (uint64_t i = 0; i < CHAIN_STEPS; i++) {
#pragma GCC unroll 32
        for (int k = 0; k < 4 * CHAINS; k++) {
            values[k % CHAINS] += i;
            KEEP(values[k % CHAINS]);
        }
    }
}

static void run_pieces(void *context, int64_t begin, int64_t end)
{
    (void)context;
    run_chain((end - begin) * CHAIN_STEPS / 2);
}

/* One thread counts the even numbers, and another the odd ones. */
static void count_in_turns(void *context, int64_t begin, int64_t end)
{
    atomic_long *count = context;
    double deadline = clock_seconds() + TIMEOUT_SECONDS;
    for (int64_t next = begin; next < HANDOFFS && end - begin == 1; next += 2) {
        for (unsigned spins = 1; atomic_load_explicit(count, memory_order_relaxed) != next; spins++)
            if (spins % 4096 == 0 && clock_seconds() > deadline) return;
        atomic_store_explicit(count, next + 1, memory_order_relaxed);
    }
}

static double handoff_seconds(void)
{
    _Alignas(CACHE_LINE) atomic_long line[CACHE_LINE / sizeof(long)] = {0};
    double start = clock_seconds();
    parallel_for(2, 1, count_in_turns, line);
    return line[0] == HANDOFFS ? clock_seconds() - start : TIMEOUT_SECONDS;
}

static void scan(const char *bytes, size_t count)
{
    KEEP(bytes);
    const void *found = memchr(bytes, 0, count);
    KEEP(found);
}

static void run_load(Load load)
{
    static size_t streamed;
    if (load == LOAD_CLOCK) {
        run_chain(CHAIN_STEPS);
    } else if (load == LOAD_COMPUTE) {
        run_chains();
    } else if (load == LOAD_CACHE) {
        for (int i = 0; i < CACHE_PASSES; i++) scan(memory, CACHED_BYTES);
    } else if (load == LOAD_MEMORY) {
        streamed = (streamed + STREAMED_BYTES) % MEMORY_BYTES;
        scan(memory + streamed, STREAMED_BYTES);
    } else {
        parallel_for((int64_t)PIECES_PER_THREAD * parallel_threads(), 1, run_pieces, NULL);
    }
}

bool loads_prepare(void)
{
    static Pages pages;
    if (memory) return true;
    memory = pages_map(&pages, MEMORY_BYTES);
    /* Pages that were never written would all be one page of zeros. */
    if (memory) memset(memory, 1, MEMORY_BYTES);
    return memory != NULL;
}

double load_seconds(Load load)
{
    if (load == LOAD_HANDOFF) return handoff_seconds();
    /* Fills the cache, or wakes the threads. */
    if (load == LOAD_CACHE || load == LOAD_THREADS) run_load(load);
    double start = clock_seconds();
    run_load(load);
    return clock_seconds() - start;
}
