/* Constructors of regular tensors. */
#include "bind/tensor/parts.h"
#include "tensor/convert.h"
#include "tensor/element.h"

#include <inttypes.h>

static Tensor *push_shaped(lua_State *L, int dtype_index, DType fallback)
{
    Shape shape = check_shape(L, 1);
    return push_tensor(L, optional_dtype(L, dtype_index, fallback), &shape);
}

static int empty(lua_State *L)
{
    Tensor *tensor = push_shaped(L, 2, DTYPE_FLOAT64);
    /* Loops rely on every bool being 0 or 1. */
    if (tensor->dtype == DTYPE_BOOL) memset(tensor->data, 0, tensor_bytes(tensor));
    return 1;
}

static int push_filled(lua_State *L, Tensor *tensor, int value)
{
    lua_pushinteger(L, value);
    fill_tensor(L, -1, tensor);
    lua_pop(L, 1);
    return 1;
}

static int zeros(lua_State *L)
{
    return push_filled(L, push_shaped(L, 2, DTYPE_FLOAT64), 0);
}

static int ones(lua_State *L)
{
    return push_filled(L, push_shaped(L, 2, DTYPE_FLOAT64), 1);
}

static int full(lua_State *L)
{
    lua_settop(L, 3);
    fill_tensor(L, 2, push_shaped(L, 3, lua_isboolean(L, 2) ? DTYPE_BOOL : DTYPE_FLOAT64));
    return 1;
}

static int eye(lua_State *L)
{
    int64_t n = check_integer(L, 1, "the size");
    Tensor *tensor = push_tensor(L, optional_dtype(L, 2, DTYPE_FLOAT64), &(Shape){2, {n, n}});
    push_filled(L, tensor, 0);
    for (int64_t i = 0; i < n; i++)
        scalar_store((Scalar){KIND_SIGNED, .integer = 1}, tensor->dtype, tensor->data, i * n + i);
    return 1;
}

static int arange(lua_State *L)
{
    int64_t n = check_integer(L, 1, "the size");
    DType dtype = optional_dtype(L, 2, DTYPE_FLOAT64);
    Tensor *tensor = push_tensor(L, dtype, &(Shape){1, {n}});
    if (!tensor_count_up(tensor)) raise_message(L, "%s cannot hold %" PRId64, dtype_name(dtype), n - 1);
    return 1;
}

void open_tensor_create(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {
        {"empty", empty}, {"zeros", zeros},   {"ones", ones}, {"full", full},
        {"eye", eye},     {"arange", arange}, {NULL, NULL},
    };
    (void)methods;
    add_functions(L, module, functions);
}
