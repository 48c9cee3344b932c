/* How `require` finds opsh's modules, C and Lua alike. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

typedef struct CModule {
    const char *name;
    lua_CFunction open;
    struct CModule *next;
} CModule;

void module_add(CModule *module);

/* Makes `open` the loader of "opsh.core.NAME", whose types are declared in lua/types/core/NAME.lua. */
#define CORE_MODULE(name, open)                                    \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        static CModule module = {"opsh.core." #name, open, NULL};  \
        module_add(&module);                                       \
    }

/* Registers the metatable `name`, which holds both the methods and the metamethods. */
void module_define_class(lua_State *L, const char *name, const luaL_Reg *methods);

/* Puts opsh's modules ahead of any file of the same name. */
void module_install_searcher(lua_State *L);

/* The entry point for a stock interpreter: `require "opsh"`. */
__attribute__((visibility("default"))) int luaopen_opsh(lua_State *L);
