#include "tensor/scalar.h"

#include "tensor/element.h"

Scalar scalar_load(DType dtype, const void *data, int64_t index)
{
    Scalar value = {.kind = dtype_info[dtype].kind};
    switch (dtype) {
    case DTYPE_BOOL:
    case DTYPE_UINT8: value.natural = ((const uint8_t *)data)[index]; break;
    case DTYPE_UINT16: value.natural = ((const uint16_t *)data)[index]; break;
    case DTYPE_UINT32: value.natural = ((const uint32_t *)data)[index]; break;
    case DTYPE_UINT64: value.natural = ((const uint64_t *)data)[index]; break;
    case DTYPE_INT8: value.integer = (int64_t)((const int8_t *)data)[index]; break;
    case DTYPE_INT16: value.integer = ((const int16_t *)data)[index]; break;
    case DTYPE_INT32: value.integer = ((const int32_t *)data)[index]; break;
    case DTYPE_INT64: value.integer = ((const int64_t *)data)[index]; break;
    default: value.real = load_double(dtype, data, index); break;
    }
    return value;
}

double scalar_to_double(Scalar value)
{
    if (value.kind == KIND_FLOAT) return value.real;
    return value.kind == KIND_SIGNED ? (double)value.integer : (double)value.natural;
}

/* A double that narrows as the value itself would: an integer's bits that do not fit leave a trace. */
static double to_double_for_narrowing(Scalar value)
{
    if (value.kind == KIND_FLOAT) return value.real;
    bool negative = value.kind == KIND_SIGNED && value.integer < 0;
    uint64_t magnitude = negative ? -value.natural : value.natural;
    if (magnitude >> 53 && magnitude & 0x7ff) magnitude = (magnitude & ~(uint64_t)0x7ff) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

void scalar_store_rounded(Scalar value, DType dtype, void *data, int64_t index)
{
    if (dtype == DTYPE_FLOAT64) {
        ((double *)data)[index] = scalar_to_double(value);
    } else if (dtype == DTYPE_FLOAT32) {
        ((float *)data)[index] = (float)to_double_for_narrowing(value);
    } else {
        store_narrow_float(dtype, data, index, float_rounded_to_odd(to_double_for_narrowing(value)));
    }
}

bool overflow_is_allowed;

static bool store_float(Scalar value, DType dtype, void *data, int64_t index)
{
    double real = scalar_to_double(value);
    if (!overflow_is_allowed && fabs(real) > dtype_info[dtype].largest &&
        (isfinite(real) || !dtype_has_infinity(dtype))) {
        _Alignas(double) char rounded[sizeof(double)];
        scalar_store_rounded(value, dtype, rounded, 0);
        if (!isfinite(scalar_load(dtype, rounded, 0).real)) return false;
    }
    scalar_store_rounded(value, dtype, data, index);
    return true;
}

static bool make_integral(Scalar *value)
{
    if (value->kind != KIND_FLOAT) return true;
    double real = value->real;
    if (real != floor(real) || real < -0x1p63 || real >= 0x1p64) return false;
    *value = real < 0 ? (Scalar){KIND_SIGNED, .integer = (int64_t)real}
                      : (Scalar){KIND_UNSIGNED, .natural = (uint64_t)real};
    return true;
}

static bool integer_fits(Scalar value, DType dtype)
{
    DTypeKind kind = dtype_info[dtype].kind;
    int bits = kind == KIND_BOOL ? 1 : 8 * dtype_size(dtype) - (kind == KIND_SIGNED);
    uint64_t largest = UINT64_MAX >> (64 - bits);
    if (value.kind == KIND_SIGNED && value.integer < 0)
        return kind == KIND_SIGNED && ~value.natural <= largest;
    return value.natural <= largest;
}

bool scalar_store(Scalar value, DType dtype, void *data, int64_t index)
{
    if (dtype_is_float(dtype)) return store_float(value, dtype, data, index);
    if (!make_integral(&value) || !integer_fits(value, dtype)) return false;
    switch (dtype_size(dtype)) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)value.natural; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)value.natural; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)value.natural; break;
    default: ((uint64_t *)data)[index] = value.natural; break;
    }
    return true;
}
