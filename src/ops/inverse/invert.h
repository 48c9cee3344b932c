/* The tuned inverse for one type: chooses a method by the sizes alone, so that threads do not change the
 * bits. */
#pragma once

#include "ops/inverse/batch.h"
#include "ops/inverse/invert_lanes.h"
#include "ops/inverse/invert_rows.h"
#include "ops/inverse/typed.h"

#include <stdatomic.h>

typedef struct {
    const Real *input;
    Real *output;
    int64_t n;
    bool in_lanes;
    atomic_bool all_safe;
} InverseJob;

static void invert_range(void *context, int64_t begin, int64_t end)
{
    InverseJob *job = context;
    int64_t at = begin * job->n * job->n;
    if (!(job->in_lanes ? invert_in_lanes : invert_by_rows)(job->input + at, job->output + at, end - begin,
                                                            job->n))
        job->all_safe = false;
}

/* A group costs the same however few of its lanes are in use. */
static bool suits_lanes(Matrices batch)
{
    return batch.n <= LARGEST_IN_LANES && batch.count * 40 >= batch.n * batch.n;
}

bool TUNED(REAL(invert))(const void *input, void *output, Matrices batch)
{
    InverseJob job = {input, output, batch.n, suits_lanes(batch), true};
    for_matrices(batch, job.in_lanes ? LANES : 1, invert_range, &job);
    return job.all_safe;
}
