#include "tensor/encoding.h"

#include "base/parallel.h"
#include "tensor/scalar.h"

#include <inttypes.h>

enum { SWAP_GRAIN = 1 << 15, BOOL_BLOCK = 256, MORE_FOLLOWS = 0x80 };

static void swap_range(void *context, int64_t begin, int64_t end)
{
    const Tensor *tensor = context;
    uint16_t *two = tensor->data;
    uint32_t *four = tensor->data;
    uint64_t *eight = tensor->data;
    int size = dtype_size(tensor->dtype);
    for (int64_t i = begin; size == 2 && i < end; i++) two[i] = __builtin_bswap16(two[i]);
    for (int64_t i = begin; size == 4 && i < end; i++) four[i] = __builtin_bswap32(four[i]);
    for (int64_t i = begin; size == 8 && i < end; i++) eight[i] = __builtin_bswap64(eight[i]);
}

void tensor_swap_bytes(Tensor *tensor)
{
    parallel_for(tensor->numel, SWAP_GRAIN, swap_range, tensor);
}

ALWAYS_INLINE bool normalize_block(uint8_t *bytes, size_t size)
{
    uint8_t seen = 0;
    for (size_t i = 0; i < size; i++) seen |= bytes[i];
    if (seen <= 1) return false;
    for (size_t i = 0; i < size; i++) bytes[i] = bytes[i] != 0;
    return true;
}

bool tensor_normalize_bools(Tensor *tensor)
{
    uint8_t *bytes = tensor->data;
    size_t left = tensor_bytes(tensor);
    bool changed = false;
    /* Blocks of a constant size vectorise. */
    for (; left >= BOOL_BLOCK; left -= BOOL_BLOCK, bytes += BOOL_BLOCK)
        changed |= normalize_block(bytes, BOOL_BLOCK);
    return normalize_block(bytes, left) || changed;
}

int64_t varint_count(const uint8_t *bytes, size_t size)
{
    int64_t count = 0;
    for (size_t i = 0; i < size; i++) count += bytes[i] < MORE_FOLLOWS;
    return count;
}

/* False if it has more than 64 bits. The caller knows that it ends. */
static bool take_varint(const uint8_t **cursor, uint64_t *value)
{
    *value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        if (shift == 63 && byte > 1) return false;
        *value |= (uint64_t)(byte & ~MORE_FOLLOWS) << shift;
        if (byte < MORE_FOLLOWS) return true;
    }
}

static Scalar field_value(uint64_t bits, DType field)
{
    if (field == DTYPE_UINT64) return (Scalar){.kind = KIND_UNSIGNED, .natural = bits};
    /* Some writers give a negative int32 its own 32 bits, without extending the sign. */
    bool is_narrow = field == DTYPE_INT32 && bits <= UINT32_MAX;
    return (Scalar){.kind = KIND_SIGNED, .integer = is_narrow ? (int32_t)bits : (int64_t)bits};
}

bool tensor_from_varints(Tensor *tensor, const uint8_t *bytes, size_t size, DType field, Error *error)
{
    if (size > 0 && bytes[size - 1] >= MORE_FOLLOWS) return INVALID(error, "the last number is truncated");
    DType stored = tensor->dtype;
    if (dtype_is_narrow_float(stored)) stored = dtype_size(stored) == 1 ? DTYPE_UINT8 : DTYPE_UINT16;
    for (int64_t i = 0; i < tensor->numel; i++) {
        uint64_t bits;
        if (!take_varint(&bytes, &bits)) return INVALID(error, "number %" PRId64 " has more than 64 bits", i);
        Scalar value = field_value(bits, field);
        if (!scalar_store(value, stored, tensor->data, i))
            return INVALID(error, "number %" PRId64 " is %.17g, which does not fit %s", i,
                           scalar_to_double(value), dtype_name(tensor->dtype));
    }
    return true;
}
