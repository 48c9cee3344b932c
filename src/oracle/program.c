#include "oracle/program.h"

#include "base/blocks.h"
#include "base/parallel.h"
#include "tensor/convert.h"
#include "tensor/layout.h"

#include <stdatomic.h>
#include <string.h>

/* Elements times steps that are worth handing to another thread. */
enum { GRAIN_WORK = 1 << 16 };

typedef struct {
    const Program *program;
    Tensor *value, *radius;
    atomic_bool has_radius, lacks_memory;
} Job;

static void fill(double *out, double value, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = value;
}

/* Elements [first, first + count) of `source`, as broadcast to `shape`. */
static void load_broadcast(const Tensor *source, const Shape *shape, int64_t first, int64_t count,
                           double *out)
{
    Layout rows;
    layout_init(&rows, shape);
    layout_place(&rows, 0, &source->shape);
    layout_simplify(&rows);
    Axis row = rows.axes[--rows.rank];
    Cursor at;
    cursor_seek(&at, &rows, first / row.size);
    for (int64_t done = 0, column = first % row.size; done < count; column = 0, cursor_advance(&at, &rows)) {
        int64_t length = min_i64(count - done, row.size - column);
        if (row.stride[0]) {
            widen_to_double(source->dtype, source->data, at.offset[0] + column, length, out + done);
        } else {
            widen_to_double(source->dtype, source->data, at.offset[0], 1, out + done);
            fill(out + done, out[done], length);
        }
        done += length;
    }
}

static void load(const Tensor *source, const Tensor *result, int64_t first, int64_t count, double *out)
{
    if (source->numel == result->numel) {
        widen_to_double(source->dtype, source->data, first, count, out);
    } else {
        load_broadcast(source, &result->shape, first, count, out);
    }
}

/* What is the same in every block is loaded once. The lanes past a short block's end keep this harmless
 * start, or an earlier block's elements. */
static void load_constants(const Program *program, Register *registers, int64_t count)
{
    for (int i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        if (step->rule != RULE_LOAD) continue;
        fill(registers[i].value, step->value ? 1 : step->p, count);
        fill(registers[i].radius, step->value ? 0 : step->q, count);
    }
}

static void run_block(const Job *job, Register *registers, int64_t first, int64_t count)
{
    const Program *program = job->program;
    for (int i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        if (step->rule != RULE_LOAD)
            CHOOSE_TUNED(run_step)(program, i, registers, (int)round_up(count, PROGRAM_LANES));
        if (step->value) load(step->value, job->value, first, count, registers[i].value);
        if (step->radius) load(step->radius, job->value, first, count, registers[i].radius);
    }
}

static bool any_positive(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] > 0) return true;
    return false;
}

static void run_range(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    Register *registers = scratch_alloc((size_t)job->program->count * sizeof *registers);
    if (!registers) {
        job->lacks_memory = true;
        return;
    }
    const Register *last = &registers[job->program->count - 1];
    load_constants(job->program, registers, min_i64(round_up(end - begin, PROGRAM_LANES), PROGRAM_BLOCK));
    for (int64_t first = begin; first < end; first += PROGRAM_BLOCK) {
        int64_t count = min_i64(end - first, PROGRAM_BLOCK);
        run_block(job, registers, first, count);
        memcpy((double *)job->value->data + first, last->value, (size_t)count * sizeof(double));
        memcpy((double *)job->radius->data + first, last->radius, (size_t)count * sizeof(double));
        if (!job->has_radius && any_positive(last->radius, count)) job->has_radius = true;
    }
    scratch_free(registers);
}

bool program_run(const Program *program, Tensor *value, Tensor *radius, bool *has_radius)
{
    Job job = {program, value, radius, false, false};
    parallel_for(value->numel, round_up(GRAIN_WORK / program->count, PROGRAM_BLOCK), run_range, &job);
    *has_radius = job.has_radius;
    return !job.lacks_memory;
}
