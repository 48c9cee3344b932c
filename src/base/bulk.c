#include "base/bulk.h"

#include "base/parallel.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    char *to;
    const char *from, *other;
    unsigned char byte;
    atomic_bool differs;
} Job;

static void copy_part(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    memcpy(job->to + begin, job->from + begin, (size_t)(end - begin));
}

static void fill_part(void *context, int64_t begin, int64_t end)
{
    const Job *job = context;
    memset(job->to + begin, job->byte, (size_t)(end - begin));
}

static void compare_part(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    if (!job->differs && memcmp(job->from + begin, job->other + begin, (size_t)(end - begin)) != 0)
        job->differs = true;
}

/* All three share the bytes out alike, so that each part stays in one core's cache. */
static void run(ParallelTask *task, Job *job, size_t bytes)
{
    parallel_for((int64_t)bytes, parallel_memory_grain((int64_t)bytes, 2), task, job);
}

void bulk_copy(void *to, const void *from, size_t bytes)
{
    run(copy_part, &(Job){.to = to, .from = from}, bytes);
}

void bulk_fill(void *to, unsigned char byte, size_t bytes)
{
    run(fill_part, &(Job){.to = to, .byte = byte}, bytes);
}

bool bulk_equal(const void *a, const void *b, size_t bytes)
{
    Job job = {.from = a, .other = b};
    run(compare_part, &job, bytes);
    return !job.differs;
}
