/* Reductions: along an axis they give a tensor, and over everything a Lua value. */
#include "bind/tensor/parts.h"
#include "tensor/fold.h"
#include "tensor/loops.h"
#include "tensor/move.h"
#include "tensor/scan.h"

#include <math.h>
#include <string.h>

/* Arguments are (tensor, axes, keep). */
typedef struct {
    Shape given;
    AxisSet axes;
    const Tensor *source; /* at index 1, with the reduced axes next to each other */
    Span span;
    Shape shape;   /* of the result */
    bool as_value; /* whether that is a Lua value, and needs no userdata */
    Tensor value;
    uint64_t element;
} Reduction;

/* Moves the reduced axes up to the last of them, so that they make one. It copies only if they are apart. */
static void join_axes(lua_State *L, Reduction *reduction)
{
    const Shape *given = &reduction->given;
    int end = given->rank, order[MAX_RANK] = {0}, placed = 0;
    while (end > 0 && !has_axis(reduction->axes, end - 1)) end--;
    for (int axis = 0; axis < end; axis++)
        if (!has_axis(reduction->axes, axis)) order[placed++] = axis;
    int begin = placed;
    for (int axis = 0; axis < given->rank; axis++)
        if (axis >= end || has_axis(reduction->axes, axis)) order[placed++] = axis;
    Shape joined = *given;
    for (int axis = 0; axis < given->rank; axis++) joined.size[axis] = given->size[order[axis]];
    reduction->span = (Span){shape_product(&joined, 0, begin), shape_product(&joined, begin, end),
                             shape_product(&joined, end, joined.rank)};
    if (begin == end || order[begin] == begin) return;
    Tensor *moved = push_tensor(L, reduction->source->dtype, &joined);
    tensor_permute(moved, reduction->source, order);
    reduction->source = moved;
    lua_replace(L, 1);
}

static void read_arguments(lua_State *L, Reduction *reduction)
{
    reduction->source = check_tensor(L, 1);
    lua_settop(L, 3);
    const Shape *given = &reduction->source->shape;
    bool keep = optional_boolean(L, 3, "`keep`"), whole = lua_isnil(L, 2);
    reduction->given = *given;
    reduction->axes = whole ? (1U << given->rank) - 1 : check_axes(L, 2, given);
    reduction->as_value = whole && !keep;
    reduction->shape = (Shape){0};
    for (int axis = 0; axis < given->rank; axis++) {
        bool reduced = has_axis(reduction->axes, axis);
        if (keep || !reduced)
            reduction->shape.size[reduction->shape.rank++] = reduced ? 1 : given->size[axis];
    }
    join_axes(L, reduction);
}

static Tensor *make_result(lua_State *L, Reduction *reduction, DType dtype)
{
    if (!reduction->as_value) return push_tensor(L, dtype, &reduction->shape);
    reduction->value = (Tensor){.dtype = dtype, .numel = 1, .data = &reduction->element};
    return &reduction->value;
}

static int finish(lua_State *L, const Reduction *reduction, DType dtype)
{
    if (reduction->as_value) {
        push_scalar(L, scalar_load(reduction->value.dtype, reduction->value.data, 0));
    } else {
        round_top(L, dtype);
    }
    return 1;
}

/* A fold of nothing gives `neutral`. */
static void fold(lua_State *L, Operation operation, Tensor *out, const Tensor *in, Span span, int neutral)
{
    Error error;
    if (span.length == 0) {
        memset(out->data, neutral, tensor_bytes(out));
    } else {
        require_ok(L, tensor_fold(operation, out, in, span, &error), &error);
    }
}

static DType dtype_of_sum(DType dtype)
{
    if (dtype_is_float(dtype)) return dtype;
    return dtype_info[dtype].kind == KIND_UNSIGNED ? DTYPE_UINT64 : DTYPE_INT64;
}

enum { SUM, MEAN };

static int sum(lua_State *L)
{
    Reduction reduction;
    read_arguments(L, &reduction);
    bool mean = function_variant(L) == MEAN;
    DType dtype = dtype_of_sum(reduction.source->dtype);
    if (mean && !dtype_is_float(dtype)) dtype = DTYPE_FLOAT64;
    /* Down columns, widening would cost more than the sum; that is pairwise, so float32 is still accurate. */
    bool widen = dtype_is_float(dtype) && (dtype != DTYPE_FLOAT32 || mean || reduction.span.inner == 1);
    Tensor *result = make_result(L, &reduction, widen ? DTYPE_FLOAT64 : dtype);
    fold(L, OP_ADD, result, reduction.source, reduction.span, 0);
    double divisor = mean ? (double)reduction.span.length : 1, *sums = result->data;
    for (int64_t i = 0; mean && i < result->numel; i++) sums[i] /= divisor;
    return finish(L, &reduction, dtype);
}

static void require_elements(lua_State *L, const Reduction *reduction)
{
    if (reduction->span.length > 0) return;
    ShapeText shape = shape_text(&reduction->given);
    if (lua_isnil(L, 2)) raise_message(L, "shape %s has no elements", shape.text);
    int axis = 0;
    while (!has_axis(reduction->axes, axis) || reduction->given.size[axis] > 0) axis++;
    raise_message(L, "axis %d of shape %s has no elements", axis, shape.text);
}

static int extreme(lua_State *L)
{
    Reduction reduction;
    read_arguments(L, &reduction);
    require_elements(L, &reduction);
    Tensor *result = make_result(L, &reduction, dtype_with_loops(reduction.source->dtype));
    fold(L, (Operation)function_variant(L), result, reduction.source, reduction.span, 0);
    return finish(L, &reduction, reduction.source->dtype);
}

static int truth(lua_State *L)
{
    Reduction reduction;
    read_arguments(L, &reduction);
    const Tensor *bools = replace_with_bools(L, 1);
    Operation operation = (Operation)function_variant(L);
    fold(L, operation, make_result(L, &reduction, DTYPE_BOOL), bools, reduction.span,
         operation == OP_MINIMUM);
    return finish(L, &reduction, DTYPE_BOOL);
}

static int position_of_extreme(lua_State *L)
{
    if (lua_istable(L, 2)) raise_message(L, "expected one axis, got a list");
    Reduction reduction;
    read_arguments(L, &reduction);
    require_elements(L, &reduction);
    const Tensor *runs = as_dtype(L, 1, dtype_with_loops(reduction.source->dtype));
    Span span = reduction.span;
    if (span.inner > 1) {
        Tensor folded =
            tensor_over(runs->data, runs->dtype, &(Shape){3, {span.outer, span.length, span.inner}});
        Tensor *turned = push_tensor(L, runs->dtype, &(Shape){3, {span.outer, span.inner, span.length}});
        tensor_permute(turned, &folded, (const int[]){0, 2, 1});
        runs = turned;
    }
    tensor_locate((Operation)function_variant(L), make_result(L, &reduction, DTYPE_INT64), runs, span.length);
    return finish(L, &reduction, DTYPE_INT64);
}

static int cumsum(lua_State *L)
{
    const Tensor *source = check_tensor(L, 1);
    int axis = lua_isnoneornil(L, 2) ? ALL_AXES : check_axis(L, 2, &source->shape);
    DType dtype = dtype_of_sum(source->dtype);
    const Tensor *wide = as_dtype(L, 1, dtype_is_float(dtype) ? DTYPE_FLOAT64 : dtype);
    Tensor *result =
        push_tensor(L, wide->dtype, axis == ALL_AXES ? &(Shape){1, {source->numel}} : &source->shape);
    Error error;
    require_ok(L, tensor_scan(result, wide, span_of(source, axis), &error), &error);
    round_top(L, dtype);
    return 1;
}

void open_tensor_reduce(lua_State *L, int module, int methods)
{
    static const struct {
        const char *name;
        lua_CFunction function;
        int variant;
    } reductions[] = {
        {"sum", sum, SUM},
        {"mean", sum, MEAN},
        {"max", extreme, OP_MAXIMUM},
        {"min", extreme, OP_MINIMUM},
        {"any", truth, OP_MAXIMUM},
        {"all", truth, OP_MINIMUM},
        {"argmax", position_of_extreme, OP_MAXIMUM},
        {"argmin", position_of_extreme, OP_MINIMUM},
        {"cumsum", cumsum, 0},
    };
    (void)module;
    for (int i = 0; i < COUNT_OF(reductions); i++) {
        push_named_function(L, reductions[i].function, reductions[i].name, reductions[i].variant);
        lua_setfield(L, methods, reductions[i].name);
    }
}
