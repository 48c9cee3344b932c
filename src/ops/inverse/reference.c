/* Both references work in float64, and round once at the end. */
#include "base/blocks.h"
#include "ops/inverse/inverse.h"
#include "ops/inverse/lapack.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

static void read_matrix(const Tensor *tensor, int64_t index, int64_t n, double *to)
{
    for (int64_t i = 0, at = index * n * n; i < n * n; i++, at++)
        to[i] = tensor->dtype == DTYPE_FLOAT32 ? ((float *)tensor->data)[at] : ((double *)tensor->data)[at];
}

static void write_matrix(Tensor *tensor, int64_t index, int64_t n, const double *from)
{
    for (int64_t i = 0, at = index * n * n; i < n * n; i++, at++) {
        if (tensor->dtype == DTYPE_FLOAT32)
            ((float *)tensor->data)[at] = (float)from[i];
        else
            ((double *)tensor->data)[at] = from[i];
    }
}

static bool all_finite(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i])) return false;
    return true;
}

/* Whether elimination could overflow, or lose a multiplier to underflow, and go wrong without a sign. */
static bool has_extreme_entries(const double *a, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (a[i] != 0 && (fabs(a[i]) < 0x1p-400 || fabs(a[i]) > 0x1p400)) return true;
    return false;
}

/* The largest exponent in a row or column, once entry i is divided by 2^removed[i]; 0 if all are zero. */
static int largest_exponent(const double *line, int64_t n, int64_t stride, const int *removed)
{
    int largest = INT_MIN;
    for (int64_t i = 0; i < n; i++)
        if (line[i * stride] != 0)
            largest = (int)max_i64(largest, ilogb(line[i * stride]) - (removed ? removed[i] : 0));
    return largest == INT_MIN ? 0 : largest;
}

static void divide_by_powers(double *a, int64_t n, const int *of_rows, const int *of_columns)
{
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) a[i * n + j] = ldexp(a[i * n + j], -of_rows[i] - of_columns[j]);
}

typedef struct {
    int64_t n;
    double *a, *b;
    void *lapack;
    int *row_exponents, *column_exponents;
} Workspace;

/* Inverts b in place. Scaling by powers of two is exact. False on a zero pivot. */
static bool invert_in_range(const Workspace *w)
{
    int64_t n = w->n;
    if (!has_extreme_entries(w->b, n * n)) return lapack_invert(w->b, n, w->lapack);
    for (int64_t i = 0; i < n; i++) w->row_exponents[i] = largest_exponent(w->b + i * n, n, 1, NULL);
    for (int64_t j = 0; j < n; j++)
        w->column_exponents[j] = largest_exponent(w->b + j, n, n, w->row_exponents);
    divide_by_powers(w->b, n, w->row_exponents, w->column_exponents);
    if (!lapack_invert(w->b, n, w->lapack)) return false;
    divide_by_powers(w->b, n, w->column_exponents, w->row_exponents);
    return true;
}

/* The componentwise condition number of the determinant of a, whose inverse is b. */
static double determinant_condition(const double *a, const double *b, int64_t n)
{
    double sum = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) sum += fabs(a[i * n + j]) * fabs(b[j * n + i]);
    return sum;
}

#define THE_MATRIX "the matrix at batch index %" PRId64 " of Input "

static bool invert_matrix(const Call *call, int64_t index, const Workspace *w, Error *error)
{
    const DTypeInfo *type = &dtype_info[call->dtype];
    int64_t n = w->n;
    read_matrix(call->in[0], index, n, w->a);
    if (!all_finite(w->a, n * n)) return INVALID(error, THE_MATRIX "holds NaN or infinity", index);
    read_matrix(call->in[0], index, n, w->b);
    if (!invert_in_range(w))
        return INVALID(error, THE_MATRIX "is singular to working precision: a pivot is zero", index);
    double condition = determinant_condition(w->a, w->b, n), limit = 1 / (2 * type->unit);
    if (isfinite(condition) && condition >= limit)
        return INVALID(error,
                       THE_MATRIX "is singular to working precision: the condition number of its determinant "
                                  "is %.3g, and %s needs it below %.3g",
                       index, condition, type->name, limit);
    write_matrix(call->out[0], index, n, w->b);
    read_matrix(call->out[0], index, n, w->b);
    if (!isfinite(condition) || !all_finite(w->b, n * n))
        return INVALID(error, THE_MATRIX "has an inverse that overflows %s", index, type->name);
    return true;
}

bool inverse_reference_range(const Call *call, int64_t begin, int64_t end, Error *error)
{
    if (begin == end) return true;
    int64_t n = matrices_of(call).n;
    double *memory = scratch_alloc(2 * n * (n * sizeof(double) + sizeof(int)) + lapack_work_bytes(n));
    if (!memory) return OUT_OF_MEMORY(error);
    int *exponents = (int *)(memory + 2 * n * n);
    Workspace workspace = {n, memory, memory + n * n, exponents + 2 * n, exponents, exponents + n};
    bool inverted = lapack_prepare(error);
    for (int64_t i = begin; i < end && inverted; i++) inverted = invert_matrix(call, i, &workspace, error);
    scratch_free(memory);
    return inverted;
}

bool inverse_reference(const Call *call, Error *error)
{
    return inverse_reference_range(call, 0, matrices_of(call).count, error);
}

static void transpose(double *a, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++) {
            double below = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = below;
        }
    }
}

/* product = sign * a * b, row by row so that every inner loop reads in order. */
static void multiply(double sign, const double *a, const double *b, double *restrict product, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        double *row = product + i * n;
        for (int64_t j = 0; j < n; j++) row[j] = 0;
        for (int64_t k = 0; k < n; k++) {
            double factor = sign * a[i * n + k];
            for (int64_t j = 0; j < n; j++) row[j] += factor * b[k * n + j];
        }
    }
}

bool inverse_grad_reference(const Call *call, Error *error)
{
    Matrices batch = matrices_of(call);
    if (batch.count == 0) return true;
    int64_t n = batch.n;
    double *transposed = scratch_alloc(3 * n * n * sizeof(double));
    if (!transposed) return OUT_OF_MEMORY(error);
    double *gradient = transposed + n * n, *left_product = gradient + n * n;
    for (int64_t index = 0; index < batch.count; index++) {
        read_matrix(call->in[0], index, n, transposed);
        transpose(transposed, n);
        read_matrix(call->in[1], index, n, gradient);
        multiply(-1, transposed, gradient, left_product, n);
        multiply(1, left_product, transposed, gradient, n);
        write_matrix(call->out[0], index, n, gradient);
    }
    scratch_free(transposed);
    return true;
}
