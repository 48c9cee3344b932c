/* A template: the tuned squared_l2_distance_grad for one REAL_BITS. */
#include "ops/squared_l2_distance/pieces.h"
#include "simd/permute.h"

/* A dY of one row is summed in groups of bands: enough of them to share out, each worth its extra row. */
enum { WANTED_TASKS = 64, LEAST_GROUP_BANDS = 32 };

typedef struct {
    Cuts cuts;
    const Real *sub, *d_out;
    Real *dx, *dy; /* NULL if not wanted row by row */
    Real *sums;    /* a row per group; NULL unless dY is summed */
    int64_t group_bands;
    bool streaming;
} Backward;

/* Where the gradients of a piece go. Any may be NULL. */
typedef struct {
    Real *dx, *dy, *sums;
    int64_t ahead; /* from an element to the one that is summed with it next */
} Targets;

ALWAYS_INLINE void emit(Targets to, const Real *sub, Vec scale, int64_t at, int64_t count)
{
    /* Summing walks down the rows, where the hardware sees no stream to follow. */
    if (to.sums) __builtin_prefetch(sub + at + to.ahead);
    /* Doubling comes last, so nothing overflows unless the result does. */
    Vec gradient = scale * load_some(sub + at, count) * 2;
    if (to.dx) store_some(to.dx + at, gradient, count);
    if (to.dy) store_some(to.dy + at, -gradient, count);
    if (to.sums) store_some(to.sums + at, load_some(to.sums + at, count) - gradient, count);
}

/* An element's row within a piece, in fixed point: precise enough that truncating it is an exact division. */
enum { FRACTION_BITS = 20 };
_Static_assert((PIECE_LENGTH + LANES) * WIDE_ROW < 1 << FRACTION_BITS, "rows would be miscounted");

/* The dOut of each lane's row. `offsets` has each lane's distance from `position` in each of its words. */
ALWAYS_INLINE Vec scales_at(const Real *d_out, int64_t rows, uint32_t position, VecU32 offsets)
{
    uint32_t row = position >> FRACTION_BITS;
    VecU32 lanes = ((offsets + position) >> FRACTION_BITS) - row;
    VecU8 bytes = (VecU8)((Bits){0} + (RealBits)0x0706050403020100);
    VecU8 indices = (VecU8)(lanes * (0x01010101U * (uint32_t)sizeof(Real))) + bytes;
    Vec loaded = row + LANES <= rows ? vec_load(d_out + row) : vec_load_first(d_out + row, rows - row);
    return (Vec)permute_words((VecU8)loaded, indices);
}

static void narrow_gradients(const Backward *job, const Piece *piece, Targets to)
{
    const Real *sub = job->sub + piece->start, *d_out = job->d_out + piece->row;
    int64_t at = 0, length = piece->length, rows = job->cuts.rows - piece->row;
    uint32_t step = (uint32_t)divide_up(1 << FRACTION_BITS, piece->width), position = 0;
    VecU32 offsets = (VecU32)(lane_numbers() * (RealBits)0x100000001) * step;
    for (; at + LANES <= length; at += LANES, position += LANES * step)
        emit(to, sub, scales_at(d_out, rows, position, offsets), at, LANES);
    if (at < length) emit(to, sub, scales_at(d_out, rows, position, offsets), at, length - at);
}

static void wide_gradients(const Backward *job, const Piece *piece, Targets to)
{
    const Real *sub = job->sub + piece->start;
    for (int64_t row = 0, width = piece->width; row < piece->rows; row++) {
        Vec scale = vec_splat(job->d_out[piece->row + row]);
        int64_t at = row * width, end = at + width;
        for (; at + LANES <= end; at += LANES) emit(to, sub, scale, at, LANES);
        if (at < end) emit(to, sub, scale, at, end - at);
    }
}

static void backward_piece(const Backward *job, Piece piece, Real *sums)
{
    _Alignas(CACHE_LINE) Real dx_stage[PIECE_LENGTH], dy_stage[PIECE_LENGTH];
    Targets to = {.sums = sums, .ahead = job->cuts.band_rows * job->cuts.width};
    if (job->dx) to.dx = job->streaming ? dx_stage : job->dx + piece.start;
    if (job->dy) to.dy = job->streaming ? dy_stage : job->dy + piece.start;
    (job->cuts.width < WIDE_ROW ? narrow_gradients : wide_gradients)(job, &piece, to);
    if (!job->streaming) return;
    int64_t bytes = piece.length * (int64_t)sizeof(Real);
    if (job->dx) stream_bytes(job->dx + piece.start, dx_stage, bytes);
    if (job->dy) stream_bytes(job->dy + piece.start, dy_stage, bytes);
}

static void backward_pieces(void *context, int64_t begin, int64_t end)
{
    const Backward *job = context;
    int64_t segments = job->cuts.segments;
    for (int64_t i = begin; i < end; i++)
        backward_piece(job, piece_at(&job->cuts, i / segments, i % segments), NULL);
    if (job->streaming) finish_streaming();
}

/* Folds `rows` in half until one is left, which keeps the runs long however narrow the rows are. */
static void add_rows(Real *total, Real *rows, int64_t count, int64_t width)
{
    for (; count > 1; count -= count / 2) {
        Real *restrict low = rows;
        const Real *restrict high = rows + (count - count / 2) * width;
        for (int64_t i = 0; i < count / 2 * width; i++) low[i] += high[i];
    }
    memcpy(total, rows, (size_t)width * sizeof(Real));
}

static void sum_group(const Backward *job, int64_t group, int64_t segment)
{
    _Alignas(CACHE_LINE) Real sums[PIECE_LENGTH];
    int64_t begin = group * job->group_bands, end = min_i64(begin + job->group_bands, job->cuts.bands);
    Piece first = piece_at(&job->cuts, begin, segment);
    memset(sums, 0, (size_t)first.length * sizeof(Real));
    for (int64_t band = begin; band < end; band++)
        backward_piece(job, piece_at(&job->cuts, band, segment), sums);
    add_rows(job->sums + group * job->cuts.width + first.column, sums, first.rows, first.width);
}

static void sum_groups(void *context, int64_t begin, int64_t end)
{
    const Backward *job = context;
    for (int64_t i = begin; i < end; i++) sum_group(job, i / job->cuts.segments, i % job->cuts.segments);
    if (job->streaming) finish_streaming();
}

static bool backward_summing(Backward *job, Real *dy, Error *error)
{
    const Cuts *cuts = &job->cuts;
    int64_t wanted_groups = divide_up(WANTED_TASKS, cuts->segments);
    job->group_bands =
        min_i64(cuts->bands, max_i64(divide_up(cuts->bands, wanted_groups), LEAST_GROUP_BANDS));
    int64_t groups = divide_up(cuts->bands, job->group_bands);
    job->sums = groups == 1 ? dy : scratch_alloc((size_t)(groups * cuts->width) * sizeof(Real));
    if (!job->sums) return OUT_OF_MEMORY(error);
    parallel_for(groups * cuts->segments, divide_up(grain_of(cuts), job->group_bands), sum_groups, job);
    if (groups == 1) return true;
    add_rows(dy, job->sums, groups, cuts->width);
    scratch_free(job->sums);
    return true;
}

bool TUNED(REAL(distance_grad))(const Call *call, Error *error)
{
    const Tensor *sub = call->in[IN_SUB_RESULT], *dx = call->out[OUT_D_X], *dy = call->out[OUT_D_Y];
    bool summing = dy && dy->numel != sub->numel;
    Backward job = {.cuts = cut(sub->shape.size[0], sub->shape.size[1]),
                    .sub = sub->data,
                    .d_out = call->in[IN_D_OUT]->data,
                    .dx = dx ? dx->data : NULL,
                    .dy = dy && !summing ? dy->data : NULL};
    job.streaming = worth_streaming((1 + !!job.dx + !!job.dy) * (int64_t)tensor_bytes(sub));
    if (summing) return backward_summing(&job, dy->data, error);
    parallel_for(job.cuts.bands * job.cuts.segments, grain_of(&job.cuts), backward_pieces, &job);
    return true;
}
