/* Tensor arrays. */
#include "bind/tensor/parts.h"

#include <inttypes.h>

static int is_array(lua_State *L)
{
    lua_pushboolean(L, array_length(L, 1) >= 0);
    return 1;
}

static int array(lua_State *L)
{
    int64_t count = check_list(L, 1, "the tensors");
    lua_newtable(L);
    for (int64_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, i + 1);
        if (!to_tensor(L, -1))
            raise_message(L, "item %" PRId64 " must be a tensor, got %s", i, describe_value(L, -1));
        lua_rawseti(L, -2, i + 1);
    }
    wrap_array(L);
    return 1;
}

static int64_t check_array(lua_State *L)
{
    int64_t count = array_length(L, 1);
    if (count < 0) raise_message(L, "expected a tensor array, got %s", describe_value(L, 1));
    return count;
}

static int length(lua_State *L)
{
    lua_pushinteger(L, check_array(L));
    return 1;
}

static int get(lua_State *L)
{
    int64_t count = check_array(L), index = check_integer(L, 2, "an index");
    if (index < 0 || index >= count)
        raise_message(L,
                      "index %" PRId64 " is out of range for an array of %" PRId64 " (indices count from 0)",
                      index, count);
    push_array_item(L, 1, index);
    return 1;
}

void open_tensor_array(lua_State *L, int module, int methods)
{
    (void)methods;
    add_functions(L, module, (const luaL_Reg[]){{"array", array}, {"is_array", is_array}, {NULL, NULL}});
    push_array_metatable(L);
    add_functions(L, -1, (const luaL_Reg[]){{"__len", length}, {NULL, NULL}});
    lua_newtable(L);
    add_functions(L, -1, (const luaL_Reg[]){{"get", get}, {NULL, NULL}});
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}
