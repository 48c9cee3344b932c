/* Three costs are weighed: a step of the collector, a full collection, and fresh pages. Steps are as frequent
 * as their time allows. A tensor that outlives two of them is old, and needs a full collection. That is made
 * when the heap has doubled, or when it is cheaper than the pages that it may save. */
#include "bind/collect.h"

#include "base/blocks.h"
#include "base/clock.h"

#include <limits.h>
#include <math.h>

/* Slow steps, as when a script keeps changing a huge table, must be paid for by allocating this much. */
static const double BYTES_PER_STEP_SECOND = 2e11, MOST_UNPAID_BYTES = 64 << 20;
static const double FRESH_BYTES_PER_SECOND = 4e9;
static const double DEFERRED_BYTES = 12 << 20, LEAST_GROWTH = 8 << 20;

static struct {
    double allocated, unpaid; /* bytes since the last step, and the least that the next one needs */
    double step_seconds, full_seconds;
    double after_step, after_full; /* the heap's bytes */
} pace;

static double heap_bytes(lua_State *L)
{
    return 1024.0 * lua_gc(L, LUA_GCCOUNT);
}

static double timed_collection(lua_State *L, int what)
{
    double start = clock_seconds();
    lua_gc(L, what, 0);
    return clock_seconds() - start;
}

static void collect_young(lua_State *L)
{
    double seconds = timed_collection(L, LUA_GCSTEP), heap = heap_bytes(L);
    pace.unpaid = fmin(fmin(seconds, pace.step_seconds) * BYTES_PER_STEP_SECOND, MOST_UNPAID_BYTES);
    pace.step_seconds = seconds;
    pace.allocated = 0;
    pace.after_step = heap;
    pace.after_full = fmin(pace.after_full, heap);
}

static void collect_all(lua_State *L)
{
    pace.full_seconds = timed_collection(L, LUA_GCCOLLECT);
    pace.after_step = pace.after_full = heap_bytes(L);
    pace.allocated = 0;
}

void collect_before_allocating(lua_State *L, size_t bytes)
{
    if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
    if (pace.allocated + (double)bytes >= pace.unpaid) collect_young(L);
    bool has_doubled = pace.after_step - pace.after_full > fmax(pace.after_full, LEAST_GROWTH);
    bool may_save_pages =
        (double)bytes > pace.full_seconds * FRESH_BYTES_PER_SECOND && block_needs_pages(bytes);
    if (has_doubled || may_save_pages) collect_all(L);
    pace.allocated += (double)bytes;
    /* Lua 5.4's source adds a step to its debt, so a negative one is credit; the manual does not say. Without
     * it the allocation would start a step of Lua's own and age the result, which costs only time. */
    lua_gc(L, LUA_GCSTEP, -(int)min_i64((int64_t)(bytes >> 10), INT_MAX));
}

void collect_and_defer(lua_State *L)
{
    if (pace.allocated > 0 && lua_gc(L, LUA_GCISRUNNING) == 1) collect_young(L);
    pace.unpaid = fmax(pace.unpaid, DEFERRED_BYTES);
}
