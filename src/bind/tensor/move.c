/* Methods that rearrange elements. */
#include "tensor/move.h"
#include "bind/tensor/parts.h"
#include "tensor/layout.h"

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

static int flip(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    AxisSet axes = check_axes(L, 2, &source->shape);
    tensor_flip(push_tensor(L, source->dtype, &source->shape), source, axes);
    return 1;
}

static void read_pad_counts(lua_State *L, int index, const char *what, const Shape *shape, int64_t *counts)
{
    int64_t length = check_list(L, index, what);
    if (length != shape->rank)
        raise_message(L, "%s needs a count for each axis of shape %s, got %" PRId64, what,
                      shape_text(shape).text, length);
    for (int axis = 0; axis < shape->rank; axis++) {
        lua_rawgeti(L, index, axis + 1);
        counts[axis] = check_integer(L, -1, "a count");
        if (counts[axis] < -MAX_ELEMENTS || counts[axis] > MAX_ELEMENTS)
            raise_message(L, "a count of %" PRId64 " is past the limit of 2^48", counts[axis]);
        lua_pop(L, 1);
    }
}

static int pad(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    lua_settop(L, 4);
    Shape shape = source->shape;
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    read_pad_counts(L, 2, "`before`", &shape, before);
    read_pad_counts(L, 3, "`after`", &shape, after);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.size[axis] += before[axis] + after[axis];
        if (shape.size[axis] < 0)
            raise_message(L, "counts of %" PRId64 " and %" PRId64 " cut more than axis %d of shape %s has",
                          before[axis], after[axis], axis, shape_text(&source->shape).text);
    }
    Tensor *result = push_tensor(L, source->dtype, &shape);
    if (lua_isnil(L, 4)) {
        tensor_fill(result, &(uint64_t){0});
    } else {
        fill_tensor(L, 4, result);
    }
    tensor_paste(result, source, before);
    return 1;
}

/* Pushes an item of the list or array that concat was given. */
static const Tensor *push_part(lua_State *L, int64_t position)
{
    if (!lua_istable(L, 1)) return push_array_item(L, 1, position);
    lua_rawgeti(L, 1, position + 1);
    const Tensor *part = to_tensor(L, -1);
    if (!part) raise_message(L, "item %" PRId64 " must be a tensor, got %s", position, describe_value(L, -1));
    return part;
}

static void check_joinable(lua_State *L, const Shape *first, const Shape *other, int axis)
{
    Shape alike = *other;
    alike.size[axis] = first->size[axis];
    if (!shapes_agree(first, &alike))
        raise_message(L, "shapes %s and %s may differ only along axis %d", shape_text(first).text,
                      shape_text(other).text, axis);
}

static int concat(lua_State *L)
{
    lua_settop(L, 2);
    int64_t count = array_length(L, 1) >= 0 ? array_length(L, 1) : check_list(L, 1, "the tensors");
    if (count == 0) raise_message(L, "expected at least one tensor");
    const Tensor *first = push_part(L, 0);
    lua_pushinteger(L, 0);
    int axis = check_axis(L, lua_isnil(L, 2) ? -1 : 2, &first->shape);
    Shape shape = first->shape;
    DType dtype = first->dtype;
    /* A finalizer could change the caller's list between the two passes. */
    lua_createtable(L, (int)min_i64(count, 1024), 0);
    shape.size[axis] = 0;
    for (int64_t i = 0; i < count; i++) {
        const Tensor *part = push_part(L, i);
        check_joinable(L, &first->shape, &part->shape, axis);
        shape.size[axis] = min_i64(shape.size[axis] + part->shape.size[axis], 2 * MAX_ELEMENTS);
        dtype = dtype_promote(dtype, part->dtype);
        lua_rawseti(L, -2, i + 1);
    }
    Tensor *result = push_tensor(L, dtype, &shape);
    int top = lua_gettop(L);
    for (int64_t i = 0, filled = 0; i < count; i++, lua_settop(L, top)) {
        lua_rawgeti(L, top - 1, i + 1);
        const Tensor *part = as_dtype(L, -1, dtype);
        tensor_copy_range(result, filled, part, 0, axis, part->shape.size[axis]);
        filled += part->shape.size[axis];
    }
    return 1;
}

static int assign(lua_State *L)
{
    Tensor *target = check_writable(L, 1);
    const Tensor *source = to_tensor(L, 2);
    if (source) {
        Error error;
        require_ok(L, shape_check_broadcast(&source->shape, &target->shape, &error), &error);
        /* Converting first leaves the target as it was if a value does not fit. */
        if (source->dtype != target->dtype || tensors_overlap(source, target))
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
        {"reshape", reshape}, {"flip", flip},   {"pad", pad},       {"transpose", transpose},
        {"permute", permute}, {"slice", slice}, {"assign", assign}, {"broadcast_to", broadcast_to},
        {NULL, NULL},
    };
    add_functions(L, module, (const luaL_Reg[]){{"concat", concat}, {NULL, NULL}});
    add_functions(L, methods, functions);
}
