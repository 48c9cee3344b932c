/* The types of C functions and variables, as Lua values. */
#pragma once

#include "native/ctype.h"

#include <lua.h>

/* A variable of this prefix points to the function or variable that the rest of its name stands for. In a
 * probe it gives only the type, and in a library with `expose` the address too. */
#define POINTER_PREFIX "opsh_typeof_"

CType *check_declared_type(lua_State *L, int index);

/* Raises an error unless it is the type of a function. */
const CType *check_signature(lua_State *L, int index);
