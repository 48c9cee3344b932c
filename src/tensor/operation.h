/* The elementwise operations, and NumPy's rules for their dtypes. */
#pragma once

#include "tensor/dtype.h"

typedef enum {
    /* Those up to OP_LAST_ROUNDING round a floating result; the rest are exact. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_POWER,
    OP_DIVIDE,
    OP_CUBE, /* stands in for a common power */
    OP_SQRT,
    OP_EXP,
    OP_EXPM1,
    OP_LOG,
    OP_LOG1P,
    OP_TANH,
    OP_ERF,
    OP_SIN,
    OP_COS,
    OP_LAST_ROUNDING = OP_COS,
    OP_NEGATE,
    OP_ABS,
    OP_SIGN,
    OP_FLOOR,
    OP_CEIL,
    OP_ROUND,
    OP_TRUNC,
    OP_MAXIMUM,
    OP_MINIMUM,
    OP_CLAMP,
    OP_WHERE,
    /* These two round the quotient down, as Lua does. On floats they can also round their result. */
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    /* These work on bits. */
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_COMPLEMENT,
    /* These give bools. */
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_IS_NAN,
    OP_IS_FINITE,
    OP_COUNT,
} Operation;

static inline bool operation_needs_floats(Operation operation)
{
    return operation >= OP_DIVIDE && operation <= OP_COS;
}

static inline bool operation_works_on_bits(Operation operation)
{
    return operation >= OP_AND && operation <= OP_COMPLEMENT;
}

static inline bool operation_shifts(Operation operation)
{
    return operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT;
}

static inline bool operation_divides_down(Operation operation)
{
    return operation == OP_FLOOR_DIVIDE || operation == OP_MODULO;
}

static inline bool operation_gives_bools(Operation operation)
{
    return operation >= OP_LESS;
}

static inline int operation_arity(Operation operation)
{
    if (operation == OP_CLAMP || operation == OP_WHERE) return 3;
    if (operation >= OP_FLOOR_DIVIDE && operation <= OP_SHIFT_RIGHT) return 2;
    bool compares = operation >= OP_LESS && operation <= OP_NOT_EQUAL;
    return operation <= OP_DIVIDE || operation == OP_MAXIMUM || operation == OP_MINIMUM || compares ? 2 : 1;
}

/* The smallest dtype that holds both, or float64. */
DType dtype_promote(DType a, DType b);

/* A plain number changes a tensor's dtype only if it is of a higher kind. */
DType dtype_promote_number(DType dtype, DTypeKind number);

/* The dtype that an operation works in, given the promoted one of its operands. */
DType operation_dtype(Operation operation, DType promoted);
