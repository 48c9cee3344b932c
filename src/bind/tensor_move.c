/* Methods that rearrange elements. */
#include "bind/tensor.h"
#include "tensor/layout.h"
#include "tensor/move.h"

#include <inttypes.h>

/* Works out the size that is given as -1, if there is just one and the others settle it. */
static void complete_shape(Shape *shape, int64_t numel)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->size[axis] != UNKNOWN_SIZE) continue;
        int64_t before = shape_product(shape, 0, axis), after = shape_product(shape, axis + 1, shape->rank);
        if (before > 0 && after > 0 && numel % (before * after) == 0)
            shape->size[axis] = numel / (before * after);
    }
}

static int reshape(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    if (!lua_isnoneornil(L, 3)) raise_message(L, "the sizes go in one list, as in t:reshape { 2, 3 }");
    Shape shape;
    Error error;
    require_ok(L, to_shape(L, 2, true, &shape, &error), &error);
    complete_shape(&shape, source->numel);
    if (shape_numel(&shape) != source->numel)
        raise_message(L, "the %" PRId64 " elements of shape %s do not make shape %s", source->numel,
                      shape_text(&source->shape).text, shape_text(&shape).text);
    push_view(L, 1, source->data, source->dtype, &shape);
    return 1;
}

static int push_permuted(lua_State *L, const Tensor *source, const int *order)
{
    Shape shape = source->shape;
    for (int axis = 0; axis < shape.rank; axis++) shape.size[axis] = source->shape.size[order[axis]];
    tensor_permute(push_tensor(L, source->dtype, &shape), source, order);
    return 1;
}

static int transpose(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    int rank = source->shape.rank, a = rank - 2, b = rank - 1, order[MAX_RANK];
    if (!lua_isnoneornil(L, 2) || !lua_isnoneornil(L, 3)) {
        a = check_axis(L, 2, &source->shape);
        b = check_axis(L, 3, &source->shape);
    } else if (rank < 2) {
        raise_message(L, "shape %s has no two axes to swap", shape_text(&source->shape).text);
    }
    for (int axis = 0; axis < MAX_RANK; axis++) order[axis] = axis == a ? b : axis == b ? a : axis;
    return push_permuted(L, source, order);
}

static int permute(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    int64_t count = check_list(L, 2, "the axes");
    if (count != source->shape.rank)
        raise_message(L, "shape %s takes %d axes, got %" PRId64, shape_text(&source->shape).text,
                      source->shape.rank, count);
    int order[MAX_RANK] = {0}, seen = 0;
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 2, i + 1);
        order[i] = check_axis(L, -1, &source->shape);
        if (seen >> order[i] & 1) raise_message(L, "axis %d is repeated", order[i]);
        seen |= 1 << order[i];
        lua_pop(L, 1);
    }
    return push_permuted(L, source, order);
}

static int slice(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    Shape shape = source->shape;
    int axis = check_axis(L, 2, &shape);
    int64_t from = check_integer(L, 3, "`from`");
    int64_t to = lua_isnoneornil(L, 4) ? shape.size[axis] : check_integer(L, 4, "`to`");
    if (from < 0 || from > to || to > shape.size[axis])
        raise_message(L, "%" PRId64 " up to %" PRId64 " is out of range for axis %d of shape %s", from, to,
                      axis, shape_text(&shape).text);
    shape.size[axis] = to - from;
    tensor_copy_range(push_tensor(L, source->dtype, &shape), 0, source, from, axis, to - from);
    return 1;
}

static int broadcast_to(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    Shape shape = check_shape(L, 2);
    Error error;
    require_ok(L, shape_check_broadcast(&source->shape, &shape, &error), &error);
    tensor_broadcast(push_tensor(L, source->dtype, &shape), source);
    return 1;
}

static bool overlap(const Tensor *a, const Tensor *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return first < second + tensor_bytes(b) && second < first + tensor_bytes(a);
}

static int assign(lua_State *L)
{
    Tensor *target = check_writable(L, 1);
    const Tensor *source = to_tensor(L, 2);
    if (source) {
        Error error;
        require_ok(L, shape_check_broadcast(&source->shape, &target->shape, &error), &error);
        /* Converting first leaves the target as it was if a value does not fit. */
        if (source->dtype != target->dtype || overlap(source, target))
            source = push_converted(L, 2, target->dtype);
        tensor_broadcast(target, source);
    } else {
        fill_tensor(L, 2, target);
    }
    lua_settop(L, 1);
    return 1;
}

void open_tensor_move(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {
        {"reshape", reshape}, {"transpose", transpose},       {"permute", permute}, {"slice", slice},
        {"assign", assign},   {"broadcast_to", broadcast_to}, {NULL, NULL},
    };
    (void)module;
    add_functions(L, methods, functions);
}
