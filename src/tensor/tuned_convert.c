/* There are loops to and from float64, float32 and int64, and between bytes and int32. Any other pair goes
 * through one of the first three. */
#include "base/bits.h"
#include "tensor/convert.h"
#include "tensor/element.h"
#include "tensor/scalar.h"

ALWAYS_INLINE bool to_doubles(DType from, double *restrict out, const void *restrict in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = load_double(from, in, i);
    return true;
}

ALWAYS_INLINE bool to_floats(DType from, float *restrict out, const void *restrict in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = load_float(from, in, i);
    return true;
}

ALWAYS_INLINE bool to_int64s(DType from, int64_t *restrict out, const void *restrict in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = load_integer(from, in, i);
    return true;
}

ALWAYS_INLINE bool to_int32s(DType from, int32_t *restrict out, const void *restrict in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = (int32_t)load_integer(from, in, i);
    return true;
}

ALWAYS_INLINE bool from_int32s(DType to, void *restrict out, const uint32_t *restrict in, int64_t count)
{
    uint32_t lowest = (uint32_t)integer_lowest(to), seen = 0;
    for (int64_t i = 0; i < count; i++) {
        store_bits(integer_size(to), out, i, in[i]);
        seen |= in[i] - lowest;
    }
    return seen <= (uint32_t)integer_highest(to) - lowest;
}

ALWAYS_INLINE bool from_int64s(DType to, void *restrict out, const int64_t *restrict in, int64_t count)
{
    uint64_t lowest = (uint64_t)integer_lowest(to), seen = 0;
    for (int64_t i = 0; i < count; i++) {
        store_bits(integer_size(to), out, i, (uint64_t)in[i]);
        seen |= (uint64_t)in[i] - lowest;
    }
    return seen <= integer_highest(to) - lowest;
}

static bool top_bits_clear(const uint64_t *words, int64_t count)
{
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) seen |= words[i];
    return seen <= INT64_MAX;
}

ALWAYS_INLINE bool doubles_to_integers(DType to, void *restrict out, const double *restrict in, int64_t count)
{
    double lowest = (double)integer_lowest(to), beyond = (double)integer_highest(to) + 1;
    uint64_t refused = 0;
    for (int64_t i = 0; i < count; i++) {
        double safe = blend_doubles(-(uint64_t)((in[i] >= lowest) & (in[i] < beyond)), in[i], 0);
        if (to == DTYPE_UINT64) {
            ((uint64_t *)out)[i] = (uint64_t)safe;
        } else {
            ((int64_t *)out)[i] = (int64_t)safe;
        }
        refused |= load_double(to, out, i) != in[i];
    }
    return !refused;
}

static bool doubles_to_floats(float *restrict out, const double *restrict in, int64_t count)
{
    uint32_t infinite = 0;
    for (int64_t i = 0; i < count; i++) {
        out[i] = (float)in[i];
        infinite |= fabsf(out[i]) == INFINITY;
    }
    for (int64_t i = 0; infinite && i < count; i++)
        if (isinf(out[i]) && !isinf(in[i])) return false;
    return true;
}

/* The least float that rounds past the dtype's largest number. */
ALWAYS_INLINE float overflow_threshold(DType dtype)
{
    switch (dtype) {
    case DTYPE_FLOAT8_E4M3FN: return 0x1.d00002p8F; /* 464 itself is a tie, and goes down */
    case DTYPE_FLOAT8_E5M2: return 0x1.ep15F;
    case DTYPE_FLOAT16: return 0x1.ffep15F;
    default: return 0x1.ffp127F;
    }
}

ALWAYS_INLINE bool narrow_floats_to(DType to, void *restrict out, const float *restrict in, int64_t count)
{
    uint32_t refused = 0;
    for (int64_t i = 0; i < count; i++) {
        store_narrow_float(to, out, i, in[i]);
        bool is_held_infinity = dtype_has_infinity(to) & (fabsf(in[i]) == INFINITY);
        refused |= (fabsf(in[i]) >= overflow_threshold(to)) & !is_held_infinity;
    }
    return !refused;
}

static bool widen(DType from, double *out, const void *in, int64_t count)
{
    switch (from) {
        INTEGER_CASES(to_doubles, out, in, count);
        NARROW_FLOAT_CASES(to_doubles, out, in, count);
    default: return to_doubles(DTYPE_FLOAT32, out, in, count);
    }
}

static bool make_floats(DType from, float *out, const void *in, int64_t count)
{
    switch (from) {
        INTEGER_CASES(to_floats, out, in, count);
        NARROW_FLOAT_CASES(to_floats, out, in, count);
    default: return doubles_to_floats(out, in, count);
    }
}

static bool make_int64s(DType from, int64_t *out, const void *in, int64_t count)
{
    switch (from) {
        NARROW_INTEGER_CASES(to_int64s, out, in, count);
    default: return doubles_to_integers(DTYPE_INT64, out, in, count);
    }
}

static bool narrow_int64s(DType to, void *out, const int64_t *in, int64_t count)
{
    switch (to) {
        NARROW_INTEGER_CASES(from_int64s, out, in, count);
    default:
        memcpy(out, in, (size_t)count * sizeof *in);
        return to == DTYPE_INT64 || top_bits_clear(out, count);
    }
}

static bool narrow_floats(DType to, void *out, const float *in, int64_t count)
{
    switch (to) {
        NARROW_FLOAT_CASES(narrow_floats_to, out, in, count);
    default: return false;
    }
}

static bool narrow_doubles(DType to, void *out, const double *in, int64_t count)
{
    Block odd;
    for (int64_t i = 0; i < count; i++) odd.floats[i] = float_rounded_to_odd(in[i]);
    return narrow_floats(to, out, odd.floats, count);
}

/* Through float32 these would round twice. */
static bool wide_integers_to_bfloat16(void *out, DType from, const void *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        scalar_store_rounded(scalar_load(from, in, i), DTYPE_BFLOAT16, out, i);
    return true;
}

static bool convert_block(DType to, void *out, DType from, const void *in, int64_t count)
{
    if (dtype_is_float(to) && from == DTYPE_FLOAT64) return narrow_doubles(to, out, in, count);
    if (to == DTYPE_BFLOAT16 && dtype_size(from) >= 4) return wide_integers_to_bfloat16(out, from, in, count);
    DType middle = dtype_is_float(to) ? DTYPE_FLOAT32 : DTYPE_INT64;
    if (!dtype_is_float(to) && dtype_is_float(from) && from != DTYPE_FLOAT64) middle = DTYPE_FLOAT64;
    Block block;
    return TUNED(convert_elements)(middle, &block, from, in, count) &&
           TUNED(convert_elements)(to, out, middle, &block, count);
}

bool TUNED(convert_elements)(DType to, void *restrict out, DType from, const void *restrict in, int64_t count)
{
    if (to == from) {
        memcpy(out, in, (size_t)count * (size_t)dtype_size(to));
        return true;
    }
    if (to == DTYPE_FLOAT64) return widen(from, out, in, count);
    if (to == DTYPE_FLOAT32) return make_floats(from, out, in, count);
    if (dtype_is_float(to)) {
        if (from == DTYPE_FLOAT32) return narrow_floats(to, out, in, count);
    } else if (from == DTYPE_INT64 || from == DTYPE_UINT64) {
        return narrow_int64s(to, out, in, count) && (from == DTYPE_INT64 || top_bits_clear(in, count));
    } else if (to == DTYPE_INT64 && (from == DTYPE_FLOAT64 || !dtype_is_float(from))) {
        return make_int64s(from, out, in, count);
    } else if (to == DTYPE_UINT64 && from == DTYPE_FLOAT64) {
        return doubles_to_integers(DTYPE_UINT64, out, in, count);
    }
    if (to == DTYPE_INT32 && from == DTYPE_UINT8) return to_int32s(DTYPE_UINT8, out, in, count);
    if (to == DTYPE_INT32 && from == DTYPE_INT8) return to_int32s(DTYPE_INT8, out, in, count);
    if (from == DTYPE_INT32 && to == DTYPE_UINT8) return from_int32s(DTYPE_UINT8, out, in, count);
    if (from == DTYPE_INT32 && to == DTYPE_INT8) return from_int32s(DTYPE_INT8, out, in, count);
    bool fits = true;
    for (int64_t i = 0; i < count; i += BLOCK)
        fits &= convert_block(to, element_at(to, out, i), from, element_at(from, in, i),
                              min_i64(BLOCK, count - i));
    return fits;
}
