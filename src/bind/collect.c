#include "bind/collect.h"

#include "base/clock.h"
#include "base/common.h"

#include <limits.h>
#include <math.h>

/* Slow steps, as when a script keeps changing a huge table, must be paid for by allocating this much. */
static const double BYTES_PER_STEP_SECOND = 2e11, MOST_UNPAID_BYTES = 64 << 20;
enum { LEAST_GROWTH_KIB = 4096 };

static double unpaid_bytes, last_step_seconds;
static int live_kib;

/* The steps asked for here are minor ones, and put off Lua's own; so old garbage is this file's job too. */
static void collect_old_garbage(lua_State *L)
{
    int kib = lua_gc(L, LUA_GCCOUNT);
    if (kib < live_kib) live_kib = kib;
    if (kib - live_kib <= max_i64(live_kib, LEAST_GROWTH_KIB)) return;
    lua_gc(L, LUA_GCCOLLECT);
    live_kib = lua_gc(L, LUA_GCCOUNT);
}

void collect_before_allocating(lua_State *L, size_t bytes)
{
    unpaid_bytes -= (double)bytes;
    if (unpaid_bytes > 0 || lua_gc(L, LUA_GCISRUNNING) != 1) return;
    double start = clock_seconds();
    lua_gc(L, LUA_GCSTEP, 0);
    double seconds = clock_seconds() - start;
    unpaid_bytes = fmin(fmin(seconds, last_step_seconds) * BYTES_PER_STEP_SECOND, MOST_UNPAID_BYTES);
    last_step_seconds = seconds;
    collect_old_garbage(L);
    /* Lua 5.4's source adds a step to its debt, so a negative one is credit; the manual does not say. Without
     * it the allocation would start a second step and age the result, which costs only time. */
    lua_gc(L, LUA_GCSTEP, -(int)min_i64((int64_t)(bytes >> 10), INT_MAX));
}
