/* Readers of the arguments that tensor functions take. */
#include "bind/tensor/parts.h"
#include "tensor/move.h"

#include <inttypes.h>

int64_t check_integer(lua_State *L, int index, const char *what)
{
    int64_t value;
    if (to_integer(L, index, &value)) return value;
    raise_message(L, "%s must be an integer, got %s", what, describe_value(L, index));
}

int check_axis(lua_State *L, int index, const Shape *shape)
{
    int64_t axis = check_integer(L, index, "an axis");
    if (axis < -shape->rank || axis >= shape->rank)
        raise_message(L, "axis %" PRId64 " is out of range for shape %s (axes count from 0)", axis,
                      shape_text(shape).text);
    return (int)(axis < 0 ? axis + shape->rank : axis);
}

AxisSet check_axes(lua_State *L, int index, const Shape *shape)
{
    if (!lua_istable(L, index)) return 1U << check_axis(L, index, shape);
    AxisSet axes = 0;
    for (int64_t i = 1, count = check_list(L, index, "the axes"); i <= count; i++) {
        lua_rawgeti(L, index, i);
        int axis = check_axis(L, -1, shape);
        if (has_axis(axes, axis)) raise_message(L, "axis %d is repeated", axis);
        axes |= 1U << axis;
        lua_pop(L, 1);
    }
    return axes;
}

bool optional_boolean(lua_State *L, int index, const char *what)
{
    if (!lua_isnoneornil(L, index) && !lua_isboolean(L, index))
        raise_message(L, "%s must be a boolean, got %s", what, describe_value(L, index));
    return lua_toboolean(L, index);
}

void check_rank(lua_State *L, int rank)
{
    if (rank > MAX_RANK) raise_message(L, "the result would have rank %d; the limit is %d", rank, MAX_RANK);
}

DType check_float_dtype(lua_State *L, int index)
{
    DType dtype = optional_dtype(L, index, DTYPE_FLOAT64);
    if (!dtype_is_float(dtype))
        raise_message(L, "the dtype must be a floating one, got %s", dtype_name(dtype));
    return dtype;
}

Tensor *check_writable(lua_State *L, int index)
{
    Tensor *tensor = check_tensor(L, index);
    if (tensor->read_only) raise_message(L, "the tensor is a kernel's input, which is read-only");
    return tensor;
}

int64_t list_length(lua_State *L, int index)
{
    if (!lua_istable(L, index)) return -1;
    index = lua_absindex(L, index);
    int64_t length = (int64_t)lua_rawlen(L, index), entries = 0;
    /* Other keys follow a list's own in a traversal, so nearly always one step settles the matter. */
    if (length > 0 && length <= MAX_ELEMENTS) {
        lua_pushinteger(L, length);
        if (!lua_next(L, index)) return length;
        lua_pop(L, 2);
    }
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) entries++;
    return entries == length ? length : -1;
}

int64_t check_list(lua_State *L, int index, const char *what)
{
    int64_t length = list_length(L, index);
    if (length >= 0) return length;
    raise_message(L, "%s must be a list, got %s", what,
                  lua_istable(L, index) ? "a table with gaps or other keys" : describe_value(L, index));
}

bool to_element(lua_State *L, int index, DType dtype, Scalar *value)
{
    if (to_scalar(L, index, value)) return true;
    if (dtype != DTYPE_UINT64 || lua_type(L, index) != LUA_TSTRING) return false;
    size_t length;
    const char *digits = lua_tolstring(L, index, &length);
    uint64_t natural = 0;
    for (size_t i = 0; i < length; i++)
        if (digits[i] < '0' || digits[i] > '9' || __builtin_mul_overflow(natural, 10, &natural) ||
            __builtin_add_overflow(natural, digits[i] - '0', &natural))
            return false;
    *value = (Scalar){KIND_UNSIGNED, .natural = natural};
    return length > 0;
}

bool store_element(lua_State *L, int index, DType dtype, void *data, int64_t position, Error *error)
{
    Scalar value;
    return (to_element(L, index, dtype, &value) && scalar_store(value, dtype, data, position)) ||
           INVALID(error, "%s cannot hold %s", dtype_name(dtype), describe_value(L, index));
}

void fill_tensor(lua_State *L, int index, Tensor *tensor)
{
    _Alignas(double) char element[sizeof(double)];
    Error error;
    require_ok(L, store_element(L, index, tensor->dtype, element, 0, &error), &error);
    tensor_fill(tensor, element);
}
