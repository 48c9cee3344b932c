/* rms_norm.c with two bugs, which docs/tutorial.md finds. */
#include <math.h>
#include <stdint.h>

static float inverse_rms(const float *x, int64_t cols, float eps)
{
    float lanes[4] = {0};
    for (int64_t j = 0; j + 4 <= cols; j += 4)
        for (int k = 0; k < 4; k++) lanes[k] += x[j + k] * x[j + k];
    return 1 / sqrtf((lanes[0] + lanes[1] + lanes[2] + lanes[3]) / (float)cols + eps);
}

void rms_norm(const float *x, const float *weight, float *out, int64_t rows, int64_t cols, float eps)
{
    for (int64_t r = 0; r < rows; r++, x += cols, out += cols) {
        float scale = inverse_rms(x, cols, eps);
        for (int64_t j = 0; j < cols; j++) out[j] = x[j] * scale * weight[j];
    }
}

void rms_norm_grad(const float *x, const float *weight, const float *dout, float *dx, float *dweight,
                   int64_t rows, int64_t cols, float eps)
{
    for (int64_t r = 0; r < rows; r++, x += cols, dout += cols, dx += cols) {
        float scale = inverse_rms(x, cols, eps), along = 0;
        for (int64_t j = 0; j < cols; j++) along += dout[j] * weight[j] * (x[j] * scale);
        for (int64_t j = 0; j < cols; j++) {
            dx[j] = (dout[j] * weight[j] - x[j] * scale * (along / (float)cols)) * scale;
            dweight[j] += dout[j] * (x[j] * scale);
        }
    }
}
