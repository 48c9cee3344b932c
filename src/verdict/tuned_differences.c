#include "verdict/differences.h"

#include "simd/vector.h"

#include <math.h>
#include <string.h>

enum { LANES = VECTOR_BYTES / sizeof(double) };
/* The margin on the differences' estimate of their own error, and on a random walk of roundings. */
static const double MARGIN = 4;
/* A slope is taken to change over no fewer steps than this. */
static const double LEAST_LENGTH_STEPS = 256;

typedef double Reals __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t Mask __attribute__((vector_size(VECTOR_BYTES)));

/* Lanes past the end are 0, which adds nothing to any total. */
static inline Reals load(const double *values, int64_t first, int64_t count)
{
    Reals lanes = {0};
    if (count - first >= LANES) {
        memcpy(&lanes, values + first, sizeof lanes);
    } else {
        for (int lane = 0; lane < count - first; lane++) lanes[lane] = values[first + lane];
    }
    return lanes;
}

static inline void store(double *values, int64_t first, int64_t count, Reals lanes)
{
    if (count - first >= LANES) {
        memcpy(values + first, &lanes, sizeof lanes);
    } else {
        for (int lane = 0; lane < count - first; lane++) values[first + lane] = lanes[lane];
    }
}

static inline Reals keep(Mask mask, Reals lanes)
{
    return (Reals)((Mask)lanes & mask);
}

static inline Reals magnitude(Reals lanes)
{
    return (Reals)((Mask)lanes & INT64_MAX);
}

/* Passes over a candidate that is infinite or NaN. */
static inline Reals larger(Reals best, Reals candidate)
{
    Mask is_larger = (candidate > best) & (candidate < INFINITY);
    return keep(is_larger, candidate) + keep(~is_larger, best);
}

static double total(Reals lanes)
{
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += lanes[lane];
    return sum;
}

static double largest(Reals lanes)
{
    double best = 0;
    for (int lane = 0; lane < LANES; lane++) best = lanes[lane] > best ? lanes[lane] : best;
    return best;
}

typedef struct {
    Reals signal, truncation, roundoff, curvature, changed;
    Reals top_slope, top_noise, top_bound;
} Totals;

/* Two steps give a slope good to fourth order, and two measures of its error: their disagreement, and the
 * part of the second difference that does not shrink with the step, which is a kink. */
static Totals estimate_slopes(const Probe *probe, Slopes *slopes)
{
    Totals sums = {0};
    int64_t count = probe->count;
    double per_step = 1 / probe->step;
    for (int64_t i = 0; i < count; i += LANES) {
        Reals base = load(probe->base, i, count), noise = load(probe->noise, i, count);
        Reals up = load(probe->moved[0], i, count) - base, down = load(probe->moved[1], i, count) - base;
        Reals far_up = load(probe->moved[2], i, count) - base,
              far_down = load(probe->moved[3], i, count) - base;
        Reals near = (up - down) * (per_step / 2), far = (far_up - far_down) * (per_step / 4);
        Reals slope = near + (near - far) * (1.0 / 3);
        Reals uncertainty =
            magnitude(near - far) + magnitude(2 * (up + down) - (far_up + far_down) / 2) * per_step;
        Mask has_changed = (up != 0) | (down != 0) | (far_up != 0) | (far_down != 0);
        Reals roundoff = keep(has_changed, noise * per_step);
        store(slopes->slope, i, count, slope);
        store(slopes->allowances, i, count, MARGIN * uncertainty + roundoff);
        sums.signal += magnitude(slope);
        sums.truncation += uncertainty;
        sums.roundoff += roundoff;
        sums.curvature += magnitude(up + down) * per_step * per_step;
        sums.changed += keep(has_changed, (Reals){0} + 1);
        sums.top_slope = larger(sums.top_slope, magnitude(slope));
        sums.top_noise = larger(sums.top_noise, noise);
        sums.top_bound = larger(sums.top_bound, load(probe->bound, i, count));
    }
    return sums;
}

/* Allows for the kernel's rounding of each slope. Returns the forward error of the outputs that moved. */
static double add_rounding(const Probe *probe, const Totals *sums, Slopes *slopes)
{
    int64_t count = probe->count;
    double relative = probe->rounding + MARGIN * probe->sum_unit * sqrt(total(sums->changed));
    double top_slope = largest(sums->top_slope), top_bound = largest(sums->top_bound);
    if (top_slope == 0 || top_bound == 0) top_slope = top_bound = 1;
    Reals squares = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        Reals size = magnitude(load(slopes->slope, i, count));
        Reals error = load(probe->bound, i, count) / top_bound;
        if (!probe->is_dense) error = keep(size != 0, error * (size / top_slope));
        squares += error * error;
        store(slopes->allowances, i, count, load(slopes->allowances, i, count) + relative * size);
    }
    return sqrt(total(squares)) * top_bound;
}

void TUNED(take_differences)(const Probe *probe, Slopes *slopes)
{
    Totals sums = estimate_slopes(probe, slopes);
    double forward_error = add_rounding(probe, &sums, slopes);
    slopes->signal = total(sums.signal);
    slopes->truncation = total(sums.truncation);
    slopes->roundoff = total(sums.roundoff);
    /* A gradient computed from rounded outputs is uncertain by their error over the length in which the slope
     * changes. Where no slope shows, the input's own scale stands in for that length. */
    double curvature = total(sums.curvature) + slopes->roundoff / probe->step / 4;
    double length = slopes->length = fmax(slopes->signal / curvature, LEAST_LENGTH_STEPS * probe->step);
    double from_outputs = slopes->signal > 0 ? forward_error / length
                                             : fmax(forward_error, largest(sums.top_bound)) / probe->scale;
    double rounding = probe->rounding * largest(sums.top_slope);
    slopes->unseen = largest(sums.top_noise) / probe->step;
    slopes->common = rounding + from_outputs + slopes->unseen;
    slopes->negligible = rounding + forward_error / fmax(length, fmax(probe->scale, 1));
}

/* Errors under random signs add like a random walk; each allowance carries its own margin. */
void TUNED(weigh_slopes)(const double *slope, const double *allowances, const double *weights, int64_t count,
                         double *sum, double *allowed)
{
    Reals sums = {0}, worst_case = {0}, squares = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        Reals weight = load(weights, i, count);
        sums += weight * load(slope, i, count);
        worst_case += magnitude(weight) * load(allowances, i, count);
    }
    *sum = total(sums);
    *allowed = total(worst_case);
    if (!(*allowed > 0 && *allowed < INFINITY)) return;
    for (int64_t i = 0; i < count; i += LANES) {
        Reals share = load(weights, i, count) * load(allowances, i, count) / *allowed;
        squares += share * share;
    }
    *allowed *= fmin(1, 2 * sqrt(total(squares)));
}
