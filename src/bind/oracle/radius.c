/* opsh.core.radius: values with radii. The nodes that it reads are those of lua/opsh/trace/node.lua. */
#include "bind/module.h"
#include "bind/value.h"
#include "oracle/sums.h"
#include "tensor/layout.h"

static const char *const RULE_NAMES[RULE_COUNT + 1] = {
    "load",    "add",     "subtract", "multiply", "divide",     "power",   "sqrt",      "log",    "log1p",
    "exp",     "expm1",   "sin",      "cos",      "tanh",       "erf",     "logistic",  "negate", "abs",
    "maximum", "minimum", "where",    "widen",    "cap",        "certain", "sign",      "floor",  "ceil",
    "round",   "trunc",   "share",    "less",     "less_equal", "equal",   "not_equal", "isnan",  "isfinite",
};

static double number_field(lua_State *L, int table, const char *name, double fallback)
{
    lua_getfield(L, table, name);
    double value = luaL_optnumber(L, -1, fallback);
    lua_pop(L, 1);
    return value;
}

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
    Shape shape;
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
    Step step = {.value = broadcast_field(L, node, "value", &compiler->shape)};
    if (step.value) {
        step.radius = broadcast_field(L, node, "radius", &compiler->shape);
    } else {
        lua_getfield(L, node, "rule");
        step = (Step){(Rule)luaL_checkoption(L, -1, NULL, RULE_NAMES), .p = number_field(L, node, "p", 0),
                      .q = number_field(L, node, "q", 0)};
    }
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

static int evaluate(lua_State *L)
{
    Compiler compiler;
    compiler.shape = check_shape(L, 2);
    compiler.program.rounding = check_rounding(L, 3);
    compiler.program.count = compiler.depth = 0;
    lua_pushvalue(L, 1);
    compile(L, &compiler);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    Tensor *value = push_tensor(L, DTYPE_FLOAT64, &compiler.shape);
    Tensor *radius = push_tensor(L, DTYPE_FLOAT64, &compiler.shape);
    bool has_radius;
    if (!program_run(&compiler.program, value, radius, &has_radius)) raise_message(L, "not enough memory");
    if (!has_radius) lua_pop(L, 1);
    return has_radius ? 2 : 1;
}

static const Tensor *check_reals(lua_State *L, int index, int64_t count)
{
    const Tensor *tensor = check_tensor(L, index);
    if (tensor->dtype != DTYPE_FLOAT64 || tensor->numel != count)
        raise_message(L, "expected %lld float64 elements", (long long)count);
    return tensor;
}

/* Leaves the field on the stack. */
static const Tensor *reals_field(lua_State *L, const char *name, int64_t count)
{
    return lua_getfield(L, 2, name) == LUA_TNIL ? NULL : check_reals(L, -1, count);
}

static int along_axis(lua_State *L)
{
    Rounding rounding = check_rounding(L, 3);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_getfield(L, 2, "terms");
    const Tensor *terms = check_reals(L, -1, check_tensor(L, -1)->numel);
    double axis = number_field(L, 2, "axis", 0);
    luaL_argcheck(L, axis >= 0 && axis < terms->shape.rank, 2, "no such axis");
    Summation summation = {&rounding,
                           terms,
                           reals_field(L, "radii", terms->numel),
                           span_of(terms, (int)axis),
                           .nested = number_field(L, 2, "nested", 1),
                           .extra = number_field(L, 2, "extra", 0)};
    lua_getfield(L, 2, "is_running");
    summation.is_running = lua_toboolean(L, -1);
    summation.sums =
        check_reals(L, 1, summation.is_running ? terms->numel : summation.span.outer * summation.span.inner);
    summation.out = push_tensor(L, DTYPE_FLOAT64, &summation.sums->shape);
    lua_pushnumber(L, bound_sums(&summation));
    return 2;
}

static const double *data_of(const Tensor *tensor)
{
    return tensor ? tensor->data : NULL;
}

static int of_totals(lua_State *L)
{
    Rounding rounding = check_rounding(L, 3);
    luaL_checktype(L, 2, LUA_TTABLE);
    const Tensor *sums = check_reals(L, 1, check_tensor(L, 1)->numel);
    Totals totals = {&rounding, sums->data, .radii = data_of(reals_field(L, "radii", sums->numel)),
                     .counts = data_of(reals_field(L, "counts", sums->numel)),
                     .count = number_field(L, 2, "count", 1)};
    lua_getfield(L, 2, "magnitudes");
    const Tensor *magnitudes = check_reals(L, -1, sums->numel);
    luaL_argcheck(L, !magnitudes->read_only, 2, "the magnitudes are read-only");
    totals.magnitudes = totals.out = magnitudes->data;
    bound_totals(&totals, sums->numel);
    return 1;
}

static int grid(lua_State *L)
{
    double quantum, magnitude;
    if (!find_grid(check_tensor(L, 1), luaL_checknumber(L, 2), &quantum, &magnitude)) return 0;
    lua_pushnumber(L, quantum);
    lua_pushnumber(L, magnitude);
    return 2;
}

static int open_radius(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"evaluate", evaluate}, {"along_axis", along_axis}, {"of_totals", of_totals}, {"grid", grid},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(radius, open_radius)
