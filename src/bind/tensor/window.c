/* Sliding windows along an axis: unfold copies them out, and fold adds them back. */
#include "bind/tensor/parts.h"
#include "tensor/accumulate.h"

#include <inttypes.h>

static int64_t check_positive(lua_State *L, int index, const char *what)
{
    int64_t value = check_integer(L, index, what);
    if (value < 1) raise_message(L, "%s must be at least 1, got %" PRId64, what, value);
    return value;
}

/* Reads arguments 4 and 5. A stride longer than the axis is never taken, and is cut so as not to overflow. */
static Windows read_windows(lua_State *L, int axis, int64_t length, int64_t size)
{
    int64_t step = lua_isnoneornil(L, 4) ? 1 : check_positive(L, 4, "`step`");
    int64_t dilation = lua_isnoneornil(L, 5) ? 1 : check_positive(L, 5, "`dilation`");
    if (length < 1 || size - 1 > (length - 1) / dilation)
        raise_message(L,
                      "a window of size %" PRId64 " and dilation %" PRId64
                      " does not fit in axis %d, of length %" PRId64,
                      size, dilation, axis, length);
    return (Windows){axis, size, min_i64(step, length), min_i64(dilation, length)};
}

static int64_t count_windows(Windows windows, int64_t length)
{
    return (length - 1 - (windows.size - 1) * windows.dilation) / windows.step + 1;
}

static int unfold(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    Shape shape = source->shape;
    int axis = check_axis(L, 2, &shape);
    Windows windows = read_windows(L, axis, shape.size[axis], check_positive(L, 3, "`size`"));
    check_rank(L, shape.rank + 1);
    shape.size[axis] = count_windows(windows, shape.size[axis]);
    shape.size[shape.rank++] = windows.size;
    tensor_unfold(push_tensor(L, source->dtype, &shape), source, windows);
    return 1;
}

static int fold(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    Shape shape = source->shape;
    if (shape.rank < 2 || shape.size[shape.rank - 1] == 0)
        raise_message(L, "shape %s has no windows along its last axis", shape_text(&shape).text);
    int64_t size = shape.size[--shape.rank];
    int axis = check_axis(L, 2, &shape);
    int64_t length = check_positive(L, 3, "`length`");
    Windows windows = read_windows(L, axis, length, size);
    if (count_windows(windows, length) != shape.size[axis])
        raise_message(
            L, "a length of %" PRId64 " has %" PRId64 " such windows, but axis %d of shape %s has %" PRId64,
            length, count_windows(windows, length), axis, shape_text(&source->shape).text, shape.size[axis]);
    shape.size[axis] = length;
    const Tensor *terms = as_dtype(L, 1, dtype_to_accumulate(source->dtype));
    Tensor *sums = push_tensor(L, terms->dtype, &shape);
    tensor_fill(sums, &(uint64_t){0});
    Error error;
    require_ok(L, tensor_add_windows(sums, terms, windows, &error), &error);
    finish_sums(L, source->dtype);
    return 1;
}

void open_tensor_window(lua_State *L, int module, int methods)
{
    (void)module;
    add_functions(L, methods, (const luaL_Reg[]){{"unfold", unfold}, {"fold", fold}, {NULL, NULL}});
}
