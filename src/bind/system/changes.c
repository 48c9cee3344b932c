/* opsh.core.changes: what it takes to notice that a file was saved. */
#include "bind/module.h"

#include <poll.h>
#include <stdbool.h>
#include <sys/stat.h>

/* The time of the last change, unlike that of the last modification, also moves when a file is renamed into
 * place or restored with an old date. */
static int changes_time(lua_State *L)
{
    struct stat file;
    bool is_there = stat(luaL_checkstring(L, 1), &file) == 0;
    lua_pushinteger(L, is_there ? (lua_Integer)file.st_ctim.tv_sec * 1000000000 + file.st_ctim.tv_nsec : 0);
    return 1;
}

static int changes_sleep(lua_State *L)
{
    poll(NULL, 0, (int)luaL_checkinteger(L, 1));
    return 0;
}

static int open_changes(lua_State *L)
{
    static const luaL_Reg functions[] = {{"time", changes_time}, {"sleep", changes_sleep}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(changes, open_changes)
