/* Users' shared libraries, once they are loaded. */
#pragma once

#include <lua.h>
#include <stdint.h>

typedef void (*Address)(void);

/* NULL unless the library at `index` itself exports or exposes the symbol. */
Address library_symbol(lua_State *L, int index, const char *name);

/* Pushes the library that holds the address, or nil if it was not loaded by name. */
void library_push_owner(lua_State *L, void *address);

/* What the addresses in the library's file are offset by. */
uintptr_t library_base(lua_State *L, int index);

/* Grows whenever a library is made to stand for another, after which its symbols must be looked up again. */
extern int library_redirections;
