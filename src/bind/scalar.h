/* Elements as Lua values. */
#pragma once

#include "tensor/scalar.h"

#include <lua.h>

/* False unless the value is a number or a boolean. */
static inline bool to_scalar(lua_State *L, int index, Scalar *value)
{
    int type = lua_type(L, index);
    if (type == LUA_TBOOLEAN) {
        *value = (Scalar){KIND_BOOL, .natural = (uint64_t)lua_toboolean(L, index)};
    } else if (lua_isinteger(L, index)) {
        *value = (Scalar){KIND_SIGNED, .integer = lua_tointeger(L, index)};
    } else {
        *value = (Scalar){KIND_FLOAT, .real = lua_tonumber(L, index)};
    }
    return type == LUA_TBOOLEAN || type == LUA_TNUMBER;
}

/* A uint64 past Lua's integers becomes the nearest float, as such a literal does. */
static inline void push_scalar(lua_State *L, Scalar value)
{
    if (value.kind == KIND_BOOL) {
        lua_pushboolean(L, value.natural != 0);
    } else if (value.kind == KIND_FLOAT || (value.kind == KIND_UNSIGNED && value.natural > INT64_MAX)) {
        lua_pushnumber(L, scalar_to_double(value));
    } else {
        lua_pushinteger(L, value.integer);
    }
}
