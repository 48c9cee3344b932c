/* Tensors from nested lists, and back. */
#include "bind/tensor/parts.h"
#include "tensor/element.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
    Tensor *tensor;
    int64_t filled;
    Shape position;
} Reader;

/* Follows the first items down, and leaves the innermost on the stack. */
static Shape push_first_element(lua_State *L, int index)
{
    Shape shape = {0};
    lua_pushvalue(L, index);
    while (lua_istable(L, -1)) {
        if (shape.rank == MAX_RANK)
            raise_message(L, "the table at [0, 0, ...] nests deeper than rank %d, or contains itself",
                          MAX_RANK);
        shape.size[shape.rank++] = (int64_t)lua_rawlen(L, -1);
        lua_rawgeti(L, -1, 1);
        lua_remove(L, -2);
    }
    return shape;
}

DType dtype_of_table(lua_State *L, int index)
{
    push_first_element(L, index);
    bool boolean = lua_isboolean(L, -1);
    lua_pop(L, 1);
    return boolean ? DTYPE_BOOL : DTYPE_FLOAT64;
}

static _Noreturn void refuse_list(lua_State *L, Reader *reader, int axis)
{
    reader->position.rank = axis;
    ShapeText position = shape_text(&reader->position);
    int64_t length = list_length(L, -1);
    if (length < 0 && lua_istable(L, -1))
        raise_message(L, "the table%s%s must be a list, with no gaps or other keys", axis ? " at " : "",
                      axis ? position.text : "");
    raise_message(L, "the table is ragged: expected a list of %" PRId64 " at %s, got %s",
                  reader->tensor->shape.size[axis], position.text,
                  length < 0 ? describe_value(L, -1)
                             : lua_pushfstring(L, "a list of %I", (lua_Integer)length));
}

/* Stores the number on top of the stack if that is plainly right, and leaves the rest to store_element. */
static inline bool store_plain_number(lua_State *L, DType dtype, void *data, int64_t position)
{
    double value = lua_tonumber(L, -1);
    if (dtype == DTYPE_FLOAT64) {
        ((double *)data)[position] = value;
        return true;
    }
    if (!(fabs(value) < 0x1p53)) return false; /* an integer may have been rounded */
    if (dtype == DTYPE_FLOAT32) {
        ((float *)data)[position] = (float)value;
        return true;
    }
    int64_t whole = (int64_t)value;
    if (dtype_is_float(dtype) || (double)whole != value || whole < integer_lowest(dtype) ||
        (whole > 0 && (uint64_t)whole > integer_highest(dtype)))
        return false;
    store_bits(integer_size(dtype), data, position, (uint64_t)whole);
    return true;
}

static void read_row(lua_State *L, Reader *reader, int axis)
{
    Tensor *tensor = reader->tensor;
    Error error;
    for (int64_t i = 0; i < tensor->shape.size[axis]; i++, reader->filled++) {
        int type = lua_rawgeti(L, -1, i + 1);
        bool stored =
            type == LUA_TNUMBER && store_plain_number(L, tensor->dtype, tensor->data, reader->filled);
        if (!stored && !store_element(L, -1, tensor->dtype, tensor->data, reader->filled, &error)) {
            reader->position.size[axis] = i;
            raise_message(L, "%s, at %s",
                          type == LUA_TTABLE ? "the table is ragged: expected a number, got a table"
                                             : error.message,
                          shape_text(&reader->position).text);
        }
        lua_pop(L, 1);
    }
}

/* Reads the list on top of the stack. */
static void read_list(lua_State *L, Reader *reader, int axis)
{
    const Shape *shape = &reader->tensor->shape;
    if (list_length(L, -1) != shape->size[axis]) refuse_list(L, reader, axis);
    if (axis == shape->rank - 1) {
        read_row(L, reader, axis);
        return;
    }
    for (int64_t i = 0; i < shape->size[axis]; i++) {
        reader->position.size[axis] = i;
        lua_rawgeti(L, -1, i + 1);
        read_list(L, reader, axis + 1);
        lua_pop(L, 1);
    }
}

Tensor *push_from_table(lua_State *L, int index, DType dtype)
{
    index = lua_absindex(L, index);
    luaL_checkstack(L, 2 * MAX_RANK, NULL);
    Shape shape = push_first_element(L, index);
    lua_pop(L, 1);
    Reader reader = {push_tensor(L, dtype, &shape), .position.rank = shape.rank};
    if (shape.rank == 0) {
        fill_tensor(L, index, reader.tensor);
    } else {
        lua_pushvalue(L, index);
        read_list(L, &reader, 0);
        lua_pop(L, 1);
    }
    return reader.tensor;
}

/* The __call of the `tensor` table, which is therefore the first argument. */
static int construct(lua_State *L)
{
    lua_settop(L, 3);
    const Tensor *source = to_tensor(L, 2);
    if (source) {
        push_converted(L, 2, optional_dtype(L, 3, source->dtype));
    } else {
        push_from_table(L, 2, optional_dtype(L, 3, dtype_of_table(L, 2)));
    }
    return 1;
}

static void push_nested(lua_State *L, const Tensor *tensor, int axis, int64_t *next)
{
    int size = (int)tensor->shape.size[axis];
    lua_createtable(L, size, 0);
    for (int i = 0; i < size; i++) {
        if (axis + 1 < tensor->shape.rank) {
            push_nested(L, tensor, axis + 1, next);
        } else if (tensor->dtype == DTYPE_FLOAT64 || tensor->dtype == DTYPE_FLOAT32) {
            lua_pushnumber(L, load_double(tensor->dtype, tensor->data, (*next)++));
        } else if (tensor->dtype == DTYPE_INT64) {
            lua_pushinteger(L, load_integer(DTYPE_INT64, tensor->data, (*next)++));
        } else {
            push_scalar(L, scalar_load(tensor->dtype, tensor->data, (*next)++));
        }
        lua_rawseti(L, -2, i + 1);
    }
}

static int to_table(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    for (int axis = 1; axis <= tensor->shape.rank; axis++)
        if (shape_product(&tensor->shape, 0, axis) > INT_MAX)
            raise_message(L, "shape %s is too large for tables", shape_text(&tensor->shape).text);
    int64_t next = 0;
    if (tensor->shape.rank == 0) {
        push_scalar(L, scalar_load(tensor->dtype, tensor->data, 0));
    } else {
        push_nested(L, tensor, 0, &next);
    }
    return 1;
}

void open_tensor_table(lua_State *L, int module, int methods)
{
    push_named_function(L, construct, "tensor", 0);
    lua_setfield(L, module, "construct");
    add_functions(L, methods, (const luaL_Reg[]){{"totable", to_table}, {NULL, NULL}});
}
