/* Starts Lua and hands the arguments to opsh.cli. */
#include "bind/allocator.h"
#include "bind/module.h"
#include "sandbox/watch.h"

#include <fcntl.h>
#include <locale.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_UNUSABLE = 2, EXIT_BY_SIGNAL = 128 };

static int run_command_line(lua_State *L)
{
    char **arguments = lua_touserdata(L, 1);
    luaL_openlibs(L);
    module_install_searcher(L);
    /* Results mostly die young, and their blocks are then reused while still in the cache. */
    enum { YOUNG_PERCENT = 8 }; /* of the heap */
    lua_gc(L, LUA_GCGEN, YOUNG_PERCENT, 0);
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

/* The next file to be opened would otherwise take a closed stream's place. Using the stream still fails. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static void end_on_signal(int number)
{
    _exit(EXIT_BY_SIGNAL + number);
}

/* The first process of a container gets no signal that it has no handler for. */
static void obey_signals_as_init(void)
{
    if (getpid() != 1) return;
    signal(SIGTERM, end_on_signal);
    signal(SIGINT, end_on_signal);
    signal(SIGHUP, end_on_signal);
}

int main(int count, char **arguments)
{
    (void)count;
    occupy_closed_streams();
    /* Numbers in reports and the order of names must not follow a setlocale in a spec or a kernel. */
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    obey_signals_as_init();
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
    /* A finalizer that calls exit must not turn a failure into a pass. */
    if (status != 0) watch_alone("closing", status);
    lua_close(L);
    if (status != 0) watch_alone(NULL, status);
    /* Lua's `print` keeps quiet about a failed write. */
    if (status == 0 && ferror(stdout)) {
        fputs("opsh: cannot write to the standard output\n", stderr);
        return EXIT_UNUSABLE;
    }
    return status;
}
