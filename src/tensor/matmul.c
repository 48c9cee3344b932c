#include "tensor/matmul.h"

#include "base/parallel.h"
#include "simd/gemm.h"
#include "tensor/element.h"
#include "tensor/exact.h"
#include "tensor/layout.h"

#include <inttypes.h>

/* In multiplications; a call costs about as much as CALL_WORK of them. */
enum { TASK_WORK = 1 << 17, CALL_WORK = 512 };

typedef struct {
    Tensor *out;
    const Tensor *a, *b;
    int64_t m, n, k;
    Layout batches; /* counted in matrices */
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

static void plan(Product *product, Tensor *out, const Tensor *a, const Tensor *b)
{
    const Shape *left = &a->shape, *right = &b->shape;
    *product = (Product){out,
                         a,
                         b,
                         .m = left->rank > 1 ? left->size[left->rank - 2] : 1,
                         .n = right->rank > 1 ? right->size[right->rank - 1] : 1,
                         .k = left->size[left->rank - 1]};
    Shape batch = out->shape, left_batch = batch_of(left), right_batch = batch_of(right);
    batch.rank -= (left->rank > 1) + (right->rank > 1);
    if (shape_numel(&right_batch) == 1) {
        product->m *= shape_numel(&batch); /* one tall matrix */
        return;
    }
    layout_init(&product->batches, &batch);
    layout_place(&product->batches, 0, &left_batch);
    layout_place(&product->batches, 1, &right_batch);
}

static void multiply_batches(void *context, int64_t begin, int64_t end)
{
    const Product *p = context;
    DType dtype = p->out->dtype;
    GemmKernel *multiply = dtype == DTYPE_FLOAT32 ? CHOOSE_TUNED(gemm_f32) : CHOOSE_TUNED(gemm_f64);
    Gemm gemm = {p->m, p->n, p->k, .lda = p->k, .ldb = p->n, .ldc = p->n, .alpha = 1};
    Cursor at;
    cursor_seek(&at, &p->batches, begin);
    for (int64_t i = begin; i < end; i++, cursor_advance(&at, &p->batches)) {
        gemm.a = element_at(dtype, p->a->data, at.offset[0] * p->m * p->k);
        gemm.b = element_at(dtype, p->b->data, at.offset[1] * p->k * p->n);
        gemm.c = element_at(dtype, p->out->data, i * p->m * p->n);
        multiply(&gemm);
    }
}

void matmul_floats(Tensor *out, const Tensor *a, const Tensor *b)
{
    if (out->numel == 0) return;
    Product product;
    plan(&product, out, a, b);
    int64_t count = layout_count(&product.batches);
    double work = (double)(product.m * product.n) * (double)product.k + CALL_WORK;
    /* A few large products are better shared out by gemm itself. */
    bool few = count < 4 * parallel_threads() && work > 16.0 * TASK_WORK;
    parallel_for(count, few ? count : (int64_t)(TASK_WORK / work), multiply_batches, &product);
}

ALWAYS_INLINE bool exact_element(DType dtype, const Product *p, int64_t row, int64_t column, int64_t position)
{
    Wide sum = 0;
    for (int64_t i = 0; i < p->k; i++) {
        Wide a = wide_load(dtype, p->a->data, row + i), b = wide_load(dtype, p->b->data, column + i * p->n);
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
    for (int64_t position = 0; position < p->out->numel; cursor_advance(&at, &p->batches))
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t j = 0; j < p->n; j++)
                if (!exact_element(dtype, p, (at.offset[0] * p->m + i) * p->k, at.offset[1] * p->k * p->n + j,
                                   position++))
                    return false;
    return true;
}

bool matmul_integers(Tensor *out, const Tensor *a, const Tensor *b, Error *error)
{
    Product p;
    plan(&p, out, a, b);
    /* The default dtype gets loops of its own. */
    bool fits = out->dtype == DTYPE_INT64 ? exact_product(DTYPE_INT64, &p) : exact_product(out->dtype, &p);
    return fits || INVALID(error, "the product overflows %s", dtype_name(out->dtype));
}
