/* Arithmetic, functions and comparisons, on tensors, nested lists and numbers. */
#include "tensor/elementwise.h"
#include "bind/tensor/parts.h"
#include "tensor/layout.h"

/* Operands that are no tensors stand in as tensors of rank 0. */
typedef struct {
    int first, count; /* on the stack */
    const Tensor *tensors[MAX_OPERANDS];
    Tensor numbers[MAX_OPERANDS];
    uint64_t elements[MAX_OPERANDS];
} Operands;

Tensor *check_tensor_or_list(lua_State *L, int index)
{
    if (lua_istable(L, index)) {
        push_from_table(L, index, dtype_of_table(L, index));
        lua_replace(L, index);
    }
    return check_tensor(L, index);
}

/* Finds the tensors among the operands and the dtype that they promote to, but for any masks. */
static DType promote_operands(lua_State *L, Operands *operands, int masks)
{
    DType dtype = DTYPE_BOOL;
    for (int k = 0; k < operands->count; k++) {
        int index = operands->first + k;
        const Tensor *tensor = to_tensor(L, index);
        if (!tensor && lua_istable(L, index)) tensor = check_tensor_or_list(L, index);
        if (tensor && k >= masks) dtype = dtype_promote(dtype, tensor->dtype);
        operands->tensors[k] = tensor;
    }
    for (int k = masks; k < operands->count; k++) {
        if (operands->tensors[k]) continue;
        Scalar value;
        if (!to_element(L, operands->first + k, dtype, &value))
            raise_message(L, "expected a tensor or a number, got %s", describe_value(L, operands->first + k));
        dtype = dtype_promote_number(dtype, value.kind);
    }
    return dtype;
}

static void convert_number(lua_State *L, Operands *operands, int k, DType dtype)
{
    Error error;
    require_ok(L, store_element(L, operands->first + k, dtype, &operands->elements[k], 0, &error), &error);
    operands->numbers[k] = (Tensor){.dtype = dtype, .numel = 1, .data = &operands->elements[k]};
    operands->tensors[k] = &operands->numbers[k];
}

static void inherit_lod(lua_State *L, const Operands *operands, const Tensor *result)
{
    for (int k = 0; k < operands->count; k++) {
        if (!operands->tensors[k]->lod || !shapes_agree(&operands->tensors[k]->shape, &result->shape))
            continue;
        share_lod(L, -1, operands->first + k);
        return;
    }
}

/* A list, or a float such as 2 ^ 4, would make the result a float; here it takes the tensor's dtype. */
static void adopt_integer_dtype(lua_State *L, int first)
{
    int other = to_tensor(L, first) ? first + 1 : first;
    const Tensor *tensor = to_tensor(L, other == first ? first + 1 : first);
    bool is_float = lua_type(L, other) == LUA_TNUMBER && !lua_isinteger(L, other);
    if (!tensor || !(is_float || lua_istable(L, other)) || dtype_of_table(L, other) == DTYPE_BOOL) return;
    push_from_table(L, other, tensor->dtype == DTYPE_BOOL ? DTYPE_INT64 : tensor->dtype);
    lua_replace(L, other);
}

/* Pushes the result of an operation on the values from the positive index `first` on. */
static Tensor *push_elementwise(lua_State *L, Operation operation, int first)
{
    if (operation_works_on_bits(operation) && operation != OP_COMPLEMENT) adopt_integer_dtype(L, first);
    Operands operands;
    operands.count = operation_arity(operation);
    operands.first = first;
    DType dtype = operation_dtype(operation, promote_operands(L, &operands, operation == OP_WHERE));
    Shape shape;
    Error error;
    for (int k = 0; k < operands.count; k++) {
        if (!operands.tensors[k])
            convert_number(L, &operands, k, operation == OP_WHERE && k == 0 ? DTYPE_BOOL : dtype);
        const Shape *own = &operands.tensors[k]->shape;
        if (k == 0) {
            shape = *own;
        } else if (own->rank > 0) {
            require_ok(L, shape_broadcast(&shape, own, &error), &error);
        }
    }
    Tensor *result = push_tensor(L, operation_gives_bools(operation) ? DTYPE_BOOL : dtype, &shape);
    require_ok(L, tensor_elementwise(operation, dtype, result, operands.tensors, &error), &error);
    inherit_lod(L, &operands, result);
    return result;
}

const Tensor *replace_with_bools(lua_State *L, int index)
{
    const Tensor *tensor = check_tensor_or_list(L, index);
    if (tensor->dtype == DTYPE_BOOL) return tensor;
    lua_pushvalue(L, index);
    lua_pushinteger(L, 0);
    tensor = push_elementwise(L, OP_NOT_EQUAL, lua_gettop(L) - 1);
    lua_replace(L, index);
    lua_pop(L, 2);
    return tensor;
}

static int elementwise(lua_State *L)
{
    Operation operation = (Operation)function_variant(L);
    int arity = operation_arity(operation);
    /* Lua passes the operand of a unary operator twice. */
    if (lua_gettop(L) > arity && operation != OP_NEGATE && operation != OP_COMPLEMENT)
        raise_message(L, "too many arguments: expected %d, got %d", arity - 1, lua_gettop(L) - 1);
    push_elementwise(L, operation, 1);
    return 1;
}

static int clamp(lua_State *L)
{
    check_tensor(L, 1);
    lua_settop(L, 3);
    bool low = !lua_isnil(L, 2), high = !lua_isnil(L, 3);
    if (lua_type(L, 2) == LUA_TNUMBER && lua_type(L, 3) == LUA_TNUMBER && lua_compare(L, 3, 2, LUA_OPLT))
        raise_message(L, "low must not be above high, got %s and %s", lua_tostring(L, 2), lua_tostring(L, 3));
    if (!low && !high) raise_message(L, "expected a low bound, a high one, or both");
    if (!low) lua_remove(L, 2);
    push_elementwise(L, low && high ? OP_CLAMP : low ? OP_MAXIMUM : OP_MINIMUM, 1);
    return 1;
}

static int where(lua_State *L)
{
    lua_settop(L, 3);
    if (!lua_isboolean(L, 1)) replace_with_bools(L, 1);
    push_elementwise(L, OP_WHERE, 1);
    return 1;
}

void open_tensor_elementwise(lua_State *L, int module, int methods)
{
    static const char *const names[OP_COUNT] = {
        [OP_SQRT] = "sqrt",
        [OP_EXP] = "exp",
        [OP_EXPM1] = "expm1",
        [OP_LOG] = "log",
        [OP_LOG1P] = "log1p",
        [OP_TANH] = "tanh",
        [OP_ERF] = "erf",
        [OP_SIN] = "sin",
        [OP_COS] = "cos",
        [OP_ABS] = "abs",
        [OP_SIGN] = "sign",
        [OP_FLOOR] = "floor",
        [OP_CEIL] = "ceil",
        [OP_ROUND] = "round",
        [OP_TRUNC] = "trunc",
        [OP_MAXIMUM] = "maximum",
        [OP_MINIMUM] = "minimum",
        [OP_LESS] = "lt",
        [OP_LESS_EQUAL] = "le",
        [OP_GREATER] = "gt",
        [OP_GREATER_EQUAL] = "ge",
        [OP_EQUAL] = "eq",
        [OP_NOT_EQUAL] = "ne",
        [OP_IS_NAN] = "isnan",
        [OP_IS_FINITE] = "isfinite",
    };
    static const struct {
        const char *event, *name;
        Operation operation;
    } operators[] = {
        {"__add", "operator +", OP_ADD},
        {"__sub", "operator -", OP_SUBTRACT},
        {"__mul", "operator *", OP_MULTIPLY},
        {"__div", "operator /", OP_DIVIDE},
        {"__pow", "operator ^", OP_POWER},
        {"__unm", "negation", OP_NEGATE},
        {"__idiv", "operator //", OP_FLOOR_DIVIDE},
        {"__mod", "operator %", OP_MODULO},
        {"__band", "operator &", OP_AND},
        {"__bor", "operator |", OP_OR},
        {"__bxor", "operator ~", OP_XOR},
        {"__bnot", "complement", OP_COMPLEMENT},
        {"__shl", "operator <<", OP_SHIFT_LEFT},
        {"__shr", "operator >>", OP_SHIFT_RIGHT},
    };
    for (int operation = 0; operation < OP_COUNT; operation++) {
        if (!names[operation]) continue;
        push_named_function(L, elementwise, names[operation], operation);
        lua_setfield(L, methods, names[operation]);
    }
    push_tensor_metatable(L);
    for (int i = 0; i < COUNT_OF(operators); i++) {
        push_named_function(L, elementwise, operators[i].name, operators[i].operation);
        lua_setfield(L, -2, operators[i].event);
    }
    lua_pop(L, 1);
    add_functions(L, methods, (const luaL_Reg[]){{"clamp", clamp}, {NULL, NULL}});
    add_functions(L, module, (const luaL_Reg[]){{"where", where}, {NULL, NULL}});
}
