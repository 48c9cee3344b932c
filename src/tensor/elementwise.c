/* The result is made in tiles. An operand that is not dense in a tile, or is of another dtype, is first
 * gathered into a block, so the inner loops know nothing of broadcasting. */
#include "tensor/elementwise.h"

#include "base/parallel.h"
#include "tensor/convert.h"
#include "tensor/element.h"
#include "tensor/exact.h"
#include "tensor/layout.h"
#include "tensor/loops.h"
#include "tensor/move.h"
#include "tensor/text.h"

#include <stdatomic.h>

/* Rows this long are used where they lie, rather than gathered several to a tile. */
enum { LONG_ROW_BYTES = 1024 };

typedef struct {
    Operation operation;
    int arity;
    DType dtype; /* of the loops */
    Tensor *out;
    const Tensor *in[MAX_OPERANDS];
    Layout tiles;
    Layout tile;         /* its first axis is the one that the tiles cut */
    int64_t steps;       /* along that axis, in a whole tile */
    int64_t step_length; /* in elements */
    bool dense[MAX_OPERANDS];
    atomic_bool refused;
} Job;

/* What a block holds, so that an operand which repeats is gathered only once. */
typedef struct {
    Block block;
    int64_t offset, steps;
} Gathered;

static DType loop_dtype_of(const Job *job, int operand)
{
    return job->operation == OP_WHERE && operand == 0 ? DTYPE_BOOL : job->dtype;
}

static DType loop_result_dtype(const Job *job)
{
    return operation_gives_bools(job->operation) ? DTYPE_BOOL : job->dtype;
}

/* Returns the end of what it wrote. */
static char *gather(char *out, const char *in, int size, int operand, const Axis *axes, int rank,
                    int64_t steps)
{
    if (rank > 2) {
        for (int64_t i = 0; i < steps; i++)
            out = gather(out, in + i * axes->stride[operand] * size, size, operand, axes + 1, rank - 1,
                         axes[1].size);
        return out;
    }
    Plane plane = {1, steps, .column_stride = axes->stride[operand]};
    if (rank == 2 && (axes[0].stride[operand] || axes[1].stride[operand])) {
        plane = (Plane){steps, axes[1].size, axes[1].size, axes[0].stride[operand], axes[1].stride[operand]};
    } else if (rank == 2) {
        plane.columns *= axes[1].size;
    }
    CHOOSE_TUNED(copy_plane)(size, out, in, &plane);
    return out + plane.rows * plane.columns * size;
}

static const void *fetch(const Job *job, int operand, int64_t offset, int64_t steps, Gathered *held)
{
    DType from = job->in[operand]->dtype, to = loop_dtype_of(job, operand);
    const void *source = element_at(from, job->in[operand]->data, offset);
    if (job->dense[operand] && from == to) return source;
    if (held->offset == offset && held->steps >= steps) return &held->block;
    held->offset = offset;
    held->steps = steps;
    Block unconverted;
    if (!job->dense[operand]) {
        void *target = from == to ? &held->block : &unconverted;
        gather(target, source, dtype_size(from), operand, job->tile.axes, job->tile.rank, steps);
        source = target;
    }
    if (from != to) convert_elements(to, &held->block, from, source, steps * job->step_length);
    return &held->block;
}

static void map_into(Job *job, int64_t first, const void *const *in, int64_t count)
{
    DType made = loop_result_dtype(job), wanted = job->out->dtype;
    void *out = element_at(wanted, job->out->data, first);
    Block wider;
    if (!loops_for(job->dtype)->map(job->operation, job->dtype, made == wanted ? out : &wider, in, count))
        job->refused = true;
    if (made != wanted) convert_elements(wanted, out, made, &wider, count);
}

static void map_tiles(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    Gathered held[MAX_OPERANDS];
    for (int k = 0; k < MAX_OPERANDS; k++) held[k].offset = held[k].steps = 0;
    Cursor at;
    cursor_seek(&at, &job->tiles, begin);
    int cut = job->tiles.rank - 1;
    int64_t size = job->tile.axes[0].size;
    int64_t done = begin ? begin / job->tiles.axes[cut].size * size + at.index[cut] * job->steps : 0;
    for (int64_t i = begin; i < end; i++, cursor_advance(&at, &job->tiles)) {
        int64_t steps = min_i64(job->steps, size - at.index[cut] * job->steps);
        const void *in[MAX_OPERANDS];
        for (int k = 0; k < job->arity; k++) in[k] = fetch(job, k, at.offset[k], steps, &held[k]);
        map_into(job, done * job->step_length, in, steps * job->step_length);
        done += steps;
    }
}

static void map_range(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    const void *in[MAX_OPERANDS];
    for (int k = 0; k < job->arity; k++) in[k] = element_at(job->in[k]->dtype, job->in[k]->data, begin);
    map_into(job, begin, in, end - begin);
}

static bool is_dense(const Layout *tile, int operand)
{
    int64_t stride = 1;
    for (int i = tile->rank - 1; i >= 0; stride *= tile->axes[i--].size)
        if (tile->axes[i].size > 1 && tile->axes[i].stride[operand] != stride) return false;
    return true;
}

static void place_operands(const Job *job, Layout *layout)
{
    layout_init(layout, &job->out->shape);
    for (int k = 0; k < job->arity; k++) layout_place(layout, k, &job->in[k]->shape);
}

static void plan_tiles(Job *job)
{
    Layout *layout = &job->tiles;
    place_operands(job, layout);
    layout_simplify(layout);
    int size = dtype_size(job->dtype), cut = layout->rank - 1;
    int64_t capacity = (int64_t)sizeof(Block) >> __builtin_ctz(size), length = 1;
    if (layout->axes[cut].size * size < LONG_ROW_BYTES)
        for (; cut > 0 && length * layout->axes[cut].size <= capacity; cut--)
            length *= layout->axes[cut].size;
    job->step_length = length;
    job->steps = layout->axes[cut].size * length <= capacity ? layout->axes[cut].size : capacity / length;
    job->tile.rank = layout->rank - cut;
    for (int i = 0; i < job->tile.rank; i++) job->tile.axes[i] = layout->axes[cut + i];
    for (int k = 0; k < job->arity; k++) job->dense[k] = is_dense(&job->tile, k);
    axis_coarsen(&layout->axes[cut], job->steps);
    layout->rank = cut + 1;
}

static bool needs_tiles(const Job *job)
{
    for (int k = 0; k < job->arity; k++)
        if (job->in[k]->numel != job->out->numel || job->in[k]->dtype != loop_dtype_of(job, k)) return true;
    return job->out->dtype != loop_result_dtype(job);
}

/* A few microseconds of work. */
static int64_t grain_bytes(Operation operation)
{
    if (operation == OP_POWER || operation_divides_down(operation)) return 8 << 10;
    return operation >= OP_SQRT && operation <= OP_LAST_ROUNDING ? 32 << 10 : 128 << 10;
}

static void run(Job *job)
{
    int64_t grain = grain_bytes(job->operation) >> __builtin_ctz(dtype_size(job->dtype));
    bool small = job->out->numel < 2 * grain;
    if (!needs_tiles(job)) {
        parallel_for(job->out->numel, small ? 2 * grain : grain, map_range, job);
        return;
    }
    plan_tiles(job);
    int64_t tiles = layout_count(&job->tiles);
    parallel_for(tiles, small ? tiles : grain / (job->steps * job->step_length), map_tiles, job);
}

/* Finds the elements from which the one at `position` is made. */
static void locate(const Job *job, int64_t position, Cursor *at)
{
    Layout layout;
    place_operands(job, &layout);
    cursor_seek(at, &layout, position);
}

static bool explain_refusal(const Job *job, Error *error)
{
    static const char *const symbols[] = {
        [OP_ADD] = " + ",         [OP_SUBTRACT] = " - ",      [OP_MULTIPLY] = " * ",
        [OP_POWER] = " ^ ",       [OP_FLOOR_DIVIDE] = " // ", [OP_MODULO] = " % ",
        [OP_SHIFT_LEFT] = " << ", [OP_SHIFT_RIGHT] = " >> "};
    uint64_t values[MAX_OPERANDS] = {0}, result;
    int64_t position = -1;
    do {
        Cursor at;
        locate(job, ++position, &at);
        for (int k = 0; k < job->arity; k++)
            wide_store(wide_load(job->in[k]->dtype, job->in[k]->data, at.offset[k]), job->dtype, &values[k],
                       0);
    } while (loops_for(job->dtype)
                 ->map(job->operation, job->dtype, &result, (const void *[]){values, values + 1}, 1));
    NumberText a = text_of_element(job->dtype, values, 0), b = text_of_element(job->dtype, values + 1, 0);
    ShapeText where = text_of_position(&job->out->shape, position);
    const char *name = dtype_name(job->dtype);
    if (job->arity == 1) return INVALID(error, "%s cannot hold -(%s), at %s", name, a.text, where.text);
    const char *symbol = symbols[job->operation];
    if (operation_shifts(job->operation))
        return INVALID(error, "a negative shift, %s%s%s, at %s", a.text, symbol, b.text, where.text);
    if (operation_divides_down(job->operation) && values[1] == 0)
        return INVALID(error, "division by zero, %s%s0, at %s", a.text, symbol, where.text);
    return INVALID(error, "%s cannot hold %s%s%s, at %s", name, a.text, symbol, b.text, where.text);
}

/* The common dtype of int64 and uint64 is float64, which would call neighbouring integers equal. */
static void compare_across_signs(const Job *job)
{
    Layout layout;
    place_operands(job, &layout);
    Cursor at = {0};
    for (int64_t i = 0; i < job->out->numel; i++, cursor_advance(&at, &layout)) {
        Wide a = wide_load(job->in[0]->dtype, job->in[0]->data, at.offset[0]);
        Wide b = wide_load(job->in[1]->dtype, job->in[1]->data, at.offset[1]);
        ((uint8_t *)job->out->data)[i] = job->operation == OP_LESS ? a < b
                                         : job->operation == OP_LESS_EQUAL
                                             ? a <= b
                                             : (a == b) == (job->operation == OP_EQUAL);
    }
}

static bool compares_across_signs(const Job *job)
{
    return operation_gives_bools(job->operation) && job->arity == 2 && job->dtype == DTYPE_FLOAT64 &&
           !dtype_is_float(job->in[0]->dtype) && !dtype_is_float(job->in[1]->dtype);
}

/* The common powers, for which something else is faster. */
static Operation simplest_power(const Job *job)
{
    const Tensor *exponent = job->in[1];
    double value =
        exponent->numel == 1 ? scalar_to_double(scalar_load(exponent->dtype, exponent->data, 0)) : 0;
    if (value == 2) return OP_MULTIPLY;
    if (!dtype_is_float(job->dtype)) return OP_POWER;
    return value == 3 ? OP_CUBE : value == 0.5 ? OP_SQRT : OP_POWER;
}

/* Puts the operation in terms of those that have loops, or faster ones. */
static void reword(Job *job)
{
    const Tensor *first = job->in[0];
    if (job->operation == OP_GREATER || job->operation == OP_GREATER_EQUAL) {
        job->operation = job->operation == OP_GREATER ? OP_LESS : OP_LESS_EQUAL;
        job->in[0] = job->in[1];
        job->in[1] = first;
    } else if (job->operation == OP_POWER) {
        job->operation = simplest_power(job);
        if (job->operation != OP_POWER) job->in[1] = first;
    } else if (job->dtype == DTYPE_BOOL && (job->operation == OP_ADD || job->operation == OP_MULTIPLY)) {
        job->operation = job->operation == OP_ADD ? OP_MAXIMUM : OP_MINIMUM;
    }
}

static bool check_bit_operands(Operation operation, DType dtype, const Tensor *const *in, Error *error)
{
    if (dtype == DTYPE_BOOL && operation_shifts(operation))
        return INVALID(error, "bools cannot be shifted: use t:to \"uint8\"");
    if (!dtype_is_float(dtype)) return true;
    DType first = in[0]->dtype, last = in[operation_arity(operation) - 1]->dtype;
    if (!dtype_is_float(first) && !dtype_is_float(last))
        return INVALID(error, "no integer dtype holds both %s and %s", dtype_name(first), dtype_name(last));
    return INVALID(error,
                   "expected integers, got %s: t:view(dtype) gives a float's bits, t:to(dtype) its value",
                   dtype_name(dtype_is_float(first) ? first : last));
}

bool tensor_elementwise(Operation operation, DType dtype, Tensor *out, const Tensor *const *in, Error *error)
{
    if (operation_works_on_bits(operation) && !check_bit_operands(operation, dtype, in, error)) return false;
    if (dtype == DTYPE_BOOL && (operation == OP_SUBTRACT || operation == OP_NEGATE))
        return INVALID(error, "bools have no difference or negation: use t:ne(u) or t:eq(false)");
    /* Not zeroed, which would cost a small operation a fifth of its time. */
    Job job;
    job.operation = operation;
    job.arity = operation_arity(operation);
    job.dtype = dtype_with_loops(dtype);
    job.out = out;
    atomic_init(&job.refused, false);
    for (int k = 0; k < MAX_OPERANDS; k++) job.in[k] = in[k < job.arity ? k : 0];
    reword(&job);
    if (compares_across_signs(&job)) {
        compare_across_signs(&job);
    } else if (out->numel > 0) {
        run(&job);
    }
    return !job.refused || explain_refusal(&job, error);
}
