/* opsh.core.system: the clock, the instruction set, the threads and memory. */
#include "base/blocks.h"
#include "base/clock.h"
#include "base/isa.h"
#include "base/machine.h"
#include "base/parallel.h"
#include "bind/collect.h"
#include "bind/module.h"

#include <unistd.h>

static int system_clock(lua_State *L)
{
    lua_pushnumber(L, clock_seconds());
    return 1;
}

static int system_isa(lua_State *L)
{
    if (!lua_isnoneornil(L, 1)) {
        const char *names[ISA_COUNT + 1] = {NULL};
        for (int isa = 0; isa < ISA_COUNT; isa++) names[isa] = isa_name((Isa)isa);
        isa_cap((Isa)luaL_checkoption(L, 1, NULL, names));
    }
    lua_pushstring(L, isa_name(isa_in_use));
    return 1;
}

static int system_threads(lua_State *L)
{
    if (!lua_isnoneornil(L, 1)) parallel_set_threads((int)min_i64(luaL_checkinteger(L, 1), MAX_THREADS));
    lua_pushinteger(L, parallel_threads());
    return 1;
}

static int system_defer_collection(lua_State *L)
{
    collect_and_defer(L);
    return 0;
}

static int system_cores(lua_State *L)
{
    lua_pushinteger(L, machine_cores());
    return 1;
}

static int system_memory(lua_State *L)
{
    lua_pushinteger(L, machine_memory());
    return 1;
}

static int system_shortages(lua_State *L)
{
    atomic_fetch_add(&memory_shortages, (int)luaL_optinteger(L, 1, 0));
    lua_pushinteger(L, atomic_load(&memory_shortages));
    return 1;
}

static int system_is_terminal(lua_State *L)
{
    lua_pushboolean(L, isatty((int)luaL_checkinteger(L, 1)));
    return 1;
}

static int open_system(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"clock", system_clock},
        {"isa", system_isa},
        {"threads", system_threads},
        {"cores", system_cores},
        {"defer_collection", system_defer_collection},
        {"memory", system_memory},
        {"shortages", system_shortages},
        {"is_terminal", system_is_terminal},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(system, open_system)
