/* Starts Lua and hands the arguments to opsh.cli. */
#include "bind/allocator.h"
#include "bind/module.h"

#include <lualib.h>
#include <signal.h>
#include <stdio.h>

enum { EXIT_UNUSABLE = 2 };

static int run_command_line(lua_State *L)
{
    char **arguments = lua_touserdata(L, 1);
    luaL_openlibs(L);
    module_install_searcher(L);
    /* Results mostly die young, and their blocks are then reused while still in the cache. */
    lua_gc(L, LUA_GCGEN, 0, 0);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "opsh.cli");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "main");
    lua_newtable(L);
    for (int i = 0; arguments[i]; i++) {
        lua_pushstring(L, arguments[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

int main(int count, char **arguments)
{
    (void)count;
    /* A write past the limit on file size then fails as one to a full disk does, and is cleaned up. */
    signal(SIGXFSZ, SIG_IGN);
    lua_State *L = lua_newstate(allocate_for_lua, NULL);
    if (!L) {
        fputs("opsh: not enough memory\n", stderr);
        return EXIT_UNUSABLE;
    }
    lua_pushcfunction(L, run_command_line);
    lua_pushlightuserdata(L, arguments);
    int status = EXIT_UNUSABLE;
    if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
        fprintf(stderr, "opsh: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "unexpected error");
    } else if (lua_isinteger(L, -1)) {
        status = (int)lua_tointeger(L, -1);
    }
    lua_close(L);
    return status;
}
