/* Monte Carlo arithmetic. While it is on, every float64 result that rounds is moved as if it had been worked
 * out in a lower precision, which shows how wrong a reference itself would be in a kernel's dtype. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

typedef struct {
    uint64_t key; /* with the count of earlier roundings and an element's index, it settles each movement */
    double unit;  /* the largest relative movement; with 0, roundings are only counted */
    double sum_unit; /* the same for the terms of a sum */
    double tiny;     /* results smaller than this also move by up to `underflow` */
    double underflow;
    double largest; /* results larger than this become infinite */
} NoiseSettings;

typedef struct {
    bool on;
    NoiseSettings settings;
    int64_t roundings, escapes;
} Noise;

extern Noise noise;

void noise_start(NoiseSettings settings);
void noise_stop(void);

/* Notes that floating elements went where the noise cannot follow them. */
static inline void noise_note_escape(void)
{
    noise.escapes += noise.on;
}

/* Notes numbers that came from Lua. One with more bits than a float32 was rounded out of sight. */
void noise_note_arrival(const Tensor *tensor, int64_t first, int64_t count);

/* A constant as the lower precision holds it. */
double noise_narrow(double constant);

/* Whether a result of this dtype will be moved, so that a sum has to work out its spread. */
static inline bool noise_moves(DType dtype)
{
    return noise.on && noise.settings.unit > 0 && dtype == DTYPE_FLOAT64;
}

/* How far a sum of so many terms may move, relative to the sum of their magnitudes. */
double noise_of_sum(int64_t terms);

/* Counts and moves a result. Each element of a sum moves further by up to `scale` times its `spread`. */
void noise_round_sum(Tensor *result, const double *spread, double scale);

static inline void noise_round(Tensor *result)
{
    if (noise.on) noise_round_sum(result, NULL, 0);
}

typedef void Shaker(double *values, const double *spread, double scale, int64_t count,
                    const NoiseSettings *settings);
DECLARE_TUNED(Shaker, shake);
