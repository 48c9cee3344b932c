#include "ops/squared_l2_distance/distance.h"

/* Wider than either dtype, so that long sums lose next to nothing. */
typedef long double Wide;

static Wide load(const Tensor *tensor, int64_t index)
{
    if (tensor->dtype == DTYPE_FLOAT32) return ((const float *)tensor->data)[index];
    return ((const double *)tensor->data)[index];
}

static void store(const Tensor *tensor, int64_t index, Wide value)
{
    if (tensor->dtype == DTYPE_FLOAT32)
        ((float *)tensor->data)[index] = (float)value;
    else
        ((double *)tensor->data)[index] = (double)value;
}

/* sub_result is the dtype's own subtraction: rounding through Wide could differ from it in the last bit. */
static void store_difference(const Tensor *tensor, int64_t index, double x, double y)
{
    store(tensor, index, x - y);
}

bool distance_reference(const Call *call, Error *error)
{
    (void)error;
    const Tensor *x = call->in[IN_X], *y = call->in[IN_Y];
    int64_t rows = x->shape.size[0], width = distance_row_width(&x->shape);
    for (int64_t row = 0; row < rows; row++) {
        int64_t y_row = y->shape.size[0] == 1 ? 0 : row;
        Wide sum = 0;
        for (int64_t i = 0; i < width; i++) {
            Wide left = load(x, row * width + i), right = load(y, y_row * width + i);
            store_difference(call->out[OUT_SUB_RESULT], row * width + i, (double)left, (double)right);
            sum += (left - right) * (left - right);
        }
        store(call->out[OUT_DISTANCE], row, sum);
    }
    return true;
}

static Wide x_gradient(const Call *call, int64_t row, int64_t column, int64_t width)
{
    return 2 * load(call->in[IN_D_OUT], row) * load(call->in[IN_SUB_RESULT], row * width + column);
}

static void store_each_row(const Call *call, const Tensor *gradient, Wide sign)
{
    const Shape *sub = &call->in[IN_SUB_RESULT]->shape;
    int64_t rows = sub->size[0], width = sub->size[1];
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < width; i++)
            store(gradient, row * width + i, sign * x_gradient(call, row, i, width));
}

static void store_negated_sum_of_rows(const Call *call, const Tensor *gradient)
{
    const Shape *sub = &call->in[IN_SUB_RESULT]->shape;
    int64_t rows = sub->size[0], width = sub->size[1];
    for (int64_t i = 0; i < width; i++) {
        Wide sum = 0;
        for (int64_t row = 0; row < rows; row++) sum -= x_gradient(call, row, i, width);
        store(gradient, i, sum);
    }
}

bool distance_grad_reference(const Call *call, Error *error)
{
    (void)error;
    const Tensor *dx = call->out[OUT_D_X], *dy = call->out[OUT_D_Y];
    if (dx) store_each_row(call, dx, 1);
    if (!dy) return true;
    if (dy->shape.size[0] == call->in[IN_X]->shape.size[0])
        store_each_row(call, dy, -1);
    else
        store_negated_sum_of_rows(call, dy);
    return true;
}
