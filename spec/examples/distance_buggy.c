/* Row-wise squared distance and its gradient, with two bugs for a sweep to find. */
#include <stdint.h>

void distance(const float *x, const float *y, float *sub, float *out, int64_t rows, int64_t y_rows,
              int64_t cols)
{
    for (int64_t r = 0; r < rows; r++, x += cols, sub += cols, y += y_rows == 1 ? 0 : cols) {
        float lanes[4] = {0};
        for (int64_t j = 0; j < cols; j++) sub[j] = x[j] - y[j];
        for (int64_t j = 0; j + 4 <= cols; j += 4)
            for (int k = 0; k < 4; k++) lanes[k] += sub[j + k] * sub[j + k];
        out[r] = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    }
}

void distance_grad(const float *sub, const float *dout, float *dx, float *dy, int64_t rows, int64_t y_rows,
                   int64_t cols)
{
    for (int64_t r = 0; r < rows; r++, sub += cols, dx += cols, dy += y_rows == 1 ? 0 : cols) {
        for (int64_t j = 0; j < cols; j++) {
            dx[j] = 2 * dout[r] * sub[j];
            dy[j] -= dx[j];
        }
    }
}
