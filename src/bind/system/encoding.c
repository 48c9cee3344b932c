/* opsh.core.encoding: the work per element that file formats need. */
#include "tensor/encoding.h"

#include "bind/module.h"
#include "bind/system/file.h"

#include <string.h>

static int encoding_byte_count(lua_State *L)
{
    DType dtype = check_dtype(L, 2);
    Shape shape;
    Error error;
    if (!to_shape(L, 1, false, &shape, &error)) raise_cause(L, error.message);
    lua_pushinteger(L, shape_numel(&shape) * dtype_size(dtype));
    return 1;
}

static int encoding_swap_bytes(lua_State *L)
{
    tensor_swap_bytes(check_destination(L, 1));
    return 0;
}

static int encoding_normalize_bools(lua_State *L)
{
    lua_pushboolean(L, tensor_normalize_bools(check_destination(L, 1)));
    return 1;
}

static int encoding_from_varints(lua_State *L)
{
    size_t size;
    const uint8_t *bytes = (const uint8_t *)luaL_checklstring(L, 1, &size);
    DType field = check_dtype(L, 2), dtype = check_dtype(L, 3);
    Tensor *tensor = push_tensor(L, dtype, &(Shape){1, {varint_count(bytes, size)}});
    Error error;
    if (!tensor_from_varints(tensor, bytes, size, field, &error)) raise_cause(L, error.message);
    return 1;
}

static int encoding_pass_strings(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    uint64_t count = (uint64_t)luaL_checkinteger(L, 2), passed = 0, end = 0, length;
    for (; passed < count && end < size && size - end >= sizeof length; passed++) {
        memcpy(&length, bytes + end, sizeof length);
        if (__builtin_add_overflow(end + sizeof length, length, &end)) end = UINT64_MAX;
    }
    lua_pushinteger(L, (lua_Integer)end);
    lua_pushinteger(L, (lua_Integer)passed);
    return 2;
}

static int open_encoding(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"byte_count", encoding_byte_count},           {"swap_bytes", encoding_swap_bytes},
        {"normalize_bools", encoding_normalize_bools}, {"from_varints", encoding_from_varints},
        {"pass_strings", encoding_pass_strings},       {NULL, NULL},
    };
    luaL_newlib(L, functions);
    lua_pushinteger(L, MAX_RANK);
    lua_setfield(L, -2, "MAX_RANK");
    return 1;
}

CORE_MODULE(encoding, open_encoding)
