/* opsh.core.tables: every call of a kernel copies several tables, which in Lua took a sixth of its time. */
#include "base/common.h"
#include "bind/module.h"

/* Replaces a table that has its own way to be iterated by a plain one. */
static void follow_pairs(lua_State *L, int table)
{
    if (luaL_getmetafield(L, table, "__pairs") == LUA_TNIL) return;
    lua_pushvalue(L, table);
    lua_call(L, 1, 3);
    lua_newtable(L);
    lua_replace(L, table);
    for (;;) {
        for (int i = 0; i < 3; i++) lua_pushvalue(L, -3);
        lua_call(L, 2, 2);
        if (lua_isnil(L, -2)) break;
        lua_copy(L, -2, -3);
        lua_rawset(L, table);
    }
    lua_pop(L, 5);
}

static int count_pairs(lua_State *L, int table)
{
    int count = 0;
    follow_pairs(L, table);
    luaL_checktype(L, table, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
    return count;
}

static int merge(lua_State *L)
{
    int given = lua_gettop(L), count = 0;
    for (int i = 1; i <= given; i++) count += lua_toboolean(L, i) ? count_pairs(L, i) : 0;
    int listed = lua_toboolean(L, 1) ? (int)min_i64((int64_t)lua_rawlen(L, 1), count) : 0;
    lua_createtable(L, listed, count - listed);
    for (int i = 1; i <= given; i++) {
        if (!lua_toboolean(L, i)) continue;
        for (lua_pushnil(L); lua_next(L, i); lua_rawset(L, given + 1)) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
        }
    }
    return 1;
}

static int open_tables(lua_State *L)
{
    static const luaL_Reg functions[] = {{"merge", merge}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(tables, open_tables)
