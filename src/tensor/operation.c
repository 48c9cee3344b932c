#include "tensor/operation.h"

#include "tensor/element.h"

static DType promote_float(DType real, DType other)
{
    int size = dtype_is_float(other) ? dtype_size(other) : 2 * dtype_size(other);
    /* Neither of two floats of one size holds the other. */
    if (dtype_is_float(other) && size == dtype_size(real)) size *= 2;
    if (size <= dtype_size(real)) return real;
    return size == 2 ? DTYPE_FLOAT16 : size == 4 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

/* The enumeration runs from bool through the unsigned and the signed to the floats, each by size. */
DType dtype_promote(DType a, DType b)
{
    DType lower = a < b ? a : b, higher = a < b ? b : a;
    if (lower == higher || lower == DTYPE_BOOL) return higher;
    if (dtype_is_float(higher)) return promote_float(higher, lower);
    if (dtype_is_signed(lower) == dtype_is_signed(higher) || dtype_size(higher) > dtype_size(lower))
        return higher;
    return lower == DTYPE_UINT64 ? DTYPE_FLOAT64 : (DType)(lower - DTYPE_UINT8 + DTYPE_INT16);
}

DType dtype_promote_number(DType dtype, DTypeKind number)
{
    if (number == KIND_BOOL || dtype_is_float(dtype)) return dtype;
    if (number == KIND_FLOAT) return DTYPE_FLOAT64;
    return dtype == DTYPE_BOOL ? DTYPE_INT64 : dtype;
}

DType operation_dtype(Operation operation, DType promoted)
{
    if (operation_needs_floats(operation) && !dtype_is_float(promoted)) return DTYPE_FLOAT64;
    bool needs_numbers = operation == OP_POWER || operation_divides_down(operation);
    return needs_numbers && promoted == DTYPE_BOOL ? DTYPE_INT8 : promoted;
}
