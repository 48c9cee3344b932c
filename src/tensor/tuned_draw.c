/* Only operations that IEEE 754 fixes to the bit appear here: no libm, and no fused multiply-add. */
#include "base/bits.h"
#include "tensor/convert.h"
#include "tensor/draw.h"
#include "tensor/element.h"

/* A word's top 53 bits as a fraction. Not every level has a vector conversion from 64-bit integers. */
ALWAYS_INLINE double fraction(uint64_t word)
{
    double last_bit = blend_doubles(-(word >> 11 & 1), 0x1p-53, 0);
    return (double_of_bits(bits_of_double(1) | word >> 12) - 1) + last_bit;
}

/* Keeps as many bits as the dtype does, so that nothing rounds up to 1. */
static void draw_uniform(double *out, int64_t count, Random random, DType dtype)
{
    uint64_t kept = -(uint64_t)(dtype_info[dtype].unit * 0x1p64);
    for (int64_t i = 0; i < count; i++) out[i] = fraction(random_next(&random) & kept);
}

/* For x in (0, 1]: x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
ALWAYS_INLINE double logarithm(double x)
{
    uint64_t biased = (bits_of_double(x) + (bits_of_double(1) - bits_of_double(M_SQRT1_2))) >> 52;
    double exponent = double_of_bits(bits_of_double(0x1p52) | biased) - (0x1p52 + 1023);
    double m = double_of_bits(bits_of_double(x) - ((biased - 1023) << 52));
    double s = (m - 1) / (m + 1), series = 0;
#pragma GCC unroll 8
    for (int k = 15; k >= 1; k -= 2) series = series * (s * s) + 2.0 / k;
    return exponent * M_LN2 + s * series;
}

/* Taylor's series, for an angle of at most pi / 4. */
ALWAYS_INLINE double sine(double angle)
{
    double series = 1;
#pragma GCC unroll 6
    for (int k = 12; k >= 2; k -= 2) series = 1 - series * (angle * angle * (1.0 / (k * (k + 1))));
    return angle * series;
}

/* Box and Muller's pairs. A word's low bits turn an angle in the first octant into one of the circle. */
static void draw_normal(double *out, int64_t count, Random random)
{
    int64_t pairs = divide_up(count, 2);
    double radii[BLOCK / 2];
    for (int64_t i = 0; i < pairs; i++)
        radii[i] =
            sqrt(-2 * logarithm(1 - fraction(random_word(random.key, random.position + 2 * (uint64_t)i))));
    for (int64_t i = 0; i < pairs; i++) {
        uint64_t word = random_word(random.key, random.position + 2 * (uint64_t)i + 1), swap = -(word & 1);
        double y = sine(fraction(word) * M_PI_4), x = sqrt(1 - y * y);
        out[2 * i] = double_of_bits(bits_of_double(radii[i] * blend_doubles(swap, y, x)) ^ word >> 1 << 63);
        out[2 * i + 1] =
            double_of_bits(bits_of_double(radii[i] * blend_doubles(swap, x, y)) ^ word >> 2 << 63);
    }
}

/* random_up_to in 32-bit halves. False in the rare case that a word might have to be redrawn. */
static bool draw_small_range(uint64_t *out, int64_t count, Random random, uint64_t lowest, uint32_t range)
{
    uint64_t rejections = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t word = random_next(&random);
        uint64_t upper = (word >> 32) * range + ((word & UINT32_MAX) * range >> 32);
        out[i] = lowest + (upper >> 32);
        rejections |= (upper & UINT32_MAX) - 1;
    }
    return rejections <= UINT32_MAX;
}

static void draw_integers(uint64_t *out, int64_t count, Random random, const Draw *draw)
{
    if (draw->span < UINT32_MAX &&
        draw_small_range(out, count, random, draw->lowest, (uint32_t)draw->span + 1))
        return;
    for (int64_t i = 0; i < count; i++)
        out[i] = draw->lowest + random_up_to(random_next(&random), draw->span);
}

static void draw_bits(DType dtype, void *out, int64_t count, Random random)
{
    Block block;
    uint64_t kept = dtype == DTYPE_BOOL ? 0x0101010101010101 : UINT64_MAX;
    int64_t bytes = count * dtype_size(dtype);
    for (int64_t i = 0; i < divide_up(bytes, 8); i++) block.words[i] = random_next(&random) & kept;
    memcpy(out, &block, (size_t)bytes);
}

void TUNED(draw_block)(DType dtype, void *out, int64_t count, Random random, const Draw *draw)
{
    Block block;
    DType drawn = DTYPE_FLOAT64;
    switch (draw->distribution) {
    case DRAW_BITS: draw_bits(dtype, out, count, random); return;
    case DRAW_UNIFORM: draw_uniform(block.reals, count, random, dtype); break;
    case DRAW_NORMAL: draw_normal(block.reals, count, random); break;
    case DRAW_INTEGERS:
        draw_integers(block.words, count, random, draw);
        drawn = dtype == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
        break;
    }
    TUNED(convert_elements)(dtype, out, drawn, &block, count);
}
