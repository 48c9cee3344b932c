/* Beside the product itself, its bound needs those of the factors' sizes and radii. The right factor is
 * read whole; the left one, and the result, pass through the cache a panel of rows at a time.
 *
 * The products of sizes are first tried in float32, and rounded up. That is given up for float64 as soon as
 * some term or sum could leave float32's normal range. */
#define REAL_BITS 64
#include "base/blocks.h"
#include "base/parallel.h"
#include "oracle/factor.h"
#include "oracle/product.h"
#include "oracle/sums.h"
#include "simd/gemm.h"
#include "tensor/matmul.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each panel packs the right factor again, so it should not be lower than this. */
enum { LEAST_PANEL_ROWS = 96, PANEL_ELEMENTS = 1 << 17 };
/* In multiplications; a panel's fixed cost is about PANEL_WORK of them. */
enum { TASK_WORK = 1 << 17, PANEL_WORK = 1 << 13, NARROW_FROM_WORK = 1 << 16 };
/* Rounding up widens a bound by at most LONGEST_NARROW_SUM * FLT_EPSILON, which is 0.2%. */
enum { LONGEST_NARROW_SUM = 1 << 14 };
static const double NARROW_RANGE = 0x1p120;

typedef struct {
    BoundedProduct *product;
    MatmulPlan plan;
    Fold right;
    bool is_narrow;
    int64_t panel_rows, panels; /* of each matrix */
    atomic_bool lacks_memory, leaves_range;
    pthread_mutex_t lock;
} Job;

typedef struct {
    Fold left;
    int64_t rows, right_matrix, first; /* the last counts elements of the product */
    void *magnitudes, *inherited;
} Panel;

/* Hands out parts of one allocation. With no `memory` it only adds up their sizes. */
typedef struct {
    char *memory;
    size_t used;
} Parts;

static void *take_part(Parts *parts, int64_t count, size_t item_size)
{
    void *part = parts->memory ? parts->memory + parts->used : NULL;
    parts->used += (size_t)round_up((count + LANES) * (int64_t)item_size, CACHE_LINE);
    return part;
}

static void place_factor(Fold *fold, Parts *parts, int64_t runs, bool is_narrow)
{
    int64_t count = runs * fold->span.length;
    fold->value = take_part(parts, runs, sizeof(double));
    fold->radius = take_part(parts, runs, sizeof(double));
    fold->elements.is_narrow = is_narrow;
    fold->elements.values = take_part(parts, count, sizeof(double));
    fold->elements.sizes = take_part(parts, count, bound_size(is_narrow));
    if (program_has_radius(fold->program))
        fold->elements.radii = take_part(parts, count, bound_size(is_narrow));
}

static void place_panel(const Job *job, Panel *panel, Parts *parts)
{
    int64_t count = job->panel_rows * job->plan.n;
    place_factor(&panel->left, parts, job->panel_rows, job->is_narrow);
    panel->magnitudes = take_part(parts, count, bound_size(job->is_narrow));
    panel->inherited = take_part(parts, count, bound_size(job->is_narrow));
}

static bool fits_float32(const FoldSummary *left, const FoldSummary *right)
{
    double most = fmax(left->magnitude + left->radius, 1) * fmax(right->magnitude + right->radius, 1);
    return most < NARROW_RANGE && fmin(left->least, 1) * fmin(right->least, 1) > 1 / NARROW_RANGE;
}

static void multiply(const Job *job, const Panel *panel, bool is_narrow, Gemm gemm)
{
    const MatmulPlan *plan = &job->plan;
    gemm.m = panel->rows;
    gemm.n = gemm.ldb = gemm.ldc = plan->n;
    gemm.k = gemm.lda = plan->k;
    gemm.b = (const char *)gemm.b + panel->right_matrix * plan->k * plan->n * bound_size(is_narrow);
    gemm.alpha = 1;
    (is_narrow ? TUNED(gemm_f32) : TUNED(gemm_f64))(&gemm);
}

static void add_radii_to_sizes(const FactorElements *elements, int64_t count)
{
    bool is_narrow = elements->is_narrow;
    for (int64_t i = 0; i < count; i += LANES) {
        Vec reach = load_bound(is_narrow, elements->sizes, i) + load_bound(is_narrow, elements->radii, i);
        store_bound(is_narrow, elements->sizes, i, reach, min_i64(LANES, count - i));
    }
}

/* The radii of a and b can do ra |b| + (|a| + ra) rb to their product. Returns whether there are any. */
static bool multiply_panel(const Job *job, const Panel *panel, const FoldSummary *summary)
{
    const FactorElements *a = &panel->left.elements, *b = &job->right.elements;
    bool is_narrow = job->is_narrow, from_left = a->radii && summary->radius > 0;
    multiply(job, panel, false,
             (Gemm){.a = a->values, .b = b->values, .c = job->product->value + panel->first});
    multiply(job, panel, is_narrow, (Gemm){.a = a->sizes, .b = b->sizes, .c = panel->magnitudes});
    if (from_left)
        multiply(job, panel, is_narrow, (Gemm){.a = a->radii, .b = b->sizes, .c = panel->inherited});
    if (job->product->right_summary.radius == 0) return from_left;
    if (from_left) add_radii_to_sizes(a, panel->rows * job->plan.k);
    multiply(job, panel, is_narrow,
             (Gemm){.a = a->sizes, .b = b->radii, .c = panel->inherited, .accumulate = from_left});
    return true;
}

/* `reach` is the larger of the two factors' sums of sizes and radii. A small element may underflow when a
 * constant is folded into it, and then meet a large one. A kernel may also add up one side before it divides
 * by the other's total, as attention does, so neither may overflow. */
ALWAYS_INLINE Vec radius_of_element(const Rounding *rounding, double underflow, Terms terms, Vec reach)
{
    Vec radius = radius_of_sum(rounding, terms);
    radius += only_where((Bits)(radius != 0) & (Bits)(reach > terms.count), underflow * reach);
    return unjudged_where((Bits)(reach > rounding->largest), radius);
}

/* Returns the largest magnitude. */
static double bound_panel(const Job *job, const Panel *panel, bool has_inherited)
{
    const BoundedProduct *product = job->product;
    const Rounding rounding = product->left->rounding;
    const bool is_narrow = job->is_narrow;
    const int64_t n = job->plan.n;
    const double *counts = job->right.value + panel->right_matrix * n;
    const double *reaches = job->right.radius + panel->right_matrix * n;
    const double underflow = product->underflow,
                 rounded_up = is_narrow ? 1 + (double)(job->plan.k + 2) * FLT_EPSILON : 1;
    Vec largest = {0};
    for (int64_t row = 0; row < panel->rows; row++) {
        Vec count = vec_splat(panel->left.value[row]), reach = vec_splat(panel->left.radius[row]);
        for (int64_t column = 0, at = row * n; column < n; column += LANES, at += LANES) {
            int64_t width = min_i64(LANES, n - column);
            Vec magnitude = only_where(lane_numbers() < width, load_bound(is_narrow, panel->magnitudes, at));
            Vec inherited = has_inherited ? load_bound(is_narrow, panel->inherited, at) : (Vec){0};
            Terms terms = {vec_load_first(product->value + panel->first + at, width), magnitude * rounded_up,
                           inherited * rounded_up, vec_min(count, vec_load_first(counts + column, width))};
            Vec both = vec_max(reach, vec_load_first(reaches + column, width));
            vec_store_first(product->radius + panel->first + at,
                            radius_of_element(&rounding, underflow, terms, both), width);
            largest = vec_max(terms.magnitude, largest);
        }
    }
    return vec_largest(largest)[0];
}

static void locate_panel(const Job *job, int64_t index, Panel *panel)
{
    const MatmulPlan *plan = &job->plan;
    int64_t matrix = index / job->panels, row = index % job->panels * job->panel_rows;
    Cursor at;
    cursor_seek(&at, &plan->batches, matrix);
    panel->left.first_run = at.offset[0] * plan->m + row;
    panel->right_matrix = at.offset[1];
    panel->rows = min_i64(job->panel_rows, plan->m - row);
    panel->first = (matrix * plan->m + row) * plan->n;
}

static void run_panel(Job *job, const Panel *panel)
{
    BoundedProduct *product = job->product;
    FoldSummary summary;
    if (!TUNED(fold_some)(&panel->left, panel->left.first_run, panel->left.first_run + panel->rows,
                          &summary)) {
        job->lacks_memory = true;
    } else if (job->is_narrow && !fits_float32(&summary, &product->right_summary)) {
        job->leaves_range = true;
    } else {
        double magnitude = bound_panel(job, panel, multiply_panel(job, panel, &summary));
        pthread_mutex_lock(&job->lock);
        product->magnitude = fmax(product->magnitude, magnitude);
        merge_summaries(&product->left_summary, &summary);
        pthread_mutex_unlock(&job->lock);
    }
}

static void run_panels(void *context, int64_t begin, int64_t end)
{
    Job *job = context;
    const Program *left = job->product->left;
    Panel panel = {
        .left = {FOLD_FACTOR, left, .span = {shape_numel(&left->shape) / job->plan.k, job->plan.k, 1}}};
    Parts parts = {0};
    place_panel(job, &panel, &parts);
    parts = (Parts){.memory = scratch_alloc(parts.used)};
    place_panel(job, &panel, &parts);
    if (!parts.memory) job->lacks_memory = true;
    for (int64_t index = begin; index < end && !job->lacks_memory && !job->leaves_range; index++) {
        locate_panel(job, index, &panel);
        run_panel(job, &panel);
    }
    scratch_free(parts.memory);
}

/* Returns how many panels there are in all. They depend on the shapes alone, and so do the results' bits. */
static int64_t plan_panels(Job *job)
{
    const MatmulPlan *plan = &job->plan;
    int64_t matrices = layout_count(&plan->batches);
    int64_t most_rows = max_i64(LEAST_PANEL_ROWS, PANEL_ELEMENTS / (plan->k + plan->n));
    int64_t panels = divide_up(plan->m, most_rows);
    bool is_worth_two = plan->m >= LEAST_PANEL_ROWS && matrices * panels % 2 == 1;
    job->panel_rows = divide_up(plan->m, is_worth_two ? panels + 1 : panels);
    job->panels = divide_up(plan->m, job->panel_rows);
    return matrices * job->panels;
}

static void run_job(Job *job)
{
    BoundedProduct *product = job->product;
    const MatmulPlan *plan = &job->plan;
    int64_t matrices = shape_numel(&product->right->shape) / (plan->k * plan->n), panels = plan_panels(job);
    job->right = (Fold){FOLD_FACTOR, product->right, .span = {matrices, plan->k, plan->n}};
    Parts parts = {0};
    place_factor(&job->right, &parts, matrices * plan->n, job->is_narrow);
    parts = (Parts){.memory = scratch_alloc(parts.used)};
    place_factor(&job->right, &parts, matrices * plan->n, job->is_narrow);
    product->left_summary = empty_summary();
    product->magnitude = 0;
    job->lacks_memory = !parts.memory || !TUNED(fold_all)(&job->right, &product->right_summary);
    double work = (double)(job->panel_rows * plan->n) * (double)plan->k + PANEL_WORK;
    if (!job->lacks_memory) parallel_for(panels, (int64_t)(TASK_WORK / work), run_panels, job);
    scratch_free(parts.memory);
}

bool TUNED(bound_product)(BoundedProduct *product)
{
    Job job = {product, matmul_plan(&product->shape, &product->left->shape, &product->right->shape),
               .lock = PTHREAD_MUTEX_INITIALIZER};
    job.is_narrow = (double)shape_numel(&product->shape) * (double)job.plan.k >= NARROW_FROM_WORK &&
                    job.plan.k <= LONGEST_NARROW_SUM && product->left->rounding.largest > NARROW_RANGE;
    run_job(&job);
    if (job.leaves_range) {
        job.is_narrow = false;
        job.leaves_range = false;
        run_job(&job);
    }
    return !job.lacks_memory;
}
