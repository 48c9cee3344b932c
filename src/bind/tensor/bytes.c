/* A tensor's data in another form: as a string, or in another dtype. */
#include "bind/tensor/parts.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <string.h>

static int bytes(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    lua_pushlstring(L, tensor->data, tensor_bytes(tensor));
    return 1;
}

static void check_bools(lua_State *L, const Tensor *tensor)
{
    const uint8_t *bools = tensor->data;
    for (int64_t i = 0; i < tensor->numel; i++)
        if (bools[i] > 1) raise_message(L, "a bool must be 0 or 1, got %d at element %" PRId64, bools[i], i);
}

static int from_bytes(lua_State *L)
{
    if (lua_type(L, 1) != LUA_TSTRING) raise_message(L, "expected a string, got %s", describe_value(L, 1));
    DType dtype = check_dtype(L, 2);
    Shape shape = check_shape(L, 3);
    bool whole = lua_isnoneornil(L, 4);
    int64_t offset = whole ? 0 : check_integer(L, 4, "the offset");
    int64_t length = (int64_t)lua_rawlen(L, 1), needed = shape_numel(&shape) * dtype_size(dtype);
    if (offset < 0 || offset > length)
        raise_message(L, "offset %" PRId64 " is outside the %" PRId64 " bytes", offset, length);
    if (whole ? length != needed : length - offset < needed)
        raise_message(L, "%s of shape %s takes %" PRId64 " bytes, got %" PRId64, dtype_name(dtype),
                      shape_text(&shape).text, needed, length - offset);
    Tensor *tensor = push_tensor(L, dtype, &shape);
    memcpy(tensor->data, lua_tostring(L, 1) + offset, (size_t)needed);
    if (dtype == DTYPE_BOOL) check_bools(L, tensor);
    return 1;
}

const Tensor *as_dtype(lua_State *L, int index, DType dtype)
{
    const Tensor *tensor = check_tensor(L, index);
    return tensor->dtype == dtype ? tensor : push_converted(L, index, dtype);
}

void round_top(lua_State *L, DType dtype)
{
    const Tensor *wide = to_tensor(L, -1);
    if (wide->dtype == dtype) return;
    tensor_round(push_tensor(L, dtype, &wide->shape), wide);
    lua_replace(L, -2);
}

void finish_sums(lua_State *L, DType terms)
{
    if (dtype_is_float(terms)) {
        round_top(L, terms);
    } else if (terms != DTYPE_BOOL && terms != to_tensor(L, -1)->dtype) {
        push_converted(L, -1, terms);
        lua_replace(L, -2);
    }
}

Tensor *push_converted(lua_State *L, int index, DType dtype)
{
    index = lua_absindex(L, index);
    const Tensor *source = check_tensor(L, index);
    Tensor *result = push_tensor(L, dtype, &source->shape);
    Error error;
    require_ok(L, tensor_convert(result, source, &error), &error);
    share_lod(L, -1, index);
    return result;
}

static int to(lua_State *L)
{
    check_tensor(L, 1);
    push_converted(L, 1, check_dtype(L, 2));
    return 1;
}

static int copy(lua_State *L)
{
    push_converted(L, 1, check_tensor(L, 1)->dtype);
    return 1;
}

static Shape shape_as(lua_State *L, const Tensor *source, DType dtype)
{
    Shape shape = source->shape;
    if (dtype_size(dtype) == dtype_size(source->dtype)) return shape;
    int64_t row_bytes = shape.rank > 0 ? shape.size[shape.rank - 1] * dtype_size(source->dtype) : 0;
    if (shape.rank == 0 || row_bytes % dtype_size(dtype) != 0)
        raise_message(L, "%s of shape %s has no last axis that divides into elements of %s",
                      dtype_name(source->dtype), shape_text(&shape).text, dtype_name(dtype));
    shape.size[shape.rank - 1] = row_bytes / dtype_size(dtype);
    Error error;
    require_ok(L, shape_check(&shape, false, &error), &error);
    return shape;
}

static int view(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    DType dtype = check_dtype(L, 2);
    Shape shape = shape_as(L, source, dtype);
    if ((uintptr_t)source->data % (size_t)dtype_size(dtype) != 0) {
        /* Only a kernel's buffer lies so. A copy serves for an input, which nothing writes. */
        if (!source->read_only) raise_message(L, "the buffer is not aligned for %s", dtype_name(dtype));
        Tensor *aligned = push_tensor(L, dtype, &shape);
        memcpy(aligned->data, source->data, tensor_bytes(source));
        aligned->read_only = true;
        return 1;
    }
    const Tensor *result = push_view(L, 1, source->data, dtype, &shape);
    if (dtype == DTYPE_BOOL) check_bools(L, result);
    return 1;
}

static int detach(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    push_view(L, 1, source->data, source->dtype, &source->shape);
    share_lod(L, -1, 1);
    return 1;
}

static int rounded(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    DType dtype = check_float_dtype(L, 2);
    tensor_round(push_tensor(L, dtype, &source->shape), source);
    share_lod(L, -1, 1);
    return 1;
}

static int allow_overflow(lua_State *L)
{
    bool was_allowed = overflow_is_allowed;
    overflow_is_allowed = lua_toboolean(L, 1);
    lua_pushboolean(L, was_allowed);
    return 1;
}

void open_tensor_bytes(lua_State *L, int module, int methods)
{
    add_functions(L, module,
                  (const luaL_Reg[]){{"from_bytes", from_bytes},
                                     {"rounded", rounded},
                                     {"allow_overflow", allow_overflow},
                                     {NULL, NULL}});
    add_functions(
        L, methods,
        (const luaL_Reg[]){
            {"bytes", bytes}, {"to", to}, {"copy", copy}, {"view", view}, {"detach", detach}, {NULL, NULL}});
}
