/* opsh.core.interrupt: turns Ctrl-C into a Lua error. */
#include "bind/module.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { COROUTINE_CHECK_INTERVAL = 10000 };

static lua_State *volatile running;
static volatile sig_atomic_t is_pressed;
static bool is_raised;

/* The error is raised once wherever Lua is, and from then on only in the user's code. So opsh's own clean-up
 * runs to its end, and a `pcall` in the user's loop cannot swallow the key. */
static void raise_if_pressed(lua_State *L, lua_Debug *frame)
{
    if (!is_pressed) return;
    lua_getinfo(L, "S", frame);
    if (is_raised && strncmp(frame->source, "=[", 2) == 0) return;
    is_raised = true;
    lua_pushliteral(L, "interrupted");
    lua_error(L);
}

static void on_interrupt(int number)
{
    static const char advice[] = "\nwaiting for a C function to return; Ctrl-\\ quits\n";
    (void)number;
    if (!running) return;
    if (is_pressed && write(STDERR_FILENO, advice, sizeof advice - 1) < 0) return;
    is_pressed = true;
    /* Lua promises that this one call is safe in a handler. */
    lua_sethook(running, raise_if_pressed, LUA_MASKCOUNT, 1); // NOLINT(bugprone-signal-handler)
}

static int interrupt_call(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    /* Without SA_RESTART, so that a wait for input ends too. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    running = L;
    int status = lua_pcall(L, lua_gettop(L) - 1, 0, 0);
    running = NULL;
    bool was_pressed = is_pressed;
    is_pressed = is_raised = false;
    if (was_pressed) lua_sethook(L, NULL, 0, 0);
    if (status != LUA_OK && !was_pressed) lua_error(L);
    lua_pushboolean(L, was_pressed);
    return 1;
}

static int interrupt_is_pressed(lua_State *L)
{
    lua_pushboolean(L, is_pressed);
    return 1;
}

static int interrupt_follow(lua_State *L)
{
    lua_sethook(L, raise_if_pressed, LUA_MASKCOUNT, COROUTINE_CHECK_INTERVAL);
    return 0;
}

static int open_interrupt(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"call", interrupt_call},
        {"is_pressed", interrupt_is_pressed},
        {"follow", interrupt_follow},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(interrupt, open_interrupt)
