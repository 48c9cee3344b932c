#include "bind/mapping.h"

#include <string.h>

/* The user value: a table whose weak keys are the views. Lua clears such a key only once no finalizer can
 * reach it. */
enum { VIEWS = 1 };

void *push_mapping(lua_State *L, size_t size, const char *metatable)
{
    void *mapping = memset(lua_newuserdatauv(L, size, VIEWS), 0, size);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_setiuservalue(L, -2, VIEWS);
    luaL_setmetatable(L, metatable);
    return mapping;
}

Tensor *push_mapped_tensor(lua_State *L, void *data, DType dtype, const Shape *shape)
{
    Tensor *view = push_view(L, -1, data, dtype, shape);
    lua_getiuservalue(L, -2, VIEWS);
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    return view;
}

Tensor *push_mapped_view(lua_State *L, void *data, int like)
{
    const Tensor *original = to_tensor(L, like);
    Tensor *view = push_mapped_tensor(L, data, original->dtype, &original->shape);
    share_lod(L, -1, like);
    return view;
}

bool mapping_outlives_finalizer(lua_State *L)
{
    lua_getiuservalue(L, 1, VIEWS);
    lua_pushnil(L);
    if (!lua_next(L, -2)) return false;
    lua_getmetatable(L, 1);
    lua_setmetatable(L, 1);
    return true;
}
