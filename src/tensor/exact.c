#include "tensor/exact.h"

static uint64_t magnitude(Wide value)
{
    return (uint64_t)(value < 0 ? -value : value);
}

static bool power_of(uint64_t base, uint64_t exponent, uint64_t *power)
{
    for (*power = 1; exponent; exponent >>= 1) {
        if (exponent & 1 && __builtin_mul_overflow(*power, base, power)) return false;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return false;
    }
    return true;
}

ALWAYS_INLINE bool map_as(DType dtype, Operation operation, void *out, const void *const *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        Wide a = wide_load(dtype, in[0], i), b = wide_load(dtype, in[1], i);
        uint64_t size;
        bool fits = operation == OP_POWER ? b >= 0 && power_of(magnitude(a), (uint64_t)b, &size)
                                          : !__builtin_mul_overflow(magnitude(a), magnitude(b), &size);
        bool negative = operation == OP_POWER ? (a < 0) & (b & 1) : (a < 0) != (b < 0);
        if (!fits || !wide_store(((Wide)size ^ -(Wide)negative) + negative, dtype, out, i)) return false;
    }
    return true;
}

bool exact_map(Operation operation, DType dtype, void *out, const void *const *in, int64_t count)
{
    return dtype == DTYPE_INT64 ? map_as(DTYPE_INT64, operation, out, in, count)
                                : map_as(dtype, operation, out, in, count);
}

ALWAYS_INLINE bool divide_as(DType dtype, bool modulo, void *out, const void *const *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        Wide a = wide_load(dtype, in[0], i), b = wide_load(dtype, in[1], i);
        if (b == 0) return false;
        Wide quotient = magnitude(a) / magnitude(b);
        if ((a < 0) != (b < 0)) quotient = -quotient - (magnitude(a) % magnitude(b) != 0);
        if (!wide_store(modulo ? a - quotient * b : quotient, dtype, out, i)) return false;
    }
    return true;
}

bool exact_divide(Operation operation, DType dtype, void *out, const void *const *in, int64_t count)
{
    bool modulo = operation == OP_MODULO;
    return dtype == DTYPE_INT64 ? divide_as(DTYPE_INT64, modulo, out, in, count)
                                : divide_as(dtype, modulo, out, in, count);
}
