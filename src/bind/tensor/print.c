/* tostring for tensors and arrays. The layout is Lua's job, and loads on first use. */
#include "bind/tensor/parts.h"

static int to_string(lua_State *L)
{
    lua_settop(L, 1);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "opsh.printing");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, to_tensor(L, 1) ? "tensor" : "array");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    return 1;
}

void open_tensor_print(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {{"__tostring", to_string}, {NULL, NULL}};
    (void)module;
    (void)methods;
    push_tensor_metatable(L);
    set_named_functions(L, functions);
    push_array_metatable(L);
    set_named_functions(L, functions);
    lua_pop(L, 2);
}
