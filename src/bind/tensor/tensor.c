/* opsh.core.tensor: gathers the parts, and describes the dtypes. */
#include "bind/tensor/parts.h"

#include "bind/module.h"
#include "tensor/element.h"

static int is_tensor(lua_State *L)
{
    lua_pushboolean(L, to_tensor(L, 1) != NULL);
    return 1;
}

static void set_number(lua_State *L, const char *name, Scalar value)
{
    push_scalar(L, value);
    lua_setfield(L, -2, name);
}

static int describe_dtype(lua_State *L)
{
    static const char *const kinds[] = {"bool", "unsigned", "signed", "float"};
    DType dtype = check_dtype(L, 1);
    const DTypeInfo *info = &dtype_info[dtype];
    lua_createtable(L, 0, 5);
    lua_pushstring(L, kinds[info->kind]);
    lua_setfield(L, -2, "kind");
    set_number(L, "size", (Scalar){KIND_SIGNED, .integer = info->size});
    if (dtype_is_float(dtype)) {
        set_number(L, "unit", (Scalar){KIND_FLOAT, .real = info->unit});
        set_number(L, "tiny", (Scalar){KIND_FLOAT, .real = info->tiny});
        set_number(L, "largest", (Scalar){KIND_FLOAT, .real = info->largest});
        set_number(L, "has_infinity", (Scalar){KIND_BOOL, .natural = dtype_has_infinity(dtype)});
    } else {
        set_number(L, "min", (Scalar){KIND_SIGNED, .integer = integer_lowest(dtype)});
        set_number(L, "max", (Scalar){KIND_UNSIGNED, .natural = integer_highest(dtype)});
    }
    return 1;
}

static void push_dtype_names(lua_State *L)
{
    lua_createtable(L, DTYPE_COUNT, 0);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        lua_pushstring(L, dtype_name((DType)dtype));
        lua_rawseti(L, -2, dtype + 1);
    }
}

void add_functions(lua_State *L, int table, const luaL_Reg *functions)
{
    lua_pushvalue(L, table);
    set_named_functions(L, functions);
    lua_pop(L, 1);
}

static int open_tensor(lua_State *L)
{
    static TensorPart *const parts[] = {
        open_tensor_access,      open_tensor_array,  open_tensor_bytes,  open_tensor_create,
        open_tensor_elementwise, open_tensor_lod,    open_tensor_matmul, open_tensor_move,
        open_tensor_print,       open_tensor_random, open_tensor_reduce, open_tensor_table,
        open_tensor_index,       open_tensor_window,
    };
    static const luaL_Reg functions[] = {
        {"is_tensor", is_tensor}, {"dtype_info", describe_dtype}, {NULL, NULL}};
    lua_createtable(L, 0, 32);
    int module = lua_gettop(L), methods = module + 1;
    set_named_functions(L, functions);
    push_dtype_names(L);
    lua_setfield(L, module, "dtypes");
    lua_createtable(L, 0, 128);
    for (int i = 0; i < COUNT_OF(parts); i++) parts[i](L, module, methods);
    push_tensor_metatable(L);
    lua_pushvalue(L, methods);
    lua_setfield(L, -2, "__index");
    lua_settop(L, module);
    return 1;
}

CORE_MODULE(tensor, open_tensor)
