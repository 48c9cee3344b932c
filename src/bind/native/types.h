/* The types of C functions, as Lua values. */
#pragma once

#include "native/ctype.h"

#include <lua.h>

const CType *check_signature(lua_State *L, int index);
