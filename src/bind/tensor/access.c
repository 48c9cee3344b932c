/* A tensor's properties and single elements. */
#include "bind/tensor/parts.h"
#include "tensor/text.h"

#include <inttypes.h>

static int shape(lua_State *L)
{
    push_shape(L, &check_tensor(L, 1)->shape);
    return 1;
}

static int size(lua_State *L)
{
    const Shape *sizes = &check_tensor(L, 1)->shape;
    lua_pushinteger(L, sizes->size[check_axis(L, 2, sizes)]);
    return 1;
}

/* An empty axis counts as 1, so that a leading dimension is never 0. */
static int stride(lua_State *L)
{
    const Shape *sizes = &check_tensor(L, 1)->shape;
    int64_t elements = 1;
    for (int axis = check_axis(L, 2, sizes) + 1; axis < sizes->rank; axis++)
        elements *= max_i64(sizes->size[axis], 1);
    lua_pushinteger(L, elements);
    return 1;
}

/* An empty tensor has strides but no memory, so any offset gives its end. */
static int ptr(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    int64_t offset = lua_isnoneornil(L, 2) ? 0 : check_integer(L, 2, "an offset");
    if (tensor->numel == 0 && offset > 0) offset = 0;
    if (offset < 0 || offset > tensor->numel)
        raise_message(L, "offset %" PRId64 " lies outside a buffer of %" PRId64 " elements", offset,
                      tensor->numel);
    char *element = (char *)tensor->data + offset * dtype_size(tensor->dtype);
    push_view(L, 1, element, tensor->dtype, &(Shape){1, {tensor->numel - offset}});
    return 1;
}

static int rank(lua_State *L)
{
    lua_pushinteger(L, check_tensor(L, 1)->shape.rank);
    return 1;
}

static int numel(lua_State *L)
{
    lua_pushinteger(L, check_tensor(L, 1)->numel);
    return 1;
}

static int dtype(lua_State *L)
{
    lua_pushstring(L, dtype_name(check_tensor(L, 1)->dtype));
    return 1;
}

/* Reads `count` indices, from the second argument on. */
static int64_t check_position(lua_State *L, const Shape *sizes, int count)
{
    if (count != sizes->rank)
        raise_message(L, "shape %s takes %d %s, got %d", shape_text(sizes).text, sizes->rank,
                      sizes->rank == 1 ? "index" : "indices", count);
    int64_t position = 0;
    for (int axis = 0; axis < count; axis++) {
        int64_t index = check_integer(L, axis + 2, "an index");
        if (index < 0 || index >= sizes->size[axis])
            raise_message(L,
                          "index %" PRId64 " is out of range for axis %d of shape %s (indices count from 0)",
                          index, axis, shape_text(sizes).text);
        position = position * sizes->size[axis] + index;
    }
    return position;
}

static int get(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    int64_t position = check_position(L, &tensor->shape, lua_gettop(L) - 1);
    push_scalar(L, scalar_load(tensor->dtype, tensor->data, position));
    return 1;
}

static int set(lua_State *L)
{
    Tensor *tensor = check_writable(L, 1);
    int last = lua_gettop(L);
    if (last < 2) raise_message(L, "expected indices and then a value");
    int64_t position = check_position(L, &tensor->shape, last - 2);
    Error error;
    require_ok(L, store_element(L, last, tensor->dtype, tensor->data, position, &error), &error);
    return 0;
}

static int element_in_words(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    int64_t position = check_position(L, &(Shape){1, {tensor->numel}}, 1);
    lua_pushstring(L, text_of_element(tensor->dtype, tensor->data, position).text);
    return 1;
}

void open_tensor_access(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {
        {"shape", shape}, {"size", size}, {"rank", rank},     {"numel", numel}, {"dtype", dtype},
        {"get", get},     {"set", set},   {"stride", stride}, {"ptr", ptr},     {NULL, NULL},
    };
    add_functions(L, methods, functions);
    add_functions(L, module, (const luaL_Reg[]){{"element_text", element_in_words}, {NULL, NULL}});
}
