/* A template: the tuned squared_l2_distance for one REAL_BITS. */
#include "ops/squared_l2_distance/pieces.h"
#include "simd/transpose.h"

typedef struct {
    Cuts cuts;
    const Real *x, *y;
    int64_t y_stride; /* between rows */
    Real *sub;
    Real *sums; /* one per row and segment */
    bool streaming;
} Forward;

ALWAYS_INLINE Vec subtract(Real *sub, const Real *x, const Real *y, int64_t at, int64_t count)
{
    Vec difference = load_some(x + at, count) - load_some(y + at, count);
    store_some(sub + at, difference, count);
    return difference;
}

static inline Real wide_row(Real *sub, const Real *x, const Real *y, int64_t width)
{
    Vec even = {0}, odd = {0};
    int64_t at = 0;
    for (; at + 2 * LANES <= width; at += 2 * LANES) {
        Vec first = subtract(sub, x, y, at, LANES), second = subtract(sub, x, y, at + LANES, LANES);
        even = vec_fma(first, first, even);
        odd = vec_fma(second, second, odd);
    }
    for (; at < width; at += LANES) {
        Vec last = subtract(sub, x, y, at, min_i64(width - at, LANES));
        even = vec_fma(last, last, even);
    }
    return vec_sum(even + odd);
}

static void wide_rows(const Forward *job, const Piece *piece, Real *sub, Real *sums)
{
    const Real *x = job->x + piece->start, *y = job->y + piece->row * job->y_stride + piece->column;
    int64_t width = piece->width;
    for (int64_t i = 0; i < piece->rows; i++)
        sums[i] = wide_row(sub + i * width, x + i * width, y + i * job->y_stride, width);
}

/* For a constant width, which the compiler vectorises across rows. */
ALWAYS_INLINE void sum_tiny_rows(Real *restrict sums, const Real *restrict squares, int64_t rows, int width)
{
    for (int64_t row = 0; row < rows; row++) {
        Real sum = squares[row * width];
        for (int i = 1; i < width; i++) sum += squares[row * width + i];
        sums[row] = sum;
    }
}

/* Lane i of the result is the sum of vectors[i]. Each level halves both the vectors and their terms. */
ALWAYS_INLINE Vec sum_each(Vec *vectors)
{
    UNROLLED
    for (int level = __builtin_ctz(LANES) - 1; level > 0; level--) {
        UNROLLED
        for (int i = 0; i < 1 << level; i++) {
            Vec a = vectors[i], b = vectors[i + (1 << level)];
            vectors[i] = BLOCKS(a, b, LOW_BLOCKS, 1 << level) + BLOCKS(a, b, HIGH_BLOCKS, 1 << level);
        }
    }
    return SHUFFLE(vectors[0], vectors[1], LOW_BLOCKS, 1) + SHUFFLE(vectors[0], vectors[1], HIGH_BLOCKS, 1);
}

/* It reads up to a vector past the last row, and masks that away. */
static void sum_narrow_rows(Real *sums, const Real *squares, int64_t rows, int64_t width)
{
    int64_t last = (width - 1) / LANES * LANES, row = 0;
    Bits in_row = lane_numbers() < (RealBits)(width - last);
    for (; row + LANES <= rows; row += LANES, squares += LANES * width) {
        Vec terms[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++) terms[i] = (Vec)((Bits)vec_load(squares + i * width + last) & in_row);
        for (int64_t at = 0; at < last; at += LANES) {
            UNROLLED
            for (int i = 0; i < LANES; i++) terms[i] += vec_load(squares + i * width + at);
        }
        vec_store(sums + row, sum_each(terms));
    }
    for (; row < rows; row++, squares += width) {
        Vec terms = (Vec)((Bits)vec_load(squares + last) & in_row);
        for (int64_t at = 0; at < last; at += LANES) terms += vec_load(squares + at);
        sums[row] = vec_sum(terms);
    }
}

static void narrow_rows(const Forward *job, const Piece *piece, Real *sub, Real *sums)
{
    _Alignas(CACHE_LINE) Real squares[PIECE_LENGTH + LANES];
    const Real *x = job->x + piece->start, *y = job->y + piece->row * job->y_stride;
    int64_t at = 0, length = piece->length;
    for (; at + LANES <= length; at += LANES) {
        Vec difference = subtract(sub, x, y, at, LANES);
        vec_store(squares + at, difference * difference);
    }
    Vec last = at < length ? subtract(sub, x, y, at, length - at) : (Vec){0};
    vec_store(squares + at, last * last);
    switch (piece->width) {
    case 1: sum_tiny_rows(sums, squares, piece->rows, 1); break;
    case 2: sum_tiny_rows(sums, squares, piece->rows, 2); break;
    case 3: sum_tiny_rows(sums, squares, piece->rows, 3); break;
    case 4: sum_tiny_rows(sums, squares, piece->rows, 4); break;
    default: sum_narrow_rows(sums, squares, piece->rows, piece->width); break;
    }
}

static void forward_pieces(void *context, int64_t begin, int64_t end)
{
    const Forward *job = context;
    _Alignas(CACHE_LINE) Real stage[PIECE_LENGTH];
    int64_t segments = job->cuts.segments;
    for (int64_t i = begin; i < end; i++) {
        Piece piece = piece_at(&job->cuts, i / segments, i % segments);
        Real *sub = job->streaming ? stage : job->sub + piece.start;
        Real *sums = job->sums + piece.row * segments + i % segments;
        (job->cuts.width < WIDE_ROW ? narrow_rows : wide_rows)(job, &piece, sub, sums);
        if (job->streaming) stream_bytes(job->sub + piece.start, stage, piece.length * (int64_t)sizeof(Real));
    }
    if (job->streaming) finish_streaming();
}

static void repeat_row(Real *band, const Real *row, int64_t width, int64_t length)
{
    memcpy(band, row, (size_t)width * sizeof(Real));
    for (int64_t done = width; done < length; done *= 2)
        memcpy(band + done, band, (size_t)min_i64(done, length - done) * sizeof(Real));
}

static void add_segments(Real *out, const Real *sums, const Cuts *cuts)
{
    for (int64_t row = 0; row < cuts->rows; row++) {
        double sum = 0;
        for (int64_t i = 0; i < cuts->segments; i++) sum += sums[row * cuts->segments + i];
        out[row] = (Real)sum;
    }
}

bool TUNED(REAL(distance))(const Call *call, Error *error)
{
    const Tensor *x = call->in[IN_X], *y = call->in[IN_Y], *sub = call->out[OUT_SUB_RESULT];
    Real *out = call->out[OUT_DISTANCE]->data;
    Cuts cuts = cut(sub->shape.size[0], sub->shape.size[1]);
    int64_t pieces = cuts.bands * cuts.segments;
    Forward job = {.cuts = cuts,
                   .x = x->data,
                   .y = y->data,
                   .y_stride = y->numel == x->numel ? cuts.width : 0,
                   .sub = sub->data,
                   .sums = cuts.segments == 1 ? out : scratch_alloc((size_t)pieces * sizeof(Real)),
                   .streaming = worth_streaming((2 * x->numel + y->numel) * (int64_t)sizeof(Real))};
    if (!job.sums) return OUT_OF_MEMORY(error);
    _Alignas(CACHE_LINE) Real y_band[PIECE_LENGTH];
    if (job.y_stride == 0 && cuts.width < WIDE_ROW) {
        repeat_row(y_band, y->data, cuts.width, cuts.band_rows * cuts.width);
        job.y = y_band;
    }
    parallel_for(pieces, grain_of(&cuts), forward_pieces, &job);
    if (cuts.segments == 1) return true;
    add_segments(out, job.sums, &cuts);
    scratch_free(job.sums);
    return true;
}
