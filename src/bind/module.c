#include "bind/module.h"

#include "bind/embedded.h"

#include <string.h>

static CModule *c_modules;

void module_add(CModule *module)
{
    module->next = c_modules;
    c_modules = module;
}

void module_define_class(lua_State *L, const char *name, const luaL_Reg *methods)
{
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

/* Pushes the module's loader, if there is one. */
static int push_loader(lua_State *L, const char *name)
{
    for (const CModule *module = c_modules; module; module = module->next) {
        if (strcmp(module->name, name) != 0) continue;
        lua_pushcfunction(L, module->open);
        return 1;
    }
    for (const EmbeddedModule *module = embedded_modules; module->name; module++) {
        if (strcmp(module->name, name) != 0) continue;
        if (luaL_loadbufferx(L, module->bytecode, module->size, name, "b") != LUA_OK) lua_error(L);
        return 1;
    }
    return 0;
}

static int search(lua_State *L)
{
    return push_loader(L, luaL_checkstring(L, 1));
}

void module_install_searcher(lua_State *L)
{
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    /* The first searcher, package.preload, stays first. */
    for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
        lua_rawgeti(L, -1, i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search);
    lua_rawseti(L, -2, 2);
    lua_pop(L, 2);
}

int luaopen_opsh(lua_State *L)
{
    module_install_searcher(L);
    push_loader(L, "opsh");
    lua_call(L, 0, 1);
    return 1;
}
