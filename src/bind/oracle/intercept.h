/* Lets a trace see every call of a tensor function, by whatever name or variable the caller reaches it. */
#pragma once

#include <lua.h>
#include <stdbool.h>

extern bool is_intercepting;

/* Hands the call in progress to the hook, with the name at `name` and the function itself before the
 * arguments. Calls that the hook makes are not intercepted. If it raises an error, neither is any later one.
 */
int intercept_call(lua_State *L, int name);
