/* opsh.core.intercept: the hook, and stand-ins for tensors. A stand-in has a tensor's methods, but C code
 * that looks for elements finds none and refuses it. So no value can leave a trace unseen. */
#include "bind/oracle/intercept.h"

#include "bind/module.h"
#include "bind/value.h"

/* Their addresses are the hook's key in the registry, and the tag of a stand-in. */
static const char hook_key = 0, stand_in_tag = 0;

bool is_intercepting;

int intercept_call(lua_State *L, int name)
{
    lua_Debug call;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &hook_key);
    lua_pushvalue(L, name);
    lua_getstack(L, 0, &call);
    lua_getinfo(L, "f", &call);
    lua_rotate(L, 1, 3);
    is_intercepting = false;
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    is_intercepting = true;
    return lua_gettop(L);
}

static int start(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &hook_key);
    is_intercepting = true;
    return 0;
}

static int stop(lua_State *L)
{
    lua_pushboolean(L, is_intercepting);
    is_intercepting = false;
    return 1;
}

static int stand_in(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    *(const char **)lua_newuserdatauv(L, sizeof(const char *), 1) = &stand_in_tag;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    push_tensor_metatable(L);
    lua_setmetatable(L, -2);
    return 1;
}

static int behind(lua_State *L)
{
    const char **tag = lua_touserdata(L, 1);
    if (tag && lua_rawlen(L, 1) == sizeof *tag && *tag == &stand_in_tag) {
        lua_getiuservalue(L, 1, 1);
    } else {
        lua_pushnil(L);
    }
    return 1;
}

static int open_intercept(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"start", start}, {"stop", stop}, {"stand_in", stand_in}, {"behind", behind}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(intercept, open_intercept)
