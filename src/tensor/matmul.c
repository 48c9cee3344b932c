#include "tensor/matmul.h"

#include "base/parallel.h"
#include "simd/gemm.h"
#include "tensor/element.h"
#include "tensor/exact.h"

#include <inttypes.h>

/* In multiplications; a call costs about as much as CALL_WORK of them. */
enum { TASK_WORK = 1 << 17, CALL_WORK = 512 };

typedef struct {
    Tensor *out;
    const Tensor *a, *b;
    MatmulPlan plan;
} Product;

static Shape batch_of(const Shape *shape)
{
    Shape batch = *shape;
    batch.rank = batch.rank > 2 ? batch.rank - 2 : 0;
    return batch;
}

bool matmul_shape(const Shape *a, const Shape *b, Shape *result, Error *error)
{
    if (a->rank == 0 || b->rank == 0)
        return INVALID(error, "both operands need an axis, got shapes %s and %s", shape_text(a).text,
                       shape_text(b).text);
    int64_t columns = a->size[a->rank - 1], rows = b->size[b->rank > 1 ? b->rank - 2 : 0];
    if (columns != rows)
        return INVALID(error, "shape %s has %" PRId64 " columns, but shape %s has %" PRId64 " rows",
                       shape_text(a).text, columns, shape_text(b).text, rows);
    Shape other = batch_of(b);
    *result = batch_of(a);
    if (!shape_broadcast(result, &other, error))
        return INVALID(error, "the leading axes of shapes %s and %s do not broadcast", shape_text(a).text,
                       shape_text(b).text);
    if (a->rank > 1) result->size[result->rank++] = a->size[a->rank - 2];
    if (b->rank > 1) result->size[result->rank++] = b->size[b->rank - 1];
    return true;
}

MatmulPlan matmul_plan(const Shape *result, const Shape *left, const Shape *right)
{
    MatmulPlan plan = {.m = left->rank > 1 ? left->size[left->rank - 2] : 1,
                       .n = right->rank > 1 ? right->size[right->rank - 1] : 1,
                       .k = left->size[left->rank - 1]};
    Shape batch = *result, left_batch = batch_of(left), right_batch = batch_of(right);
    batch.rank -= (left->rank > 1) + (right->rank > 1);
    if (shape_numel(&right_batch) == 1) {
        plan.m *= shape_numel(&batch); /* one tall matrix */
        return plan;
    }
    layout_init(&plan.batches, &batch);
    layout_place(&plan.batches, 0, &left_batch);
    layout_place(&plan.batches, 1, &right_batch);
    return plan;
}

static void multiply_batches(void *context, int64_t begin, int64_t end)
{
    const Product *p = context;
    DType dtype = p->out->dtype;
    GemmKernel *multiply = dtype == DTYPE_FLOAT32 ? CHOOSE_TUNED(gemm_f32) : CHOOSE_TUNED(gemm_f64);
    Gemm gemm = {p->plan.m,        p->plan.n,        p->plan.k, .lda = p->plan.k,
                 .ldb = p->plan.n, .ldc = p->plan.n, .alpha = 1};
    Cursor at;
    cursor_seek(&at, &p->plan.batches, begin);
    for (int64_t i = begin; i < end; i++, cursor_advance(&at, &p->plan.batches)) {
        gemm.a = element_at(dtype, p->a->data, at.offset[0] * p->plan.m * p->plan.k);
        gemm.b = element_at(dtype, p->b->data, at.offset[1] * p->plan.k * p->plan.n);
        gemm.c = element_at(dtype, p->out->data, i * p->plan.m * p->plan.n);
        multiply(&gemm);
    }
}

void matmul_floats(Tensor *out, const Tensor *a, const Tensor *b)
{
    if (out->numel == 0) return;
    Product product = {out, a, b, matmul_plan(&out->shape, &a->shape, &b->shape)};
    int64_t count = layout_count(&product.plan.batches);
    double work = (double)(product.plan.m * product.plan.n) * (double)product.plan.k + CALL_WORK;
    /* A few large products are better shared out by gemm itself. */
    bool few = count < 4 * parallel_threads() && work > 16.0 * TASK_WORK;
    parallel_for(count, few ? count : (int64_t)(TASK_WORK / work), multiply_batches, &product);
}

ALWAYS_INLINE bool exact_element(DType dtype, const Product *p, int64_t row, int64_t column, int64_t position)
{
    Wide sum = 0;
    for (int64_t i = 0; i < p->plan.k; i++) {
        Wide a = wide_load(dtype, p->a->data, row + i),
             b = wide_load(dtype, p->b->data, column + i * p->plan.n);
        /* Two uint64 may not even fit a Wide, but then neither does their sum fit the dtype. */
        unsigned __int128 term = (unsigned __int128)a * (unsigned __int128)b;
        if ((dtype == DTYPE_UINT64 && term >> 64) || __builtin_add_overflow(sum, (Wide)term, &sum))
            return false;
    }
    return wide_store(sum, dtype, p->out->data, position);
}

ALWAYS_INLINE bool exact_product(DType dtype, const Product *p)
{
    Cursor at = {0};
    for (int64_t position = 0; position < p->out->numel; cursor_advance(&at, &p->plan.batches))
        for (int64_t i = 0; i < p->plan.m; i++)
            for (int64_t j = 0; j < p->plan.n; j++)
                if (!exact_element(dtype, p, (at.offset[0] * p->plan.m + i) * p->plan.k,
                                   at.offset[1] * p->plan.k * p->plan.n + j, position++))
                    return false;
    return true;
}

bool matmul_integers(Tensor *out, const Tensor *a, const Tensor *b, Error *error)
{
    Product p = {out, a, b, matmul_plan(&out->shape, &a->shape, &b->shape)};
    /* The default dtype gets loops of its own. */
    bool fits = out->dtype == DTYPE_INT64 ? exact_product(DTYPE_INT64, &p) : exact_product(out->dtype, &p);
    return fits || INVALID(error, "the product overflows %s", dtype_name(out->dtype));
}
