#include "oracle/sums.h"

#include "base/bits.h"
#include "base/parallel.h"
#include "tensor/convert.h"

#include <float.h>
#include <pthread.h>

enum { GRAIN = 1 << 15, GRID_BLOCK = 256 };

typedef struct {
    const Summation *summation;
    double largest;
    pthread_mutex_t lock;
} Job;

static void bound_range(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    double largest = CHOOSE_TUNED(bound_some_sums)(job->summation, begin, end);
    pthread_mutex_lock(&job->lock);
    job->largest = fmax(job->largest, largest);
    pthread_mutex_unlock(&job->lock);
}

double bound_sums(const Summation *summation)
{
    Job job = {summation, 0, PTHREAD_MUTEX_INITIALIZER};
    Span span = summation->span;
    parallel_for(span.outer * span.inner, round_up(GRAIN / (span.length + 1) + 1, PROGRAM_LANES), bound_range,
                 &job);
    return job.largest;
}

static void bound_totals_between(void *context, int64_t begin, int64_t end)
{
    const Totals *totals = context;
    const Rounding rounding = *totals->rounding;
    for (int64_t i = begin; i < end; i++) {
        Terms terms = {totals->magnitudes[i], totals->radii ? totals->radii[i] : 0,
                       totals->count * (totals->counts ? totals->counts[i] : 1)};
        totals->out[i] = radius_of_sum(&rounding, totals->sums[i], terms);
    }
}

void bound_totals(const Totals *totals, int64_t count)
{
    parallel_for(count, GRAIN, bound_totals_between, (void *)totals);
}

/* The value of the lowest bit that is set. */
static double lowest_bit(double size)
{
    uint64_t bits = bits_of_double(size), fraction = ((uint64_t)1 << (DBL_MANT_DIG - 1)) - 1;
    return bits & fraction ? size - double_of_bits(bits & (bits - 1)) : size;
}

bool find_grid(const Tensor *tensor, double most_steps, double *quantum, double *magnitude)
{
    double block[GRID_BLOCK], finest = DBL_MAX, largest = 0;
    for (int64_t first = 0; first < tensor->numel; first += GRID_BLOCK) {
        int64_t count = min_i64(GRID_BLOCK, tensor->numel - first);
        widen_to_double(tensor->dtype, tensor->data, first, count, block);
        for (int64_t i = 0; i < count; i++) {
            double size = isfinite(block[i]) ? fabs(block[i]) : 0,
                   bit = size > 0 ? lowest_bit(size) : DBL_MAX;
            finest = bit < finest ? bit : finest;
            largest = size > largest ? size : largest;
        }
        if (largest / finest > most_steps) return false;
    }
    *quantum = largest > 0 ? finest : 1;
    *magnitude = largest;
    return true;
}
