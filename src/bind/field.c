#include "bind/field.h"

double number_field(lua_State *L, int table, const char *name, double fallback)
{
    lua_getfield(L, table, name);
    double value = luaL_optnumber(L, -1, fallback);
    lua_pop(L, 1);
    return value;
}

double *check_reals(lua_State *L, int index, int64_t count)
{
    const Tensor *tensor = check_tensor(L, index);
    if (tensor->dtype != DTYPE_FLOAT64 || tensor->numel != count)
        raise_message(L, "expected %lld float64 elements, got %s %s", (long long)count,
                      dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
    return tensor->data;
}

double *reals_field(lua_State *L, int table, const char *name, int64_t count)
{
    lua_getfield(L, table, name);
    return check_reals(L, -1, count);
}

double *optional_reals_field(lua_State *L, int table, const char *name, int64_t count)
{
    return lua_getfield(L, table, name) == LUA_TNIL ? NULL : check_reals(L, -1, count);
}

void set_integer_field(lua_State *L, const char *name, lua_Integer value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

void set_number_field(lua_State *L, const char *name, double value)
{
    lua_pushnumber(L, value);
    lua_setfield(L, -2, name);
}

void set_boolean_field(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}
