/* opsh.core.op: calling operators. A call is plan, allocate, run. */
#include "bind/module.h"
#include "bind/op/descriptor.h"
#include "bind/op/error.h"
#include "bind/op/request.h"
#include "bind/value.h"
#include "op/registry.h"
#include "op/vary.h"
#include "sandbox/watch.h"

#include <string.h>

/* How often built-in kernels have run, so that a test cannot name one and call another. */
static lua_Integer reference_calls, tuned_calls;

static void run_kernel(lua_State *L, const Request *request, Kernel *kernel)
{
    Error error;
    if (watch_counts_calls) watch_beat();
    ++*(kernel == request->call.op->reference ? &reference_calls : &tuned_calls);
    if (!request->on_array && !kernel(&request->call, &error))
        raise_op_error(L, request->call.op->name, &error);
}

static int find_output(lua_State *L, const Request *request, int name)
{
    const Slot *slots = request->call.op->outputs;
    for (int i = 0; slots[i].name && lua_type(L, name) == LUA_TSTRING; i++)
        if (strcmp(slots[i].name, lua_tostring(L, name)) == 0) return i;
    request_refuse(L, request, "`outputs` must name outputs, such as %s, got %s", slots[0].name,
                   describe_value(L, name));
}

/* The output slots that the caller wants, in the order asked for. Returns how many. */
static int wanted_outputs(lua_State *L, const Request *request, int wanted[MAX_SLOTS])
{
    int count = slot_count(request->call.op->outputs);
    for (int i = 0; i < count; i++) wanted[i] = i;
    if (!request->outputs) return count;
    lua_Unsigned asked = lua_istable(L, request->outputs) ? lua_rawlen(L, request->outputs) : 0;
    if (asked < 1 || asked > (lua_Unsigned)count)
        request_refuse(L, request, "`outputs` must be a list of 1 to %d outputs' names", count);
    for (int i = 0; i < (int)asked; i++) {
        lua_rawgeti(L, request->outputs, i + 1);
        wanted[i] = find_output(L, request, -1);
        lua_pop(L, 1);
    }
    return (int)asked;
}

static int run_builtin(lua_State *L, Request *request, Kernel *kernel)
{
    const Slot *slots = request->call.op->outputs;
    int wanted[MAX_SLOTS], places[MAX_SLOTS] = {0};
    int count = wanted_outputs(L, request, wanted);
    unsigned is_wanted = 0;
    for (int i = 0; i < count; i++) is_wanted |= 1U << wanted[i];
    for (int i = 0; slots[i].name; i++) {
        if (is_wanted >> i & 1 || !slots[i].optional) request_push_output(L, request, i);
        places[i] = lua_gettop(L);
    }
    run_kernel(L, request, kernel);
    if (request->outputs)
        for (int i = 0; i < count; i++) lua_pushvalue(L, places[wanted[i]]);
    return count;
}

static void push_inputs(lua_State *L, const Request *request)
{
    const Slot *slots = request->call.op->inputs;
    lua_createtable(L, 0, slot_count(slots));
    for (int i = 0; slots[i].name; i++) {
        if (!request->inputs[i]) continue;
        lua_pushvalue(L, request->inputs[i]);
        lua_setfield(L, -2, slots[i].name);
    }
}

/* Those that were given. Lists are fresh, and one integer has become a list of one. */
static void push_attrs(lua_State *L, const Request *request)
{
    const Attr *attrs = request->call.op->attrs;
    lua_newtable(L);
    for (int i = 0; attrs[i].name; i++) {
        const AttrValue *value = &request->call.attrs[i];
        if (!request->attrs[i]) continue;
        if (attrs[i].type == ATTR_INTS) {
            lua_createtable(L, value->count, 0);
            for (int k = 0; k < value->count; k++) {
                lua_pushinteger(L, value->ints[k]);
                lua_rawseti(L, -2, k + 1);
            }
        } else if (attrs[i].type == ATTR_INT) {
            lua_pushinteger(L, value->ints[0]);
        } else {
            lua_pushvalue(L, request->attrs[i]);
        }
        lua_setfield(L, -2, attrs[i].name);
    }
}

static void push_unchecked_attrs(lua_State *L, const Request *request)
{
    const Attr *attrs = request->call.op->attrs;
    lua_newtable(L);
    for (int i = 0; attrs[i].name; i++) {
        if (!request->attrs[i]) continue;
        lua_pushvalue(L, request->attrs[i]);
        lua_setfield(L, -2, attrs[i].name);
    }
}

/* Hands a call on a kernel that is not built in to the Lua function in the second upvalue. It is not planned
 * here, since the kernel may take an input packed, or in a dtype of its own. */
static int run_in_lua(lua_State *L, const Request *request)
{
    int wanted[MAX_SLOTS];
    int count = wanted_outputs(L, request, wanted);
    lua_pushvalue(L, lua_upvalueindex(2));
    push_inputs(L, request);
    push_unchecked_attrs(L, request);
    if (request->kernel) lua_pushvalue(L, request->kernel);
    lua_call(L, request->kernel ? 3 : 2, 1);
    int outputs = lua_gettop(L);
    for (int i = 0; i < count; i++) lua_getfield(L, outputs, request->call.op->outputs[wanted[i]].name);
    return count;
}

/* The __call of one operator, whose descriptor is the first upvalue. */
static int call_operator(lua_State *L)
{
    const Operator *op = lua_touserdata(L, lua_upvalueindex(1));
    Request request;
    request_read(L, op, 2, lua_gettop(L), &request);
    Kernel *kernel = op->tuned[isa_in_use];
    if (request.kernel) {
        if (lua_type(L, request.kernel) != LUA_TSTRING)
            request_refuse(L, &request, "`kernel` must be a name, got %s", describe_value(L, request.kernel));
        kernel = builtin_kernel(op, lua_tostring(L, request.kernel));
    }
    if (!kernel) return run_in_lua(L, &request);
    request_plan(L, &request);
    return run_builtin(L, &request, kernel);
}

static int op_caller(lua_State *L)
{
    lua_pushlightuserdata(L, (void *)check_operator(L, 1));
    lua_pushvalue(L, 2);
    lua_pushvalue(L, 1); /* keeps a user's descriptor alive */
    lua_pushcclosure(L, call_operator, 3);
    return 1;
}

static void push_all_outputs(lua_State *L, Request *request)
{
    const Slot *slots = request->call.op->outputs;
    lua_createtable(L, 0, slot_count(slots));
    for (int i = 0; slots[i].name; i++) {
        request_push_output(L, request, i);
        lua_setfield(L, -2, slots[i].name);
    }
}

static int op_plan(lua_State *L)
{
    Request request;
    lua_settop(L, 3);
    request_read(L, check_operator(L, 1), 2, 3, &request);
    request_plan(L, &request);
    push_inputs(L, &request);
    push_attrs(L, &request);
    lua_pushstring(L, request.on_array ? NULL : dtype_name(request.call.dtype));
    if (!request.call.op->infer) return 3;
    push_all_outputs(L, &request);
    return 4;
}

static int op_run(lua_State *L)
{
    const Operator *op = check_operator(L, 1);
    Kernel *kernel = builtin_kernel(op, luaL_checkstring(L, 2));
    luaL_argcheck(L, kernel, 2, "not a built-in kernel");
    Request request;
    lua_settop(L, 5);
    request_read(L, op, 3, 4, &request);
    request_plan(L, &request);
    if (lua_isnil(L, 5) || request.on_array) {
        push_all_outputs(L, &request);
    } else {
        request_adopt_outputs(L, &request, 5);
        lua_pushvalue(L, 5);
    }
    run_kernel(L, &request, kernel);
    return 1;
}

static int check_slot(lua_State *L, int index, const Slot *slots)
{
    const char *name = luaL_checkstring(L, index);
    for (int i = 0; slots[i].name; i++)
        if (strcmp(slots[i].name, name) == 0) return i;
    return luaL_argerror(L, index, "no such slot");
}

static int op_vary(lua_State *L)
{
    const Operator *op = check_operator(L, 1);
    Request request;
    Variation variation = {&request.call,
                           builtin_kernel(op, luaL_checkstring(L, 2)),
                           check_slot(L, 5, op->inputs),
                           check_slot(L, 7, op->outputs),
                           check_tensor(L, 6),
                           NULL};
    luaL_argcheck(L, variation.kernel, 2, "not a built-in kernel");
    request_read(L, op, 3, 4, &request);
    request_plan(L, &request);
    const Tensor *input = request.on_array ? NULL : request.call.in[variation.input];
    const Tensor *replacements = variation.replacements;
    /* A shape rule may have checked an integer input's values, so those must stay. */
    if (!input || !dtype_is_float(input->dtype) || replacements->dtype != input->dtype ||
        replacements->shape.rank != 2 || replacements->shape.size[0] != input->numel)
        raise_message(L, "the replacements must be [elements, choices], in the input's floating dtype");
    push_all_outputs(L, &request);
    const Tensor *output = request.call.out[variation.output];
    variation.rows = push_tensor(L, output->dtype, &(Shape){2, {replacements->numel, output->numel}});
    return vary_call(&variation) ? 1 : 0;
}

static int op_infer(lua_State *L)
{
    const Operator *op = check_operator(L, 1);
    Request request;
    Tensor holders[MAX_SLOTS];
    lua_settop(L, 3);
    request_read(L, op, 2, 3, &request);
    request_infer(L, &request, holders);
    const Slot *slots = op->infer ? op->outputs : op->inputs;
    lua_newtable(L);
    for (int i = 0; slots[i].name; i++) {
        if (!op->infer && !request.call.in[i]) continue;
        push_shape(L, op->infer ? &request.shapes[i] : &holders[i].shape);
        lua_setfield(L, -2, slots[i].name);
    }
    push_attrs(L, &request);
    return 2;
}

static int op_builtins(lua_State *L)
{
    lua_newtable(L);
    int count = 0;
    for (const Registration *entry = registry_first(); entry; entry = entry->next) {
        push_descriptor(L, entry->op);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int op_define(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    push_user_handle(L, 1);
    return 1;
}

static int op_calls(lua_State *L)
{
    lua_pushinteger(L, strcmp(luaL_checkstring(L, 1), "reference") == 0 ? reference_calls : tuned_calls);
    return 1;
}

static int open_op(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"builtins", op_builtins}, {"define", op_define}, {"caller", op_caller},
        {"plan", op_plan},         {"run", op_run},       {"vary", op_vary},
        {"infer", op_infer},       {"calls", op_calls},   {NULL, NULL},
    };
    luaL_newlib(L, functions);
    push_op_error_metatable(L);
    lua_setfield(L, -2, "Error");
    return 1;
}

CORE_MODULE(op, open_op)
