#include "base/bits.h"
#include "base/random.h"
#include "tensor/noise.h"

#include <math.h>

/* One of three independent numbers from a word: uniform in [0.5, 1) in magnitude, with a random sign. */
ALWAYS_INLINE double deviate(uint64_t word, int which)
{
    uint64_t bits = word << 21 * which;
    return double_of_bits(bits_of_double(0.5) | (bits & (uint64_t)1 << 63) | bits << 1 >> 44 << 32);
}

ALWAYS_INLINE double shaken(double value, double reach, uint64_t word, NoiseSettings settings)
{
    double size = fabs(value);
    double underflow = blend_doubles(-(uint64_t)((size > 0) & (size < settings.tiny)), settings.underflow, 0);
    double step =
        value * (settings.unit * deviate(word, 0)) + underflow * deviate(word, 1) + reach * deviate(word, 2);
    double moved = blend_doubles(-(uint64_t)((step != 0) & (size < INFINITY)), value + step, value);
    return blend_doubles(-(uint64_t)(fabs(moved) > settings.largest), copysign(INFINITY, moved), moved);
}

void TUNED(shake)(double *restrict values, const double *restrict spread, double scale, int64_t count,
                  const NoiseSettings *settings)
{
    NoiseSettings own = *settings;
    Random random = {.key = own.key};
    if (spread) {
        for (int64_t i = 0; i < count; i++)
            values[i] = shaken(values[i], scale * spread[i], random_next(&random), own);
    } else {
        for (int64_t i = 0; i < count; i++) values[i] = shaken(values[i], 0, random_next(&random), own);
    }
}
