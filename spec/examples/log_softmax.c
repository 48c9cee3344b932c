/* Row-wise log-softmax and its gradient. With -DNAIVE it leaves out the shift by the row's maximum. */
#include <math.h>
#include <stddef.h>

#ifndef NAIVE
#define NAIVE 0
#endif

static float row_maximum(const float *x, size_t cols)
{
    float top = x[0];
    for (size_t j = 1; j < cols; j++) top = fmaxf(top, x[j]);
    return top;
}

void log_softmax(const float *x, float *out, size_t rows, size_t cols)
{
    for (size_t r = 0; r < rows; r++, x += cols, out += cols) {
        float shift = NAIVE ? 0 : row_maximum(x, cols), sum = 0;
        for (size_t j = 0; j < cols; j++) sum += expf(x[j] - shift);
        for (size_t j = 0; j < cols; j++) out[j] = x[j] - shift - logf(sum);
    }
}

void log_softmax_grad(const float *out, const float *dout, float *dx, size_t rows, size_t cols)
{
    for (size_t r = 0; r < rows; r++, out += cols, dout += cols, dx += cols) {
        float sum = 0;
        for (size_t j = 0; j < cols; j++) sum += dout[j];
        for (size_t j = 0; j < cols; j++) dx[j] = dout[j] - expf(out[j]) * sum;
    }
}
