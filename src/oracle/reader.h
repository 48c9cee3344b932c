/* Runs a program on demand, a block at a time, so that a sum or a product can consume a chain of steps
 * without its elements ever leaving the cache. Each thread needs a reader of its own. This is for
 * tuned code. */
#pragma once

#include "base/blocks.h"
#include "oracle/program.h"
#include "tensor/layout.h"

/* How a tensor is broadcast to the program's shape. */
typedef struct {
    Layout rows;
    Axis row;
} Broadcast;

typedef struct {
    Register *room;
    Broadcast value, radius; /* of a load, unless that tensor has the program's shape */
} StepPlan;

typedef struct {
    const Program *program;
    int64_t numel;
    int64_t first, end; /* the elements that `results` hold */
    Results *results;
    StepPlan *plans;
    void *memory;
} Reader;

/* Some elements of the result. */
typedef struct {
    const double *value, *radius, *peak;
} Window;

#define reader_open TUNED(reader_open)
#define reader_advance TUNED(reader_advance)

/* False for want of memory. */
bool reader_open(Reader *reader, const Program *program);

static inline void reader_close(Reader *reader)
{
    scratch_free(reader->memory);
}

void reader_advance(Reader *reader, int64_t first, int64_t count);

/* Elements [first, first + count), at most PROGRAM_BLOCK of them. They last until the next call. */
static inline Window reader_window(Reader *reader, int64_t first, int64_t count)
{
    if (first < reader->first || first + count > reader->end) reader_advance(reader, first, count);
    const Results *last = &reader->results[reader->program->count - 1];
    int64_t offset = first - reader->first;
    return (Window){last->value + offset, last->radius + offset, last->peak ? last->peak + offset : NULL};
}
