/* opsh.core.strided: the memory of strided buffers. Their methods are in lua/opsh/contract/strided.lua. */
#include "bind/sandbox/strided.h"

#include "bind/module.h"

static const char STRIDED[] = "strided buffer";
enum { STORAGE_VALUE = 1, STATE_VALUE = 2 };

Tensor *to_buffer(lua_State *L, int index)
{
    Tensor *tensor = to_tensor(L, index);
    if (tensor || !luaL_testudata(L, index, STRIDED)) return tensor;
    lua_getiuservalue(L, index, STORAGE_VALUE);
    tensor = to_tensor(L, -1);
    lua_pop(L, 1);
    return tensor;
}

Strides check_strides(lua_State *L, int index, const Shape *shape)
{
    Strides strides = {.shape = *shape};
    if (!lua_istable(L, index)) raise_message(L, "strides must be a list");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t *stride = &strides.stride[axis];
        lua_rawgeti(L, index, axis + 1);
        if (!to_integer(L, -1, stride) || *stride < 0 ||
            *stride > MAX_ELEMENTS / MAX_RANK / max_i64(shape->size[axis], 1))
            raise_message(L, "bad stride for axis %d", axis);
        lua_pop(L, 1);
    }
    return strides;
}

/* Reads the arguments (storage, strides, dense). */
static Strides check_arguments(lua_State *L)
{
    const Tensor *storage = check_tensor(L, 1), *dense = check_tensor(L, 3);
    Strides strides = check_strides(L, 2, &dense->shape);
    if (storage->dtype != dense->dtype || strides_span(&strides) > storage->numel)
        raise_message(L, "the storage does not fit the strides");
    return strides;
}

static int strided_gather(lua_State *L)
{
    Strides strides = check_arguments(L);
    const Tensor *storage = to_tensor(L, 1);
    strides_gather(&strides, storage->data, push_tensor(L, storage->dtype, &strides.shape));
    share_lod(L, -1, 3);
    return 1;
}

static int strided_scatter(lua_State *L)
{
    Strides strides = check_arguments(L);
    Tensor *storage = to_tensor(L, 1);
    const Tensor *dense = to_tensor(L, 3);
    if (storage->read_only) raise_message(L, "a kernel's input is read-only");
    if (tensors_overlap(storage, dense)) raise_message(L, "the source overlaps the storage");
    strides_scatter(&strides, storage->data, dense);
    return 0;
}

static int strided_repeats(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    lua_Integer axis = luaL_checkinteger(L, 2);
    luaL_argcheck(L, axis >= 0 && axis < tensor->shape.rank, 2, "no such axis");
    lua_pushboolean(L, tensor_repeats_along(tensor, (int)axis));
    return 1;
}

static int strided_wrap(lua_State *L)
{
    check_tensor(L, 1);
    lua_settop(L, 2);
    lua_newuserdatauv(L, 0, STATE_VALUE);
    luaL_setmetatable(L, STRIDED);
    lua_insert(L, 1);
    lua_setiuservalue(L, 1, STATE_VALUE);
    lua_setiuservalue(L, 1, STORAGE_VALUE);
    return 1;
}

static int strided_state(lua_State *L)
{
    if (!luaL_testudata(L, 1, STRIDED)) return 0;
    lua_getiuservalue(L, 1, STATE_VALUE);
    return 1;
}

static int open_strided(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"gather", strided_gather}, {"scatter", strided_scatter}, {"repeats", strided_repeats},
        {"wrap", strided_wrap},     {"state", strided_state},     {NULL, NULL},
    };
    luaL_newlib(L, functions);
    luaL_newmetatable(L, STRIDED);
    lua_setfield(L, -2, "metatable");
    return 1;
}

CORE_MODULE(strided, open_strided)
