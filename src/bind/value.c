#include "bind/value.h"

#include "base/bulk.h"
#include "bind/collect.h"
#include "bind/oracle/intercept.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A tensor's user values: what keeps its LoD alive, and a view's data. */
enum { LOD_VALUE = 1, OWNER_VALUE = 2 };
/* From this size on, data starts on a cache line. */
enum { ALIGNED_FROM_BYTES = 256 };

/* Their addresses are the registry keys of the metatables. */
static const char tensor_key = 0, array_key = 0;

/* The tag lets a type test skip the registry, and holds even if a script swaps metatables. */
typedef struct {
    const char *tag;
    Tensor tensor;
} TensorBox;

typedef struct {
    const char *tag;
    int64_t length;
} ArrayBox;

/* Its address, as a function's first upvalue, says that the second is the function's name. */
static char named_mark;

static bool is_named_function(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1)) == &named_mark;
}

static void push_metatable(lua_State *L, const char *key, const char *name)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_createtable(L, 0, 16);
    lua_pushstring(L, name);
    lua_setfield(L, -2, "__name");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void push_tensor_metatable(lua_State *L)
{
    push_metatable(L, &tensor_key, "tensor");
}

void push_array_metatable(lua_State *L)
{
    push_metatable(L, &array_key, "tensor array");
}

static void *to_box(lua_State *L, int index, const char *tag, size_t size)
{
    const char **box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) >= size && *box == tag ? box : NULL;
}

Tensor *to_tensor(lua_State *L, int index)
{
    TensorBox *box = to_box(L, index, &tensor_key, sizeof *box);
    return box ? &box->tensor : NULL;
}

Tensor *check_tensor(lua_State *L, int index)
{
    Tensor *tensor = to_tensor(L, index);
    if (tensor) return tensor;
    if (is_named_function(L)) raise_message(L, "expected a tensor, got %s", describe_value(L, index));
    luaL_typeerror(L, index, "tensor");
    abort();
}

static TensorBox *push_box(lua_State *L, size_t data_bytes, int user_values, DType dtype, const Shape *shape)
{
    TensorBox *box = lua_newuserdatauv(L, sizeof *box + data_bytes, user_values);
    /* Field by field: building the struct and copying it took a sixth of a small operation's time. */
    box->tag = &tensor_key;
    box->tensor.dtype = dtype;
    box->tensor.read_only = false;
    box->tensor.shape = *shape;
    box->tensor.numel = shape_numel(shape);
    box->tensor.lod = NULL;
    box->tensor.data = box + 1;
    push_tensor_metatable(L);
    lua_setmetatable(L, -2);
    return box;
}

Tensor *push_tensor(lua_State *L, DType dtype, const Shape *shape)
{
    Error error;
    if (!shape_check(shape, false, &error)) raise_message(L, "%s", error.message);
    size_t bytes = (size_t)shape_numel(shape) * (size_t)dtype_size(dtype);
    if (bytes >= COLLECT_FROM_BYTES) collect_before_allocating(L, bytes);
    size_t padding = bytes >= ALIGNED_FROM_BYTES ? CACHE_LINE : 0;
    Tensor *tensor = &push_box(L, bytes + padding, LOD_VALUE, dtype, shape)->tensor;
    if (padding) tensor->data = (char *)tensor->data + -(uintptr_t)tensor->data % CACHE_LINE;
    return tensor;
}

Tensor *push_view(lua_State *L, int owner, void *data, DType dtype, const Shape *shape)
{
    owner = lua_absindex(L, owner);
    const Tensor *viewed = to_tensor(L, owner);
    Tensor *view = &push_box(L, 0, OWNER_VALUE, dtype, shape)->tensor;
    view->data = data;
    view->read_only = viewed && viewed->read_only;
    lua_pushvalue(L, owner);
    lua_setiuservalue(L, -2, OWNER_VALUE);
    return view;
}

Tensor *push_base(lua_State *L, int index)
{
    lua_pushvalue(L, index);
    while (lua_getiuservalue(L, -1, OWNER_VALUE) == LUA_TUSERDATA && to_tensor(L, -1)) lua_remove(L, -2);
    lua_pop(L, 1);
    return to_tensor(L, -1);
}

Tensor *push_copy(lua_State *L, int index)
{
    index = lua_absindex(L, index);
    const Tensor *source = check_tensor(L, index);
    Tensor *copy = push_tensor(L, source->dtype, &source->shape);
    bulk_copy(copy->data, source->data, tensor_bytes(source));
    share_lod(L, -1, index);
    return copy;
}

void share_lod(lua_State *L, int to, int from)
{
    const Lod *lod = to_tensor(L, from)->lod;
    if (!lod) return;
    to = lua_absindex(L, to);
    lua_getiuservalue(L, from, LOD_VALUE);
    lua_setiuservalue(L, to, LOD_VALUE);
    to_tensor(L, to)->lod = lod;
}

Lod *push_lod(lua_State *L, int64_t offset_count)
{
    Lod *lod = lua_newuserdatauv(L, lod_bytes(offset_count), 0);
    memset(lod, 0, sizeof *lod);
    return lod;
}

void attach_lod(lua_State *L, int to)
{
    Tensor *tensor = to_tensor(L, to);
    const Lod *lod = lua_touserdata(L, -1);
    Error error;
    if (!lod_check(lod, &tensor->shape, &error)) raise_message(L, "%s", error.message);
    tensor->lod = lod;
    lua_setiuservalue(L, to, LOD_VALUE);
}

int64_t array_length(lua_State *L, int index)
{
    const ArrayBox *box = to_box(L, index, &array_key, sizeof *box);
    return box ? box->length : -1;
}

void wrap_array(lua_State *L)
{
    int64_t length = (int64_t)lua_rawlen(L, -1);
    *(ArrayBox *)lua_newuserdatauv(L, sizeof(ArrayBox), 1) = (ArrayBox){&array_key, length};
    push_array_metatable(L);
    lua_setmetatable(L, -2);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
}

Tensor *push_array_item(lua_State *L, int index, int64_t position)
{
    lua_getiuservalue(L, index, 1);
    lua_rawgeti(L, -1, position + 1);
    lua_remove(L, -2);
    return check_tensor(L, -1);
}

bool to_integer(lua_State *L, int index, int64_t *value)
{
    int is_integer = 0;
    if (lua_type(L, index) == LUA_TNUMBER) *value = lua_tointegerx(L, index, &is_integer);
    return is_integer;
}

static bool read_sizes(lua_State *L, int index, Shape *shape, Error *error)
{
    lua_Unsigned rank = lua_rawlen(L, index);
    if (rank > MAX_RANK) return INVALID(error, "a shape has at most rank %d, got rank %llu", MAX_RANK, rank);
    shape->rank = (int)rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        lua_rawgeti(L, index, axis + 1);
        if (!to_integer(L, -1, &shape->size[axis]))
            return INVALID(error, "a shape's sizes must be integers, got %s for axis %d",
                           describe_value(L, -1), axis);
        lua_pop(L, 1);
    }
    /* A nil among the sizes, as from a misspelt variable, must not shorten the shape. */
    int entries = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) entries++;
    return entries == shape->rank || INVALID(error, "a shape must be a list of sizes, with no gaps or names");
}

bool to_shape(lua_State *L, int index, bool allow_unknown, Shape *shape, Error *error)
{
    index = lua_absindex(L, index);
    *shape = (Shape){.rank = 1};
    if (lua_istable(L, index)) {
        if (!read_sizes(L, index, shape, error)) return false;
    } else if (!to_integer(L, index, &shape->size[0])) {
        return INVALID(error, "a shape must be a list of sizes, got %s", describe_value(L, index));
    }
    return shape_check(shape, allow_unknown, error);
}

Shape check_shape(lua_State *L, int index)
{
    Shape shape;
    Error error;
    if (!to_shape(L, index, false, &shape, &error)) raise_message(L, "%s", error.message);
    return shape;
}

void push_shape(lua_State *L, const Shape *shape)
{
    lua_createtable(L, shape->rank, 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        lua_pushinteger(L, shape->size[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
}

DType check_dtype(lua_State *L, int index)
{
    DType dtype;
    if (lua_type(L, index) == LUA_TSTRING && dtype_from_name(lua_tostring(L, index), &dtype)) return dtype;
    raise_message(L, "%s is not a dtype; the dtypes are %s", describe_value(L, index),
                  dtype_set_text(ALL_DTYPES).text);
}

DType optional_dtype(lua_State *L, int index, DType fallback)
{
    return lua_isnoneornil(L, index) ? fallback : check_dtype(L, index);
}

const char *describe_value(lua_State *L, int index)
{
    if (to_tensor(L, index)) return lua_pushliteral(L, "a tensor");
    if (array_length(L, index) >= 0) return lua_pushliteral(L, "a tensor array");
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL: return lua_pushliteral(L, "nil");
    case LUA_TBOOLEAN:
    case LUA_TNUMBER: return luaL_tolstring(L, index, NULL);
    case LUA_TSTRING:
        if (lua_rawlen(L, index) > 60) return lua_pushliteral(L, "a long string");
        return lua_pushfstring(L, "the string \"%s\"", lua_tostring(L, index));
    default: return lua_pushfstring(L, "a %s", luaL_typename(L, index));
    }
}

void set_named_functions(lua_State *L, const luaL_Reg *functions)
{
    for (; functions->name; functions++) {
        push_named_function(L, functions->func, functions->name, 0);
        lua_setfield(L, -2, functions->name);
    }
}

static int call_named(lua_State *L)
{
    return is_intercepting ? intercept_call(L, lua_upvalueindex(2))
                           : lua_tocfunction(L, lua_upvalueindex(4))(L);
}

void push_named_function(lua_State *L, lua_CFunction function, const char *name, int variant)
{
    lua_pushlightuserdata(L, &named_mark);
    lua_pushstring(L, name);
    lua_pushinteger(L, variant);
    lua_pushcfunction(L, function);
    lua_pushcclosure(L, call_named, 4);
}

int function_variant(lua_State *L)
{
    return (int)lua_tointeger(L, lua_upvalueindex(3));
}

void raise_message(lua_State *L, const char *format, ...)
{
    Error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    if (is_named_function(L)) luaL_error(L, "%s: %s", lua_tostring(L, lua_upvalueindex(2)), error.message);
    luaL_error(L, "%s", error.message);
    abort();
}
