/* opsh.core.journal */
#include "bind/native/journal.h"

#include "bind/module.h"

/* Their addresses are the registry keys of two listeners, and of a table from pointer to pointer. */
static const char before_key = 0, after_key = 0, counterparts_key = 0;
static bool is_listening, has_counterparts;

bool journal_begin(lua_State *L, int library)
{
    if (!is_listening) return false;
    int count = lua_gettop(L);
    lua_Debug running;
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &before_key);
    lua_pushvalue(L, library);
    lua_getstack(L, 0, &running);
    lua_getinfo(L, "f", &running);
    for (int i = 1; i <= count; i++) lua_pushvalue(L, i);
    lua_call(L, count + 2, 0);
    return true;
}

void journal_end(lua_State *L, int result_count)
{
    luaL_checkstack(L, result_count + 1, NULL);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &after_key);
    for (int i = 0; i < result_count; i++) lua_pushvalue(L, -result_count - 1);
    lua_call(L, result_count, 0);
}

void *handle_read(lua_State *L, int index)
{
    void *pointer = lua_touserdata(L, index);
    if (!has_counterparts) return pointer;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &counterparts_key);
    if (lua_rawgetp(L, -1, pointer) == LUA_TLIGHTUSERDATA) pointer = lua_touserdata(L, -1);
    lua_pop(L, 2);
    return pointer;
}

void handle_push(lua_State *L, void *pointer)
{
    if (has_counterparts) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &counterparts_key);
        lua_pushnil(L);
        lua_rawsetp(L, -2, pointer);
        lua_pop(L, 1);
    }
    if (pointer) {
        lua_pushlightuserdata(L, pointer);
    } else {
        lua_pushnil(L);
    }
}

static int journal_listen(lua_State *L)
{
    lua_settop(L, 2);
    bool is_given = lua_isfunction(L, 1) && lua_isfunction(L, 2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &after_key);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &before_key);
    is_listening = is_given;
    return 0;
}

static int journal_substitute(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &counterparts_key);
    has_counterparts = true;
    return 0;
}

static int open_journal(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"listen", journal_listen}, {"substitute", journal_substitute}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(journal, open_journal)
