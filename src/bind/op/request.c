#include "bind/op/request.h"

#include "bind/op/error.h"
#include "bind/scalar.h"
#include "bind/value.h"
#include "op/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for every named argument, every output, and the work in between. */
enum { STACK_ROOM = 3 * MAX_SLOTS + MAX_ATTRS + LUA_MINSTACK };

void request_refuse(lua_State *L, const Request *request, const char *format, ...)
{
    Error error = {.kind = ERROR_INVALID_ARGUMENT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    raise_op_error(L, request->call.op->name, &error);
}

static const char *push_valid_names(lua_State *L, const Operator *op)
{
    luaL_Buffer names;
    luaL_buffinit(L, &names);
    for (int i = 0; op->inputs[i].name; i++) {
        luaL_addstring(&names, i ? ", " : "the inputs are ");
        luaL_addstring(&names, op->inputs[i].name);
    }
    for (int i = 0; op->attrs[i].name; i++) {
        luaL_addstring(&names, i ? ", " : "; the attributes are ");
        luaL_addstring(&names, op->attrs[i].name);
    }
    if (!op->attrs[0].name) luaL_addstring(&names, "; there are no attributes");
    luaL_pushresult(&names);
    return lua_tostring(L, -1);
}

static int *place_at_position(lua_State *L, Request *request, lua_Integer position)
{
    int count = slot_count(request->call.op->inputs);
    if (position < 1 || position > count)
        request_refuse(L, request, "there is no input at position %lld: %s", position,
                       push_valid_names(L, request->call.op));
    return &request->inputs[position - 1];
}

static int *place_of_key(lua_State *L, Request *request, int key)
{
    const Operator *op = request->call.op;
    if (lua_isinteger(L, key)) return place_at_position(L, request, lua_tointeger(L, key));
    const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : describe_value(L, key);
    for (int i = 0; op->attrs[i].name; i++)
        if (strcmp(name, op->attrs[i].name) == 0) return &request->attrs[i];
    for (int i = 0; op->inputs[i].name; i++)
        if (strcmp(name, op->inputs[i].name) == 0) return &request->inputs[i];
    if (strcmp(name, "kernel") == 0) return &request->kernel;
    if (strcmp(name, "outputs") == 0) return &request->outputs;
    request_refuse(L, request, "unknown attribute or input '%.60s': %s", name, push_valid_names(L, op));
}

/* Leaves each value on the stack. */
static void read_named(lua_State *L, int table, Request *request)
{
    lua_pushnil(L);
    while (lua_next(L, table)) {
        lua_insert(L, -2);
        int *place = place_of_key(L, request, -1);
        if (*place && lua_isinteger(L, -1))
            request_refuse(L, request, "an input must be a tensor, got a table; make one with tensor{...}");
        if (*place) request_refuse(L, request, "%s is given twice", lua_tostring(L, -1));
        *place = lua_gettop(L) - 1;
    }
}

void request_read(lua_State *L, const Operator *op, int first, int last, Request *request)
{
    luaL_checkstack(L, STACK_ROOM, NULL);
    request->call.op = op;
    memset(request->inputs, 0, sizeof request->inputs);
    memset(request->attrs, 0, sizeof request->attrs);
    request->kernel = request->outputs = 0;
    for (int index = first; index <= last; index++) {
        int type = lua_type(L, index);
        if (type == LUA_TTABLE) {
            read_named(L, index, request);
        } else if (type != LUA_TNIL) {
            int *place = place_at_position(L, request, index - first + 1);
            if (*place) request_refuse(L, request, "%s is given twice", op->inputs[index - first].name);
            *place = index;
        }
    }
}

static bool read_ints(lua_State *L, int index, AttrValue *value)
{
    if (!lua_istable(L, index)) return to_integer(L, index, &value->ints[0]);
    lua_Unsigned length = lua_rawlen(L, index);
    if (length > MAX_ATTR_LIST) return false;
    value->count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), value->count++) {
        lua_Integer position = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
        if (position < 1 || (lua_Unsigned)position > length) return false;
        if (!to_integer(L, -1, &value->ints[position - 1])) return false;
    }
    return (lua_Unsigned)value->count == length;
}

static bool read_attr(lua_State *L, int index, AttrType type, AttrValue *value)
{
    switch (type) {
    case ATTR_INT: return to_integer(L, index, &value->ints[0]);
    case ATTR_INTS: return read_ints(L, index, value);
    case ATTR_BOOL: value->ints[0] = lua_toboolean(L, index); return lua_isboolean(L, index);
    case ATTR_FLOAT: return lua_type(L, index) == LUA_TNUMBER;
    default: return lua_type(L, index) == LUA_TSTRING;
    }
}

static void read_attrs(lua_State *L, Request *request)
{
    static const char *const wanted[ATTR_TYPE_COUNT] = {
        "an integer", "a list of at most 64 integers", "a boolean", "a number", "a string",
    };
    const Attr *attrs = request->call.op->attrs;
    for (int i = 0; attrs[i].name; i++) {
        AttrValue *value = &request->call.attrs[i];
        int index = request->attrs[i], top = lua_gettop(L);
        value->count = 1;
        value->ints[0] = attrs[i].fallback;
        if (!index && attrs[i].required)
            request_refuse(L, request, "attribute %s is required", attrs[i].name);
        if (!index || read_attr(L, index, attrs[i].type, value)) continue;
        bool in_list = lua_gettop(L) > top;
        request_refuse(L, request, "attribute %s must be %s, got %s%s", attrs[i].name, wanted[attrs[i].type],
                       in_list ? "a table holding " : "", describe_value(L, in_list ? -1 : index));
    }
}

/* Replaces a number among the inputs with a tensor of rank 0 in the first input's dtype. */
static const Tensor *number_as_tensor(lua_State *L, Request *request, int slot, Scalar number)
{
    const Tensor *first = request->call.in[0];
    DType dtype = first ? first->dtype : DTYPE_FLOAT64;
    Tensor *tensor = push_tensor(L, dtype, &(Shape){.rank = 0});
    bool is_mistyped = number.kind == KIND_BOOL && dtype != DTYPE_BOOL;
    if (dtype_is_float(dtype) && !is_mistyped) {
        scalar_store_rounded(number, dtype, tensor->data, 0);
    } else if (is_mistyped || !scalar_store(number, dtype, tensor->data, 0)) {
        const Slot *slots = request->call.op->inputs;
        request_refuse(L, request, "%s must fit %s, the dtype of %s, got %s", slots[slot].name,
                       dtype_name(dtype), slots[0].name, describe_value(L, request->inputs[slot]));
    }
    request->inputs[slot] = lua_gettop(L);
    return tensor;
}

static const Tensor *read_input(lua_State *L, Request *request, int slot)
{
    int index = request->inputs[slot];
    if (!index) return NULL;
    const Tensor *tensor = to_tensor(L, index);
    if (tensor) return tensor;
    const Slot *declared = &request->call.op->inputs[slot];
    Scalar number;
    if (declared->takes_number && to_scalar(L, index, &number))
        return number_as_tensor(L, request, slot, number);
    request_refuse(L, request, "input %s must be a tensor, got %s", declared->name, describe_value(L, index));
}

static void plan_tensors(lua_State *L, Request *request)
{
    Call *call = &request->call;
    Error error;
    if (!plan_inputs(call, &error)) raise_op_error(L, call->op->name, &error);
    read_attrs(L, request);
    if (!call->op->infer) return;
    if (!call->op->infer(call, request->shapes, &error)) raise_op_error(L, call->op->name, &error);
    for (int i = 0; call->op->outputs[i].name; i++) call->out[i] = NULL;
}

void request_plan(lua_State *L, Request *request)
{
    Call *call = &request->call;
    call->has_data = true;
    call->dtype = DTYPE_BOOL;
    request->on_array = call->op->arrays && request->inputs[0] && array_length(L, request->inputs[0]) >= 0;
    if (request->on_array) {
        Error error;
        read_attrs(L, request);
        if (!call->op->arrays->check(call, &error)) raise_op_error(L, call->op->name, &error);
        return;
    }
    for (int i = 0; call->op->inputs[i].name; i++) call->in[i] = read_input(L, request, i);
    plan_tensors(L, request);
}

void request_infer(lua_State *L, Request *request, Tensor holders[MAX_SLOTS])
{
    Call *call = &request->call;
    call->has_data = request->on_array = false;
    call->dtype = DTYPE_FLOAT64;
    for (int i = 0; call->op->inputs[i].name; i++) {
        int index = request->inputs[i];
        call->in[i] = index ? &holders[i] : NULL;
        if (!index) continue;
        const Tensor *tensor = to_tensor(L, index);
        Shape shape;
        Error error;
        if (!tensor && !to_shape(L, index, true, &shape, &error))
            request_refuse(L, request, "%s: %s", call->op->inputs[i].name, error.message);
        holders[i] = tensor_over(NULL, call->dtype, tensor ? &tensor->shape : &shape);
    }
    plan_tensors(L, request);
}

static void push_array_output(lua_State *L, const Request *request)
{
    int64_t count = array_length(L, request->inputs[0]);
    lua_createtable(L, (int)count, 0);
    for (int64_t i = 0; i < count; i++) {
        push_array_item(L, request->inputs[0], request->call.op->arrays->source(i, count));
        push_copy(L, -1);
        lua_rawseti(L, -3, i + 1);
        lua_pop(L, 1);
    }
    wrap_array(L);
}

void request_push_output(lua_State *L, Request *request, int slot)
{
    if (request->on_array) {
        push_array_output(L, request);
        return;
    }
    const Slot *declared = &request->call.op->outputs[slot];
    request->call.out[slot] =
        push_tensor(L, slot_dtype(declared, request->call.dtype), &request->shapes[slot]);
    if (declared->shares_lod) share_lod(L, -1, request->inputs[0]);
}

static bool overlaps_another(const Call *call, int output)
{
    for (int i = 0; call->op->inputs[i].name; i++)
        if (call->in[i] && tensors_overlap(call->out[output], call->in[i])) return true;
    for (int i = 0; i < output; i++)
        if (tensors_overlap(call->out[output], call->out[i])) return true;
    return false;
}

void request_adopt_outputs(lua_State *L, Request *request, int index)
{
    const Slot *slots = request->call.op->outputs;
    luaL_checktype(L, index, LUA_TTABLE);
    for (int i = 0; slots[i].name; i++) {
        lua_pushstring(L, slots[i].name);
        lua_rawget(L, index);
        Tensor *tensor = request->call.out[i] = to_tensor(L, -1);
        if (request->on_array || !tensor || tensor->read_only ||
            tensor->dtype != slot_dtype(&slots[i], request->call.dtype) ||
            !shapes_agree(&tensor->shape, &request->shapes[i]))
            request_refuse(L, request, "output %s is not the tensor that was planned", slots[i].name);
        if (overlaps_another(&request->call, i))
            request_refuse(L, request, "output %s overlaps another tensor of the call", slots[i].name);
    }
}

Kernel *builtin_kernel(const Operator *op, const char *name)
{
    if (strcmp(name, "tuned") == 0) return op->tuned[isa_in_use];
    return strcmp(name, "reference") == 0 ? op->reference : NULL;
}
