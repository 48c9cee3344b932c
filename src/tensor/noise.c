#include "tensor/noise.h"

#include "base/random.h"

#include <float.h>
#include <math.h>

Noise noise;

void noise_start(NoiseSettings settings)
{
    noise = (Noise){.on = true, .settings = settings};
}

void noise_stop(void)
{
    noise = (Noise){0};
}

void noise_note_arrival(const Tensor *tensor, int64_t first, int64_t count)
{
    if (!noise.on || tensor->dtype != DTYPE_FLOAT64) return;
    const double *values = (const double *)tensor->data + first;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) < FLT_MAX && (float)values[i] != values[i]) noise_note_escape();
}

double noise_narrow(double constant)
{
    int exponent;
    double fraction = frexp(constant, &exponent);
    double spacing = ldexp(1, ilogb(noise.settings.unit));
    return ldexp(round(fraction / spacing) * spacing, exponent);
}

/* Roundings mostly cancel, but those of a long sum in a plain loop can all lean one way. */
double noise_of_sum(int64_t terms)
{
    return noise.settings.sum_unit * fmax(sqrt((double)terms), (double)terms / 32);
}

void noise_round_sum(Tensor *result, const double *spread, double scale)
{
    if (!noise.on || result->dtype != DTYPE_FLOAT64) return;
    NoiseSettings settings = noise.settings;
    settings.key = random_word(settings.key, (uint64_t)noise.roundings++);
    if (noise_moves(result->dtype))
        CHOOSE_TUNED(shake)(result->data, spread, scale, result->numel, &settings);
}
