/* Operator descriptors, between C and Lua. A handle is a userdata that stands for one Operator. */
#pragma once

#include "op/operator.h"

#include <lua.h>

const Operator *check_operator(lua_State *L, int index);

/* Pushes the descriptor as a table, with its handle. */
void push_descriptor(lua_State *L, const Operator *op);

/* Pushes a handle for the descriptor table at `index`, that of a user's operator. */
void push_user_handle(lua_State *L, int index);
