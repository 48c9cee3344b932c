/* Row-wise squared L2 distance, and its gradient.
 * Correct with no define; -DV_name selects one variant from manifest.tsv. */
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#if defined(V_half_squares)
/* Keeps the 11 significant bits of a binary16. */
static float to_half_precision(float v)
{
    uint32_t u;
    if (!isfinite(v)) return v;
    memcpy(&u, &v, sizeof u);
    u = (u + 0x1000u) & ~0x1fffu;
    memcpy(&v, &u, sizeof u);
    return v;
}
#endif

#if defined(V_aligned32_loads)
/* Faults on a misaligned address, as an aligned vector load does. */
static void load8_aligned(float v[8], const float *p)
{
    if ((uintptr_t)p % 32) raise(SIGSEGV);
    for (int l = 0; l < 8; l++) v[l] = p[l];
}
#endif

static void subtract(const float *x, const float *y, float *d, int64_t cols)
{
#if defined(V_aligned32_loads)
    if (cols % 8 == 0) {
        for (int64_t j = 0; j < cols; j += 8) {
            float a[8], b[8];
            load8_aligned(a, x + j);
            load8_aligned(b, y + j);
            for (int l = 0; l < 8; l++) d[j + l] = a[l] - b[l];
        }
        return;
    }
#elif defined(V_pipelined_load)
    if (cols > 0) {
        const volatile float *ahead = x;
        float next = ahead[0];
        for (int64_t j = 0; j < cols; j++) {
            float now = next;
            next = ahead[j + 1];
            d[j] = now - y[j];
        }
        return;
    }
#endif
    for (int64_t j = 0; j < cols; j++) d[j] = x[j] - y[j];
}

static float distance(const float *x, const float *y, const float *d, int64_t cols)
{
    (void)x, (void)y, (void)d;
#if defined(V_lanes8) || defined(V_tail8_dropped) || defined(V_rounding_left_down)
#if defined(V_rounding_left_down)
    volatile double eighth = (double)cols / 8;
    fesetround(FE_DOWNWARD);
    int64_t blocks = lrint(eighth);
#else
    int64_t blocks = cols / 8;
#endif
    float lane[8] = {0};
    for (int64_t b = 0; b < blocks; b++)
        for (int l = 0; l < 8; l++) lane[l] += d[8 * b + l] * d[8 * b + l];
    float s = ((lane[0] + lane[4]) + (lane[2] + lane[6])) + ((lane[1] + lane[5]) + (lane[3] + lane[7]));
#if defined(V_tail8_dropped)
    if (blocks > 0) return s;
#endif
    for (int64_t j = 8 * blocks; j < cols; j++) s += d[j] * d[j];
    return s;
#elif defined(V_double_sum)
    double s = 0;
    for (int64_t j = 0; j < cols; j++) {
        double e = (double)x[j] - y[j];
        s += e * e;
    }
    return (float)s;
#elif defined(V_expanded_square)
    float xx = 0, xy = 0, yy = 0;
    for (int64_t j = 0; j < cols; j++) {
        xx += x[j] * x[j];
        xy += x[j] * y[j];
        yy += y[j] * y[j];
    }
    return xx - 2 * xy + yy;
#else
    float s = 0;
    for (int64_t j = 0; j < cols; j++) {
#if defined(V_fused)
        s = fmaf(d[j], d[j], s);
#elif defined(V_half_squares)
        s += to_half_precision(d[j] * d[j]);
#else
        s += d[j] * d[j];
#endif
    }
    return s;
#endif
}

void sqdist_f32(const float *x, const float *y, float *sub, float *out, int64_t rows, int64_t y_rows,
                int64_t cols)
{
    for (int64_t r = 0; r < rows; r++) {
        const float *yr = y + (y_rows == 1 ? 0 : r * cols);
        subtract(x + r * cols, yr, sub + r * cols, cols);
        out[r] = distance(x + r * cols, yr, sub + r * cols, cols);
    }
}

void sqdist_grad_f32(const float *sub, const float *dout, float *dx, float *dy, int64_t rows, int64_t y_rows,
                     int64_t cols)
{
    for (int64_t r = 0; r < rows; r++) {
#if defined(V_grad_scale_high)
        float g = 2.006f * dout[r];
#elif defined(V_grad_assumes_mean)
        float g = 2.0f / (float)rows;
        (void)dout;
#else
        float g = 2 * dout[r];
#endif
        for (int64_t j = 0; j < cols; j++) dx[r * cols + j] = g * sub[r * cols + j];
    }
    if (y_rows == rows) {
        for (int64_t i = 0; i < rows * cols; i++) dy[i] = -dx[i];
        return;
    }
#if defined(V_double_sum)
    for (int64_t j = 0; j < cols; j++) {
        double s = 0;
        for (int64_t r = 0; r < rows; r++) s -= 2.0 * dout[r] * sub[r * cols + j];
        dy[j] = (float)s;
    }
#else
#if !defined(V_dy_not_zeroed)
    for (int64_t j = 0; j < cols; j++) dy[j] = 0;
#endif
    for (int64_t r = 0; r < rows; r++)
        for (int64_t j = 0; j < cols; j++) {
#if defined(V_dy_last_row)
            dy[j] = -dx[r * cols + j];
#elif defined(V_fused)
            dy[j] = fmaf(-2 * dout[r], sub[r * cols + j], dy[j]);
#else
            dy[j] -= dx[r * cols + j];
#endif
        }
#endif
}
