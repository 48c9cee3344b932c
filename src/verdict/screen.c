#include "verdict/screen.h"

#include "base/blocks.h"
#include "base/parallel.h"
#include "verdict/compare.h"

#include <math.h>
#include <pthread.h>

enum { GRAIN_ELEMENTS = 4096 };

typedef struct {
    const Screening *screening;
    Screened total;
    pthread_mutex_t lock;
} Job;

static void merge(Screened *total, Screened part)
{
    total->agrees &= part.agrees;
    total->worst_error = fmax(total->worst_error, part.worst_error);
    total->worst_share = fmax(total->worst_share, part.worst_share);
    total->clearest = fmax(total->clearest, part.clearest);
    total->signal = fmax(total->signal, part.signal);
    total->uncertainty = fmax(total->uncertainty, part.uncertainty);
}

static bool row_agrees(const double *row, const Slopes *slopes, int64_t count)
{
    Shape shape = {1, {count}};
    Tensor got = tensor_over((void *)row, DTYPE_FLOAT64, &shape);
    Tensor expected = tensor_over(slopes->slope, DTYPE_FLOAT64, &shape);
    Comparison comparison = {&got, &expected, MATCH_WITHIN, .bound = slopes->allowances,
                             .atol = slopes->common};
    Tally tally = {0};
    CHOOSE_TUNED(compare_range)(&comparison, 0, count, &tally);
    return tally.wrong == 0;
}

static Screened screen_element(const Screening *screening, int64_t element, Slopes *slopes)
{
    Probe probe = screening->shared;
    for (int i = 0; i < 4; i++) probe.moved[i] = screening->moved + (4 * element + i) * probe.count;
    probe.step = screening->steps[element];
    CHOOSE_TUNED(take_differences)(&probe, slopes);
    double expected, allowed;
    CHOOSE_TUNED(weigh_slopes)
    (slopes->slope, slopes->allowances, screening->weights, probe.count, &expected, &allowed);
    allowed += slopes->common * screening->largest_weight + screening->allowance[element];
    double error = fabs(screening->claimed[element] - expected);
    const double *row = screening->jacobian ? screening->jacobian + element * probe.count : NULL;
    return (Screened){
        .agrees = error <= allowed && allowed < INFINITY && (!row || row_agrees(row, slopes, probe.count)),
        .worst_error = error,
        .worst_share = error / allowed,
        .clearest = fabs(expected) / allowed,
        .signal = slopes->signal,
        .uncertainty = slopes->truncation + slopes->roundoff,
    };
}

static void screen_range(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    int64_t count = job->screening->shared.count;
    double *room = scratch_alloc(2 * (size_t)count * sizeof(double));
    Screened part = {.agrees = room != NULL};
    for (int64_t element = begin; element < end && part.agrees; element++)
        merge(&part,
              screen_element(job->screening, element, &(Slopes){.slope = room, .allowances = room + count}));
    scratch_free(room);
    pthread_mutex_lock(&job->lock);
    merge(&job->total, part);
    pthread_mutex_unlock(&job->lock);
}

Screened screen_gradient(const Screening *screening)
{
    Job job = {screening, {.agrees = true}, PTHREAD_MUTEX_INITIALIZER};
    parallel_for(screening->elements, divide_up(GRAIN_ELEMENTS, screening->shared.count + 1), screen_range,
                 &job);
    return job.total;
}
