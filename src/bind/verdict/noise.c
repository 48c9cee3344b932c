/* opsh.core.noise: Monte Carlo arithmetic. */
#include "bind/module.h"
#include "bind/tensor/parts.h"

#include <math.h>

static int push_setting(lua_State *L, const char *name)
{
    lua_pushstring(L, name);
    return lua_rawget(L, 1);
}

static double read_size(lua_State *L, const char *name, double fallback)
{
    int type = push_setting(L, name);
    if (type == LUA_TNIL) return fallback;
    if (type == LUA_TNUMBER && lua_tonumber(L, -1) >= 0) return lua_tonumber(L, -1);
    raise_message(L, "`%s` must be a number that is not negative, got %s", name, describe_value(L, -1));
}

static int start(lua_State *L)
{
    if (!lua_istable(L, 1)) raise_message(L, "expected a table of settings, got %s", describe_value(L, 1));
    NoiseSettings settings = {.key = push_setting(L, "seed") == LUA_TNIL ? 0 : check_seed(L, -1).key};
    settings.unit = read_size(L, "unit", 0);
    settings.sum_unit = read_size(L, "sum_unit", settings.unit);
    settings.tiny = read_size(L, "tiny", 0);
    settings.underflow = read_size(L, "underflow", settings.tiny);
    settings.largest = read_size(L, "largest", INFINITY);
    noise_start(settings);
    return 0;
}

static int stop(lua_State *L)
{
    lua_pushinteger(L, noise.roundings);
    lua_pushinteger(L, noise.escapes);
    noise_stop();
    return 2;
}

static int open_noise(lua_State *L)
{
    lua_newtable(L);
    set_named_functions(L, (const luaL_Reg[]){{"start", start}, {"stop", stop}, {NULL, NULL}});
    return 1;
}

CORE_MODULE(noise, open_noise)
