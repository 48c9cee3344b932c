#include "bind/op/error.h"

#include <lauxlib.h>
#include <stdlib.h>

static void push_field_text(lua_State *L, const char *name)
{
    lua_getfield(L, 1, name);
    luaL_tolstring(L, -1, NULL);
    lua_remove(L, -2);
}

static int error_tostring(lua_State *L)
{
    lua_settop(L, 1);
    push_field_text(L, "kind");
    lua_pushliteral(L, ": ");
    /* An error made by `fail` has no operator until it leaves the kernel. */
    if (lua_getfield(L, 1, "op") == LUA_TSTRING) {
        lua_pushliteral(L, ": ");
    } else {
        lua_pop(L, 1);
    }
    push_field_text(L, "message");
    lua_concat(L, lua_gettop(L) - 1);
    return 1;
}

static int error_concat(lua_State *L)
{
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

void push_op_error_metatable(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__tostring", error_tostring}, {"__concat", error_concat}, {NULL, NULL}};
    if (luaL_newmetatable(L, "operator error")) luaL_setfuncs(L, methods, 0);
}

void raise_op_error(lua_State *L, const char *op, const Error *error)
{
    luaL_checkstack(L, 4, NULL);
    lua_createtable(L, 0, 3);
    lua_pushstring(L, error_kind_name(error->kind));
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, op);
    lua_setfield(L, -2, "op");
    lua_pushstring(L, error->message);
    lua_setfield(L, -2, "message");
    push_op_error_metatable(L);
    lua_setmetatable(L, -2);
    lua_error(L);
    abort();
}
