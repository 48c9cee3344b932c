/* opsh.core.radius: values with radii. The nodes that it reads are those of lua/opsh/trace/node.lua. */
#include "bind/field.h"
#include "bind/module.h"
#include "bind/value.h"
#include "oracle/grid.h"
#include "oracle/product.h"
#include "tensor/matmul.h"

static const char *const RULE_NAMES[RULE_COUNT + 1] = {
    "load",    "add",     "subtract", "multiply", "divide",     "power",   "sqrt",      "log",    "log1p",
    "exp",     "expm1",   "sin",      "cos",      "tanh",       "erf",     "logistic",  "negate", "abs",
    "maximum", "minimum", "where",    "widen",    "cap",        "certain", "sign",      "floor",  "ceil",
    "round",   "trunc",   "share",    "less",     "less_equal", "equal",   "not_equal", "isnan",  "isfinite",
};

static Rounding check_rounding(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TTABLE);
    return (Rounding){
        number_field(L, index, "arithmetic", 0),     number_field(L, index, "function_error", 0),
        number_field(L, index, "absolute", 0),       number_field(L, index, "underflow", 0),
        number_field(L, index, "largest", INFINITY), number_field(L, index, "term", 0),
        number_field(L, index, "sum_unit", 0)};
}

/* Leaves the field on the stack, which keeps it alive. */
static const Tensor *broadcast_field(lua_State *L, int node, const char *name, const Shape *shape)
{
    Error error;
    if (lua_getfield(L, node, name) == LUA_TNIL) return NULL;
    const Tensor *tensor = check_tensor(L, -1);
    if (!shape_check_broadcast(&tensor->shape, shape, &error)) raise_message(L, "%s", error.message);
    return tensor;
}

typedef struct {
    Program program;
    const void *nodes[MAX_STEPS];
    int depth;
} Compiler;

/* Returns the step that gives the node on top of the stack. A node that has its value is loaded. */
static int compile(lua_State *L, Compiler *compiler)
{
    Program *program = &compiler->program;
    int node = lua_gettop(L);
    luaL_checktype(L, node, LUA_TTABLE);
    for (int i = 0; i < program->count; i++)
        if (compiler->nodes[i] == lua_topointer(L, node)) return i;
    if (++compiler->depth > MAX_STEPS) raise_message(L, "a program has at most %d steps", MAX_STEPS);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    Step step = {.value = broadcast_field(L, node, "value", &program->shape)};
    if (step.value) {
        step.radius = broadcast_field(L, node, "radius", &program->shape);
    } else {
        lua_getfield(L, node, "rule");
        step = (Step){(Rule)luaL_checkoption(L, -1, NULL, RULE_NAMES), .p = number_field(L, node, "p", 0),
                      .q = number_field(L, node, "q", 0)};
    }
    step.cancelled = fmax(number_field(L, node, "cancelled", 1), 1);
    for (int k = 0; k < STEP_OPERANDS && step.rule != RULE_LOAD; k++) {
        bool is_given = lua_rawgeti(L, node, k + 1) != LUA_TNIL;
        step.operands[k] = is_given || k == 0 ? compile(L, compiler) : step.operands[0];
    }
    if (program->count == MAX_STEPS) raise_message(L, "a program has at most %d steps", MAX_STEPS);
    compiler->depth--;
    compiler->nodes[program->count] = lua_topointer(L, node);
    program->steps[program->count] = step;
    return program->count++;
}

/* The program's tensors stay on the stack, since a finalizer could take them from their nodes. */
static const Program *check_program(lua_State *L, int node, int precision, Compiler *compiler)
{
    luaL_checktype(L, node, LUA_TTABLE);
    lua_getfield(L, node, "shape");
    compiler->program.shape = check_shape(L, lua_gettop(L));
    compiler->program.rounding = check_rounding(L, precision);
    compiler->program.count = compiler->depth = 0;
    lua_pushvalue(L, node);
    compile(L, compiler);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return &compiler->program;
}

/* Pushes the values, the radii or nil, and the summary's radius and magnitude. */
static int push_folded(lua_State *L, Fold *fold, const Shape *shape)
{
    FoldSummary summary;
    fold->value = push_tensor(L, DTYPE_FLOAT64, shape)->data;
    fold->radius = push_tensor(L, DTYPE_FLOAT64, shape)->data;
    if (!CHOOSE_TUNED(fold_all)(fold, &summary)) raise_message(L, "not enough memory");
    if (summary.radius == 0) {
        lua_pop(L, 1);
        lua_pushnil(L);
    }
    lua_pushnumber(L, summary.radius);
    lua_pushnumber(L, summary.magnitude);
    return 4;
}

static int evaluate(lua_State *L)
{
    Compiler compiler;
    lua_settop(L, 2);
    const Program *program = check_program(L, 1, 2, &compiler);
    Fold fold = {FOLD_NONE, program, .span = {shape_numel(&program->shape), 1, 1}};
    return push_folded(L, &fold, &program->shape);
}

static int fold_along(lua_State *L)
{
    static const char *const names[] = {"sum", "cumsum", "max", NULL};
    static const FoldKind kinds[] = {FOLD_SUM, FOLD_RUNNING_SUM, FOLD_MAXIMUM};
    Compiler compiler;
    lua_settop(L, 6);
    const Program *program = check_program(L, 1, 2, &compiler);
    FoldKind kind = kinds[luaL_checkoption(L, 3, NULL, names)];
    lua_Integer axis = luaL_checkinteger(L, 4);
    Shape shape = program->shape;
    luaL_argcheck(L, axis >= 0 && axis < shape.rank, 4, "no such axis");
    luaL_argcheck(L, kind != FOLD_MAXIMUM || shape.size[axis] > 0, 4, "no elements");
    Fold fold = {kind, program, span_of(&(Tensor){.shape = shape}, (int)axis), luaL_optnumber(L, 5, 1),
                 .extra = luaL_optnumber(L, 6, 0)};
    if (kind != FOLD_RUNNING_SUM) shape.size[axis] = 1;
    return push_folded(L, &fold, &shape);
}

/* Infinity times a number whose sign is not sure, or that may be flushed, may be anything. Instructions for
 * products of bfloat16 read a subnormal as 0. */
static bool has_open_infinities(const BoundedProduct *product)
{
    FoldSummary both = product->left_summary;
    merge_summaries(&both, &product->right_summary);
    return both.has_nonfinite && (both.radius > 0 || both.least < product->underflow / 2);
}

static int multiply(lua_State *L)
{
    Compiler left, right;
    Error error;
    lua_settop(L, 3);
    BoundedProduct product = {check_program(L, 1, 3, &left), check_program(L, 2, 3, &right),
                              .underflow = number_field(L, 3, "wide_underflow", 0)};
    const Shape *a = &product.left->shape, *b = &product.right->shape;
    if (!matmul_shape(a, b, &product.shape, &error)) raise_message(L, "%s", error.message);
    luaL_argcheck(L, a->rank > 1 && b->rank > 1 && shape_numel(a) > 0 && shape_numel(b) > 0, 1,
                  "no matrices");
    product.value = push_tensor(L, DTYPE_FLOAT64, &product.shape)->data;
    product.radius = push_tensor(L, DTYPE_FLOAT64, &product.shape)->data;
    if (!CHOOSE_TUNED(bound_product)(&product)) raise_message(L, "not enough memory");
    lua_pushnumber(L, product.magnitude);
    lua_pushboolean(L, has_open_infinities(&product));
    return 4;
}

static int of_totals(lua_State *L)
{
    Rounding rounding = check_rounding(L, 3);
    luaL_checktype(L, 2, LUA_TTABLE);
    int64_t count = check_tensor(L, 1)->numel;
    Totals totals = {&rounding, check_reals(L, 1, count), .radii = optional_reals_field(L, 2, "radii", count),
                     .counts = optional_reals_field(L, 2, "counts", count),
                     .count = number_field(L, 2, "count", 1)};
    totals.magnitudes = totals.out = reals_field(L, 2, "magnitudes", count);
    luaL_argcheck(L, !check_tensor(L, -1)->read_only, 2, "the magnitudes are read-only");
    CHOOSE_TUNED(bound_totals)(&totals, count);
    return 1;
}

static int grid(lua_State *L)
{
    double quantum, magnitude;
    if (!CHOOSE_TUNED(find_grid)(check_tensor(L, 1), luaL_checknumber(L, 2), &quantum, &magnitude)) return 0;
    lua_pushnumber(L, quantum);
    lua_pushnumber(L, magnitude);
    return 2;
}

static int open_radius(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"evaluate", evaluate},   {"fold", fold_along}, {"multiply", multiply},
        {"of_totals", of_totals}, {"grid", grid},       {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(radius, open_radius)
