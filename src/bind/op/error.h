/* An operator's error as Lua sees it: a table with `kind`, `op` and `message`. */
#pragma once

#include "base/error.h"

#include <lua.h>

void push_op_error_metatable(lua_State *L);

_Noreturn void raise_op_error(lua_State *L, const char *op, const Error *error);
