#include "verdict/compare.h"

#include "base/parallel.h"
#include "tensor/scalar.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { GRAIN = 1 << 14 };

typedef struct {
    const Comparison *comparison;
    Tally total;
    pthread_mutex_t lock;
} Job;

static void compare_part(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    Tally part = {0};
    CHOOSE_TUNED(compare_range)(job->comparison, begin, end, &part);
    pthread_mutex_lock(&job->lock);
    job->total.wrong += part.wrong;
    job->total.nonzero += part.nonzero;
    job->total.informative += part.informative;
    job->total.unjudged += part.unjudged;
    job->total.excess += part.excess;
    job->total.weight += part.weight;
    job->total.worst_error = fmax(job->total.worst_error, part.worst_error);
    job->total.worst_share = fmax(job->total.worst_share, part.worst_share);
    pthread_mutex_unlock(&job->lock);
}

Tally compare_tensors(const Comparison *comparison)
{
    Job job = {.comparison = comparison, .lock = PTHREAD_MUTEX_INITIALIZER};
    parallel_for(comparison->got->numel, GRAIN, compare_part, &job);
    return job.total;
}

/* The position of a float among those of its dtype, with both zeros at 0. */
static __int128 ordinal(double value, DType dtype)
{
    _Alignas(double) char element[sizeof(double)] = {0};
    scalar_store_rounded((Scalar){KIND_FLOAT, .real = fabs(value)}, dtype, element, 0);
    int64_t bits;
    memcpy(&bits, element, sizeof bits);
    return signbit(value) ? -bits : bits;
}

double ulps_between(double a, double b, DType dtype)
{
    return fabs((double)(ordinal(a, dtype) - ordinal(b, dtype)));
}
