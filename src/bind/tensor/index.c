/* Methods that take or give indices. */
#include "bind/tensor/parts.h"
#include "tensor/accumulate.h"
#include "tensor/sort.h"
#include "tensor/take.h"

/* Arguments are (tensor, axis, indices, source). */
typedef struct {
    const Tensor *tensor;
    int axis;
    const Tensor *indices;
} Indexing;

static Indexing read_arguments(lua_State *L)
{
    const Tensor *tensor = check_tensor(L, 1);
    lua_settop(L, 4);
    int axis = check_axis(L, 2, &tensor->shape);
    const Tensor *indices = to_tensor(L, 3);
    if (indices && (indices->dtype == DTYPE_BOOL || dtype_is_float(indices->dtype)))
        raise_message(L, "the indices must be integers, got %s", dtype_name(indices->dtype));
    return (Indexing){tensor, axis,
                      indices ? as_dtype(L, 3, DTYPE_INT64) : push_from_table(L, 3, DTYPE_INT64)};
}

/* Call it after the last allocation, when no finalizer can change an index any more. */
static void check_range(lua_State *L, Indexing call)
{
    Error error;
    require_ok(L, indices_check(call.indices, &call.tensor->shape, call.axis, &error), &error);
}

static Shape shape_taken(lua_State *L, Indexing call)
{
    const Shape *whole = &call.tensor->shape, *indices = &call.indices->shape;
    Shape shape = *whole;
    shape.rank += indices->rank - 1;
    check_rank(L, shape.rank);
    for (int i = call.axis; i < shape.rank; i++)
        shape.size[i] =
            i < call.axis + indices->rank ? indices->size[i - call.axis] : whole->size[i - indices->rank + 1];
    return shape;
}

/* `free_axis` may be -1, for none. */
static void check_within(lua_State *L, const Shape *indices, const Shape *shape, int free_axis,
                         const char *what)
{
    if (indices->rank != shape->rank)
        raise_message(L, "the index must have the rank of %s, got shapes %s and %s", what,
                      shape_text(indices).text, shape_text(shape).text);
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != free_axis && indices->size[axis] > shape->size[axis])
            raise_message(L, "the index is longer than %s along axis %d: shapes %s and %s", what, axis,
                          shape_text(indices).text, shape_text(shape).text);
}

static int take(lua_State *L)
{
    Indexing call = read_arguments(L);
    Shape shape = shape_taken(L, call);
    Tensor *result = push_tensor(L, call.tensor->dtype, &shape);
    check_range(L, call);
    tensor_take(result, call.tensor, call.axis, call.indices);
    return 1;
}

static int gather(lua_State *L)
{
    Indexing call = read_arguments(L);
    check_within(L, &call.indices->shape, &call.tensor->shape, call.axis, "the tensor");
    Tensor *result = push_tensor(L, call.tensor->dtype, &call.indices->shape);
    check_range(L, call);
    tensor_gather(result, call.tensor, call.axis, call.indices);
    return 1;
}

typedef bool Adder(Tensor *sums, const Tensor *terms, int axis, const Tensor *indices, Error *error);

static int push_with_source_added(lua_State *L, Indexing call, Adder *add)
{
    DType dtype = dtype_promote(call.tensor->dtype, check_tensor(L, 4)->dtype);
    const Tensor *terms = as_dtype(L, 4, dtype_to_accumulate(dtype));
    Tensor *sums = push_converted(L, 1, terms->dtype);
    sums->lod = NULL;
    check_range(L, call);
    Error error;
    require_ok(L, add(sums, terms, call.axis, call.indices, &error), &error);
    finish_sums(L, dtype);
    return 1;
}

static int index_add(lua_State *L)
{
    Indexing call = read_arguments(L);
    const Shape *given = &check_tensor_or_list(L, 4)->shape;
    Shape taken = shape_taken(L, call);
    if (!shapes_agree(given, &taken))
        raise_message(L, "the source must have shape %s, as take would give, got %s", shape_text(&taken).text,
                      shape_text(given).text);
    return push_with_source_added(L, call, tensor_index_add);
}

static int scatter_add(lua_State *L)
{
    Indexing call = read_arguments(L);
    check_within(L, &call.indices->shape, &call.tensor->shape, call.axis, "the tensor");
    check_within(L, &call.indices->shape, &check_tensor_or_list(L, 4)->shape, -1, "the source");
    return push_with_source_added(L, call, tensor_scatter_add);
}

static int sort(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    lua_settop(L, 3);
    lua_pushinteger(L, -1);
    int axis = check_axis(L, lua_isnil(L, 2) ? -1 : 2, &source->shape);
    bool descending = optional_boolean(L, 3, "`descending`");
    Tensor *values = push_tensor(L, source->dtype, &source->shape);
    Tensor *order = push_tensor(L, DTYPE_INT64, &source->shape);
    Error error;
    require_ok(L, tensor_argsort(order, source, axis, descending, &error), &error);
    tensor_gather(values, source, axis, order);
    return 2;
}

void open_tensor_index(lua_State *L, int module, int methods)
{
    static const luaL_Reg functions[] = {
        {"take", take},     {"index_add", index_add},
        {"gather", gather}, {"scatter_add", scatter_add},
        {"sort", sort},     {NULL, NULL},
    };
    (void)module;
    add_functions(L, methods, functions);
}
