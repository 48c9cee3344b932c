#include "base/parallel.h"

#include "base/clock.h"
#include "base/machine.h"

#include <fenv.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHUNKS_PER_THREAD = 8, JOB_OPEN = 1 << 30 };

/* How long an idle thread spins before it sleeps, and the caller before it yields. */
static const double SPIN_SECONDS = 100e-6;
/* A wait this long, and longer than the work, means that a helper lost its core in mid-chunk. */
static const double STALL_SECONDS = 500e-6;
/* After a stall the pool rests for this multiple of it, which bounds the share of time lost to stalls. */
static const double REST_FACTOR = 4;

typedef struct {
    ParallelTask *task;
    void *context;
    int64_t count, grain, grains;
    int lanes, lane_chunks;
} Job;

/* Each thread works through its own lane of chunks from the front, and others take over from the back. So a
 * chunk tends to meet the same cache from call to call. A bit stands for a chunk that nobody has taken. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_uint waiting;
} Lane;

/* Passing a cache line between cores can cost 100 ns, so the one that helpers spin on is written only once.
 */
static struct {
    _Alignas(CACHE_LINE) atomic_int generation; /* counts jobs; idle helpers wait for it to change */
    _Alignas(CACHE_LINE) atomic_int gate;       /* JOB_OPEN, plus the number of helpers inside the job */
    Job job;
    _Alignas(CACHE_LINE) atomic_int sleepers;
    atomic_flag busy;
    int helpers;
    int avoided_core; /* the one that the helpers keep off */
    double rest_until;
    pthread_t threads[MAX_THREADS];
    Lane lanes[MAX_THREADS];
} pool;

static int thread_limit;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Chunks differ by at most a grain, and so do lanes. */
static int64_t chunk_start(const Job *job, int index)
{
    int64_t chunks = (int64_t)job->lanes * job->lane_chunks;
    int64_t grains = job->grains / chunks * index + divide_up(job->grains % chunks * index, chunks);
    return min_i64(grains * job->grain, job->count);
}

static void run_chunks(int own_lane)
{
    Job job = pool.job;
    for (int i = 0; i < job.lanes; i++) {
        int lane = (own_lane + i) % job.lanes;
        atomic_uint *waiting = &pool.lanes[lane].waiting;
        unsigned seen =
            i == 0 ? (1U << job.lane_chunks) - 1 : atomic_load_explicit(waiting, memory_order_relaxed);
        while (seen) {
            int chunk = i == 0 ? __builtin_ctz(seen) : 31 - __builtin_clz(seen);
            if (!atomic_compare_exchange_weak(waiting, &seen, seen & ~(1U << chunk))) continue;
            seen &= ~(1U << chunk);
            int index = lane * job.lane_chunks + chunk;
            int64_t begin = chunk_start(&job, index), end = chunk_start(&job, index + 1);
            if (begin < end) job.task(job.context, begin, end);
        }
    }
}

static int await_job(int seen)
{
    double sleep_at = clock_seconds() + SPIN_SECONDS;
    for (unsigned spins = 1;; spins++) {
        int generation = atomic_load(&pool.generation);
        if (generation != seen) return generation;
        relax();
        if (spins % 64 != 0 || clock_seconds() < sleep_at) continue;
        atomic_fetch_add(&pool.sleepers, 1);
        syscall(SYS_futex, &pool.generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        atomic_fetch_sub(&pool.sleepers, 1);
    }
}

static bool enter_job(void)
{
    int gate = JOB_OPEN; /* a guess, which saves fetching the line once to read it and again to write it */
    while (gate & JOB_OPEN)
        if (atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1)) return true;
    return false;
}

static void *helper_main(void *argument)
{
    int lane = (int)(intptr_t)argument;
    fesetenv(FE_DFL_ENV);
    for (int seen = 0;;) {
        seen = await_job(seen);
        __builtin_prefetch(&pool.lanes[lane], 1);
        if (!enter_job()) continue;
        if (lane < pool.job.lanes) run_chunks(lane);
        atomic_fetch_sub(&pool.gate, 1);
    }
    return NULL;
}

static void forget_helpers(void)
{
    pool.helpers = 0;
    pool.sleepers = 0;
    pool.rest_until = 0;
}

__attribute__((constructor)) static void restart_after_forks(void)
{
    pthread_atfork(NULL, NULL, forget_helpers);
}

/* A helper that cannot start is no error: the others take its lane. */
static void start_helpers(int wanted)
{
    for (; pool.helpers < wanted; pool.helpers++) {
        pthread_t *thread = &pool.threads[pool.helpers];
        if (pthread_create(thread, NULL, helper_main, (void *)(intptr_t)(pool.helpers + 1)) != 0) return;
        pthread_detach(*thread);
        pool.avoided_core = -1;
    }
}

/* Linux often wakes a thread on its waker's core, and takes milliseconds to move it to an idle one. */
static void keep_helpers_off_this_core(void)
{
    int core = sched_getcpu();
    if (core == pool.avoided_core) return;
    cpu_set_t allowed = *machine_affinity();
    pool.avoided_core = core;
    if (CPU_COUNT(&allowed) > 1) CPU_CLR(core, &allowed);
    for (int i = 0; i < pool.helpers; i++) pthread_setaffinity_np(pool.threads[i], sizeof allowed, &allowed);
}

static void open_job(int64_t count, int64_t grain, ParallelTask *task, void *context)
{
    int64_t grains = divide_up(count, grain);
    int lanes = (int)min_i64(parallel_threads(), grains);
    int lane_chunks = (int)min_i64(divide_up(grains, lanes), CHUNKS_PER_THREAD);
    pool.job = (Job){task, context, count, grain, grains, lanes, lane_chunks};
    for (int i = 0; i < lanes; i++)
        atomic_store_explicit(&pool.lanes[i].waiting, (1U << lane_chunks) - 1, memory_order_relaxed);
    start_helpers(lanes - 1);
    keep_helpers_off_this_core();
    atomic_store_explicit(&pool.gate, JOB_OPEN, memory_order_release);
    atomic_fetch_add(&pool.generation, 1);
    if (pool.sleepers > 0) syscall(SYS_futex, &pool.generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void close_job(double opened)
{
    if (atomic_fetch_and(&pool.gate, ~JOB_OPEN) == JOB_OPEN) return;
    double closed = clock_seconds(), now = closed;
    while (atomic_load(&pool.gate) != 0) {
        now = clock_seconds();
        if (now - closed > SPIN_SECONDS) sched_yield();
    }
    double waited = now - closed;
    if (waited > STALL_SECONDS && waited > closed - opened) pool.rest_until = now + REST_FACTOR * waited;
}

void parallel_for(int64_t count, int64_t grain, ParallelTask *task, void *context)
{
    if (count <= 0) return;
    grain = max_i64(grain, 1);
    if (count <= grain || parallel_threads() == 1 || atomic_flag_test_and_set(&pool.busy)) {
        task(context, 0, count);
        return;
    }
    double now = clock_seconds();
    /* Helpers round to nearest, so they would not follow a caller that has chosen otherwise. */
    if (now < pool.rest_until || fegetround() != FE_TONEAREST) {
        task(context, 0, count);
    } else {
        open_job(count, grain, task, context);
        run_chunks(0);
        close_job(now);
    }
    atomic_flag_clear(&pool.busy);
}

int parallel_helpers(void)
{
    return pool.helpers;
}

int parallel_threads(void)
{
    if (thread_limit == 0) parallel_set_threads(machine_cores());
    return thread_limit;
}

void parallel_set_threads(int count)
{
    thread_limit = (int)max_i64(1, min_i64(count, MAX_THREADS));
}
