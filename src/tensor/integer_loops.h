/* The loops for integers of BITS bits, included once for each width. Signed and unsigned share them: `sign`
 * is the top bit or 0, and flipping it turns the signed order into the unsigned one. */
#include "tensor/element.h"
#include "tensor/exact.h"
#include "tensor/loops.h"

#define SIZED(name) PASTE(name, BITS)
#define WORD_OF(bits) uint##bits##_t
#define EXPANDED_WORD_OF(bits) WORD_OF(bits)
#define Word EXPANDED_WORD_OF(BITS)

ALWAYS_INLINE Word SIZED(sign_of)(DType dtype)
{
    return (Word)((Word)dtype_is_signed(dtype) << (BITS - 1));
}

ALWAYS_INLINE Word SIZED(larger)(Word a, Word b)
{
    return a > b ? a : b;
}

/* All ones if the value is negative. */
ALWAYS_INLINE Word SIZED(negative)(Word value, Word sign)
{
    return value & sign ? (Word)-1 : 0;
}

/* The top bits of `carries` tell of unsigned overflow, and those of `flips` of signed. */
ALWAYS_INLINE bool SIZED(add)(bool subtract, Word sign, Word *restrict out, const Word *a, const Word *b,
                              int64_t count)
{
    Word carries = 0, flips = 0;
    for (int64_t i = 0; i < count; i++) {
        out[i] = (Word)(subtract ? a[i] - b[i] : a[i] + b[i]);
        Word term = subtract ? out[i] : a[i], sum = subtract ? a[i] : out[i];
        carries |= (Word)((term & b[i]) | ((term | b[i]) & ~sum));
        flips |= (Word)((term ^ sum) & (b[i] ^ sum));
    }
    return !((sign ? flips : carries) >> (BITS - 1));
}

/* At least the larger of two. Vectors of 64-bit words have no quick maximum, and those words have room. */
ALWAYS_INLINE Word SIZED(at_least)(Word a, Word b)
{
    return BITS == 64 ? a | b : SIZED(larger)(a, b);
}

/* True if even the largest factors could not have overflowed. */
static bool SIZED(multiply)(Word sign, Word *restrict out, const Word *a, const Word *b, int64_t count)
{
    Word most_a = 0, most_b = 0, product;
    for (int64_t i = 0; i < count; i++) {
        out[i] = (Word)(1U * a[i] * b[i]);
        most_a = SIZED(at_least)(most_a, a[i] & sign ? (Word)-a[i] : a[i]);
        most_b = SIZED(at_least)(most_b, b[i] & sign ? (Word)-b[i] : b[i]);
    }
    return !__builtin_mul_overflow(most_a, most_b, &product) && !(product & sign);
}

/* Negates all elements, or only the negative ones. */
static bool SIZED(negate)(bool all, Word sign, Word *restrict out, const Word *in, int64_t count)
{
    Word always = all ? (Word)-1 : 0, both = 0;
    for (int64_t i = 0; i < count; i++) {
        Word flip = SIZED(negative)(in[i], sign) | always;
        out[i] = (Word)((in[i] ^ flip) - flip);
        both |= in[i] & out[i];
    }
    /* A number and its negation share their lowest set bit, and the top bit only for the lowest number. */
    return sign ? !(both & sign) : !(both & always);
}

static bool SIZED(signum)(Word sign, Word *restrict out, const Word *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = SIZED(negative)(in[i], sign) | (in[i] != 0);
    return true;
}

/* What to flip so that the wanted one of two elements is the larger. */
ALWAYS_INLINE Word SIZED(order_of)(Operation operation, Word sign)
{
    return operation == OP_MAXIMUM ? sign : (Word)~sign;
}

static bool SIZED(extreme)(Word order, Word *restrict out, const Word *a, const Word *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = SIZED(larger)(a[i] ^ order, b[i] ^ order) ^ order;
    return true;
}

static bool SIZED(clamp)(Word sign, Word *restrict out, const void *const *in, int64_t count)
{
    const Word *x = in[0], *low = in[1], *high = in[2];
    for (int64_t i = 0; i < count; i++) {
        Word raised = SIZED(larger)(x[i] ^ sign, low[i] ^ sign), limit = high[i] ^ sign;
        out[i] = (raised < limit ? raised : limit) ^ sign;
    }
    return true;
}

static bool SIZED(where)(Word *restrict out, const uint8_t *mask, const Word *yes, const Word *no,
                         int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = no[i] ^ ((yes[i] ^ no[i]) & (Word) - (Word)mask[i]);
    return true;
}

static bool SIZED(less)(uint8_t invert, Word sign, uint8_t *restrict out, const Word *a, const Word *b,
                        int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = ((Word)(a[i] ^ sign) < (Word)(b[i] ^ sign)) ^ invert;
    return true;
}

static bool SIZED(equal)(uint8_t invert, uint8_t *restrict out, const Word *a, const Word *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = (a[i] == b[i]) ^ invert;
    return true;
}

ALWAYS_INLINE bool SIZED(logic)(Operation operation, Word *restrict out, const Word *a, const Word *b,
                                int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = operation == OP_AND ? a[i] & b[i] : operation == OP_OR ? a[i] | b[i] : a[i] ^ b[i];
    return true;
}

static bool SIZED(complement)(Word used_bits, Word *restrict out, const Word *in, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = in[i] ^ used_bits;
    return true;
}

/* Unlike C's, a shift by the width or more is defined. False if a distance is negative. */
ALWAYS_INLINE bool SIZED(shift)(Operation operation, Word sign, Word *restrict out, const Word *in,
                                const Word *distances, int64_t count)
{
    Word seen = 0;
    for (int64_t i = 0; i < count; i++) {
        Word fill = operation == OP_SHIFT_RIGHT ? SIZED(negative)(in[i], sign) : 0;
        Word bits = distances[i] < BITS ? in[i] ^ fill : 0, distance = distances[i] % BITS;
        out[i] = (Word)(operation == OP_SHIFT_RIGHT ? bits >> distance : bits << distance) ^ fill;
        seen |= distances[i];
    }
    return !(seen & sign);
}

static bool SIZED(map)(Operation operation, DType dtype, void *out, const void *const *in, int64_t count)
{
    Word sign = SIZED(sign_of)(dtype);
    switch (operation) {
        CASE_FOR(OP_AND, SIZED(logic), out, in[0], in[1], count);
        CASE_FOR(OP_OR, SIZED(logic), out, in[0], in[1], count);
        CASE_FOR(OP_XOR, SIZED(logic), out, in[0], in[1], count);
        CASE_FOR(OP_SHIFT_LEFT, SIZED(shift), sign, out, in[0], in[1], count);
        CASE_FOR(OP_SHIFT_RIGHT, SIZED(shift), sign, out, in[0], in[1], count);
    case OP_ADD: return SIZED(add)(false, sign, out, in[0], in[1], count);
    case OP_SUBTRACT: return SIZED(add)(true, sign, out, in[0], in[1], count);
    case OP_MULTIPLY:
        return SIZED(multiply)(sign, out, in[0], in[1], count) || exact_map(operation, dtype, out, in, count);
    case OP_POWER: return exact_map(operation, dtype, out, in, count);
    case OP_FLOOR_DIVIDE:
    case OP_MODULO: return exact_divide(operation, dtype, out, in, count);
    case OP_COMPLEMENT: return SIZED(complement)(dtype == DTYPE_BOOL ? 1 : (Word)-1, out, in[0], count);
    case OP_NEGATE:
    case OP_ABS: return SIZED(negate)(operation == OP_NEGATE, sign, out, in[0], count);
    case OP_SIGN: return SIZED(signum)(sign, out, in[0], count);
    case OP_MAXIMUM:
    case OP_MINIMUM: return SIZED(extreme)(SIZED(order_of)(operation, sign), out, in[0], in[1], count);
    case OP_CLAMP: return SIZED(clamp)(sign, out, in, count);
    case OP_WHERE: return SIZED(where)(out, in[0], in[1], in[2], count);
    case OP_LESS: return SIZED(less)(0, sign, out, in[0], in[1], count);
    case OP_LESS_EQUAL: return SIZED(less)(1, sign, out, in[1], in[0], count);
    case OP_EQUAL:
    case OP_NOT_EQUAL: return SIZED(equal)(operation == OP_NOT_EQUAL, out, in[0], in[1], count);
    case OP_IS_NAN:
    case OP_IS_FINITE: memset(out, operation == OP_IS_FINITE, (size_t)count); return true;
    default: memcpy(out, in[0], (size_t)count * sizeof(Word)); return true; /* an integer is round already */
    }
}

/* The halves of the words are summed apart, which leaves room for the carries. */
ALWAYS_INLINE Wide SIZED(sum)(Word sign, const Word *in, int64_t count)
{
    uint64_t upper = 0, lower = 0;
    for (int64_t i = 0; i < count; i++) {
        upper += (uint64_t)(in[i] ^ sign) >> 32;
        lower += (uint32_t)(in[i] ^ sign);
    }
    return ((Wide)upper << 32) + lower - (Wide)sign * count;
}

static bool SIZED(fold)(Operation operation, DType dtype, void *out, const void *in, int64_t runs,
                        int64_t length)
{
    Word sign = SIZED(sign_of)(dtype), order = SIZED(order_of)(operation, sign), *results = out;
    const Word *run = in;
    for (int64_t r = 0; r < runs; r++, run += length) {
        if (BITS == 64 && operation == OP_ADD) {
            Wide sum = SIZED(sum)(sign, run, length);
            if ((sum + sign) >> 64) return false;
            results[r] = (Word)sum;
            continue;
        }
        Word best = 0;
        for (int64_t i = 0; i < length; i++) best = SIZED(larger)(best, run[i] ^ order);
        results[r] = best ^ order;
    }
    return true;
}

static void SIZED(locate)(Operation operation, DType dtype, int64_t *out, const void *in, int64_t runs,
                          int64_t length)
{
    Word extremes[LOCATED_RUNS];
    SIZED(fold)(operation, dtype, extremes, in, runs, length);
    for (int64_t r = 0; r < runs; r++) {
        const Word *run = (const Word *)in + r * length, *found = run;
        while (*found != extremes[r]) found++;
        out[r] = found - run;
    }
}

const Loops TUNED(SIZED(loops)) = {SIZED(map), SIZED(fold), SIZED(locate)};

#undef BITS
