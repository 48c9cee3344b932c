/* What opsh.native.journal needs of each native call, to give another build the state of the original. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* Tells the listener, if there is one, of the running function, its library and its arguments, which are the
 * whole stack. If this returns true, call journal_end with the results on top. */
bool journal_begin(lua_State *L, int library);
void journal_end(lua_State *L, int result_count);

/* The pointer that the light userdata at `index` stands for: itself, or its counterpart in another build. */
void *handle_read(lua_State *L, int index);

/* Pushes a pointer that C has just given out, which therefore stands for itself. NULL is nil. */
void handle_push(lua_State *L, void *pointer);
