#include "oracle/reader.h"

#include "tensor/convert.h"

/* A shorter window is likely to be followed by its neighbours, so a whole block is computed for it. */
enum { SHORT_WINDOW = PROGRAM_BLOCK / 4 };

static const _Alignas(CACHE_LINE) double ZEROS[PROGRAM_BLOCK];

static void fill(double *out, double value, int64_t count)
{
    for (int64_t i = 0; i < count; i++) out[i] = value;
}

static bool is_constant(const Step *step)
{
    return step->rule == RULE_LOAD && !step->value;
}

static void plan_broadcast(Broadcast *broadcast, const Tensor *source, const Reader *reader)
{
    if (!source || source->numel == reader->numel) return;
    layout_init(&broadcast->rows, &reader->program->shape);
    layout_place(&broadcast->rows, 0, &source->shape);
    layout_simplify(&broadcast->rows);
    broadcast->row = broadcast->rows.axes[--broadcast->rows.rank];
}

/* Gives each step a register that no later step still needs, so that a long chain stays in the first-level
 * cache. A constant keeps its own. Returns how many there are. */
static int assign_registers(const Program *program, int *assigned)
{
    int last_use[MAX_STEPS], busy_until[MAX_STEPS], count = 0;
    for (int i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        last_use[i] = program->count;
        for (int k = 0; k < STEP_OPERANDS && step->rule != RULE_LOAD; k++) last_use[step->operands[k]] = i;
    }
    for (int i = 0; i < program->count; i++) {
        bool is_kept = is_constant(&program->steps[i]);
        int free = is_kept ? count : 0;
        while (free < count && busy_until[free] >= i) free++;
        if (free == count) count++;
        assigned[i] = free;
        busy_until[free] = is_kept ? program->count : last_use[i];
    }
    return count;
}

static void load_constant(Reader *reader, int index)
{
    const Step *step = &reader->program->steps[index];
    Register *room = reader->plans[index].room;
    int64_t count = min_i64(round_up(reader->numel, PROGRAM_LANES), PROGRAM_BLOCK);
    fill(room->value, step->p, count);
    if (step->q != 0) fill(room->radius, step->q, count);
    reader->results[index] = (Results){room->value, step->q != 0 ? room->radius : ZEROS, .cancelled = 1};
    if (count > 0) TUNED(run_step)(reader->program, index, reader->results, room, PROGRAM_LANES);
}

bool reader_open(Reader *reader, const Program *program)
{
    int assigned[MAX_STEPS];
    size_t steps = (size_t)program->count, rooms = (size_t)assign_registers(program, assigned);
    Register *registers =
        scratch_alloc(rooms * sizeof(Register) + steps * (sizeof(StepPlan) + sizeof(Results)));
    if (!registers) return false;
    *reader = (Reader){program, shape_numel(&program->shape), .memory = registers};
    reader->plans = (StepPlan *)(registers + rooms);
    reader->results = (Results *)(reader->plans + steps);
    for (int i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        StepPlan *plan = &reader->plans[i];
        plan->room = &registers[assigned[i]];
        plan_broadcast(&plan->value, step->value, reader);
        plan_broadcast(&plan->radius, step->radius, reader);
        if (is_constant(step)) load_constant(reader, i);
    }
    return true;
}

static void load_broadcast(const Tensor *source, const Broadcast *broadcast, int64_t first, int64_t count,
                           double *out)
{
    int64_t size = broadcast->row.size;
    Cursor at;
    cursor_seek(&at, &broadcast->rows, first / size);
    for (int64_t done = 0, column = first % size; done < count; column = 0) {
        int64_t length = min_i64(count - done, size - column);
        if (broadcast->row.stride[0]) {
            widen_to_double(source->dtype, source->data, at.offset[0] + column, length, out + done);
        } else {
            widen_to_double(source->dtype, source->data, at.offset[0], 1, out + done);
            fill(out + done, out[done], length);
        }
        done += length;
        cursor_advance(&at, &broadcast->rows);
    }
}

/* The reader's current elements of `source`: in `room`, or else where they lie. */
static const double *load(const Reader *reader, const Tensor *source, const Broadcast *broadcast,
                          double *room)
{
    int64_t first = reader->first, count = reader->end - first;
    if (!source) return ZEROS;
    if (source->numel != reader->numel) {
        load_broadcast(source, broadcast, first, count, room);
    } else if (source->dtype == DTYPE_FLOAT64 && first + round_up(count, PROGRAM_LANES) <= source->numel) {
        return (const double *)source->data + first;
    } else {
        widen_to_double(source->dtype, source->data, first, count, room);
    }
    /* Copies of a real element are no rarer than the others. */
    fill(room + count, room[count - 1], round_up(count, PROGRAM_LANES) - count);
    return room;
}

void reader_advance(Reader *reader, int64_t first, int64_t count)
{
    const Program *program = reader->program;
    reader->first = first;
    reader->end = count < SHORT_WINDOW ? min_i64(first + PROGRAM_BLOCK, reader->numel) : first + count;
    int padded = (int)round_up(reader->end - first, PROGRAM_LANES);
    for (int i = 0; i < program->count; i++) {
        const Step *step = &program->steps[i];
        const StepPlan *plan = &reader->plans[i];
        if (is_constant(step)) continue;
        if (step->value)
            reader->results[i] =
                (Results){.value = load(reader, step->value, &plan->value, plan->room->value),
                          .radius = load(reader, step->radius, &plan->radius, plan->room->radius),
                          .cancelled = step->cancelled};
        if (program->count > 1) TUNED(run_step)(program, i, reader->results, plan->room, padded);
    }
}
