/* opsh.core.trace: records of what traced code did, in memory that outlives a forked process. */
#include "native/trace.h"

#include "bind/field.h"
#include "bind/module.h"
#include "bind/native/loader.h"
#include "bind/value.h"

#include <sys/mman.h>

static const char RECORDER[] = "recorder";

static Trace *check_trace(lua_State *L)
{
    Trace *trace = *(Trace **)luaL_checkudata(L, 1, RECORDER);
    luaL_argcheck(L, trace, 1, "it is closed");
    return trace;
}

/* The one in use stays mapped, since a kernel's threads may write to it at any time. */
static int recorder_collect(lua_State *L)
{
    Trace **trace = luaL_checkudata(L, 1, RECORDER);
    if (*trace && *trace != current_trace) munmap(*trace, sizeof **trace);
    *trace = NULL;
    return 0;
}

static int trace_recorder(lua_State *L)
{
    Trace **trace = lua_newuserdatauv(L, sizeof(Trace *), 0);
    *trace = mmap(NULL, sizeof **trace, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (*trace == MAP_FAILED) raise_message(L, "not enough memory to record coverage");
    luaL_setmetatable(L, RECORDER);
    return 1;
}

static int trace_record(lua_State *L)
{
    current_trace = check_trace(L);
    current_trace->library_count = 0;
    trace_clear(current_trace);
    return 0;
}

static int trace_add_library(lua_State *L)
{
    Trace *trace = check_trace(L);
    TracedCode code = {(uint32_t)library_base(L, 2), (uint32_t)luaL_checkinteger(L, 3)};
    if (trace->library_count >= MOST_TRACED) raise_message(L, "more than %d libraries", MOST_TRACED);
    trace->libraries[trace->library_count++] = code;
    return 0;
}

/* Any allocation may run a finalizer that closes the recorder, so both lists look it up for each entry. */
static void push_edges(lua_State *L)
{
    lua_newtable(L);
    for (uint32_t i = 0, count = 0; i < check_trace(L)->edge_count && i < EDGE_SLOTS; i++) {
        const Trace *trace = check_trace(L);
        uint64_t key = trace->edge_keys[trace->edge_order[i] % EDGE_SLOTS];
        uint64_t from = trace_site(trace, (uint32_t)(key >> 32)), to = trace_site(trace, (uint32_t)key);
        if (!to) continue;
        lua_pushinteger(L, (lua_Integer)(from << 32 | to));
        lua_rawseti(L, -2, ++count);
    }
}

static void push_comparisons(lua_State *L)
{
    lua_newtable(L);
    for (uint32_t i = 0, count = 0; i < check_trace(L)->comparison_count && i < COMPARISON_SLOTS; i++) {
        const Trace *trace = check_trace(L);
        uint32_t slot = trace->comparison_order[i] % COMPARISON_SLOTS;
        uint64_t key = trace->comparison_keys[slot], site = trace_site(trace, (uint32_t)key);
        const Comparison entry = trace->comparisons[slot];
        if (!site || !entry.sides) continue;
        lua_createtable(L, 0, 9);
        set_integer_field(L, "site", (int64_t)(key >> 32 << 32 | site));
        set_integer_field(L, "constant", entry.constant);
        set_integer_field(L, "operand", entry.operand);
        set_integer_field(L, "nearest", entry.nearest);
        set_integer_field(L, "bits", entry.bits);
        set_boolean_field(L, "is_constant", entry.is_constant);
        set_boolean_field(L, "below", entry.sides & SIDE_BELOW);
        set_boolean_field(L, "equal", entry.sides & SIDE_EQUAL);
        set_boolean_field(L, "above", entry.sides & SIDE_ABOVE);
        lua_rawseti(L, -2, ++count);
    }
}

static int trace_take(lua_State *L)
{
    check_trace(L);
    push_edges(L);
    push_comparisons(L);
    Trace *trace = check_trace(L);
    lua_pushinteger(L, (lua_Integer)trace->steps);
    trace_clear(trace);
    return 3;
}

static int open_trace(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"recorder", trace_recorder},
        {"record", trace_record},
        {"add_library", trace_add_library},
        {"take", trace_take},
        {NULL, NULL},
    };
    luaL_newmetatable(L, RECORDER);
    lua_pushcfunction(L, recorder_collect);
    lua_setfield(L, -2, "__gc");
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(trace, open_trace)
