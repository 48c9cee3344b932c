/* Kernels in plain float32, by the algorithms that libraries use. With `faulty`, each has one planted fault.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* 2^(x log2 e), by a Taylor polynomial on the fraction. */
static float polynomial_exp(float x)
{
    if (x < -110 || x > 110 || isnan(x)) return x < 0 ? 0 : x * INFINITY;
    float scaled = x * (float)M_LOG2E, whole = rintf(scaled), r = (scaled - whole) * (float)M_LN2, sum = 1;
    for (int k = 7; k > 0; k--) sum = 1 + sum * r / (float)k;
    return ldexpf(sum, (int)whole);
}

typedef struct {
    float top, sum;
} Online;

static Online online(const float *x, int64_t n)
{
    Online row = {-INFINITY, 0};
    for (int64_t j = 0; j < n; j++) {
        if (x[j] > row.top)
            row = (Online){x[j], row.sum * polynomial_exp(row.top - x[j]) + 1};
        else if (x[j] != -INFINITY)
            row.sum += polynomial_exp(x[j] - row.top);
    }
    return row;
}

/* The fault: past 8 elements, the sum leaves out the tail. */
void softmax(const float *x, float *out, int64_t rows, int64_t n, bool faulty)
{
    for (int64_t i = 0; i < rows; i++, x += n, out += n) {
        Online row = online(x, faulty && n > 8 ? n - n % 8 : n);
        for (int64_t j = 0; j < n; j++) out[j] = polynomial_exp(x[j] - row.top) * (1 / row.sum);
    }
}

void softmax_grad(const float *out, const float *d_out, float *d_x, int64_t rows, int64_t n)
{
    for (int64_t i = 0; i < rows; i++, out += n, d_out += n, d_x += n) {
        float dot = 0;
        for (int64_t j = 0; j < n; j++) dot += out[j] * d_out[j];
        for (int64_t j = 0; j < n; j++) d_x[j] = out[j] * (d_out[j] - dot);
    }
}

/* The fault: a wholly masked row gives NaN. */
void logsumexp(const float *x, float *out, int64_t rows, int64_t n, bool faulty)
{
    for (int64_t i = 0; i < rows; i++) {
        Online row = online(x + i * n, n);
        out[i] = faulty && row.sum == 0 ? NAN : row.top + logf(row.sum);
    }
}

void logsumexp_grad(const float *x, const float *out, const float *d_out, float *d_x, int64_t rows, int64_t n)
{
    for (int64_t i = 0; i < rows * n; i++) d_x[i] = d_out[i / n] * expf(x[i] - out[i / n]);
}

typedef struct {
    float mean, squares;
} Moments;

static Moments welford(const float *x, int64_t n)
{
    Moments row = {0, 0};
    for (int64_t j = 0; j < n; j++) {
        float step = x[j] - row.mean;
        row.mean += step / (float)(j + 1);
        row.squares += step * (x[j] - row.mean);
    }
    return row;
}

/* Each row becomes x * scale + shift. The fault: eps is added outside the root. */
void layer_norm(const float *x, const float *weight, float *out, float *mean, float *rstd, int64_t rows,
                int64_t n, float eps, bool faulty)
{
    for (int64_t i = 0; i < rows; i++, x += n, out += n) {
        Moments row = welford(x, n);
        float variance = row.squares / (float)n;
        mean[i] = row.mean;
        rstd[i] = 1 / (faulty ? sqrtf(variance) + eps : sqrtf(variance + eps));
        for (int64_t j = 0; j < n; j++) out[j] = (x[j] * rstd[i] - mean[i] * rstd[i]) * weight[j];
    }
}

void layer_norm_grad(const float *x, const float *weight, const float *mean, const float *rstd,
                     const float *d_out, float *d_x, float *d_weight, int64_t rows, int64_t n)
{
    for (int64_t j = 0; j < n; j++) d_weight[j] = 0;
    for (int64_t i = 0; i < rows; i++, x += n, d_out += n, d_x += n) {
        float level = 0, along = 0;
        for (int64_t j = 0; j < n; j++) {
            level += d_out[j] * weight[j];
            along += d_out[j] * weight[j] * ((x[j] - mean[i]) * rstd[i]);
        }
        for (int64_t j = 0; j < n; j++) {
            float normal = (x[j] - mean[i]) * rstd[i];
            d_x[j] = (d_out[j] * weight[j] - (level + normal * along) / (float)n) * rstd[i];
            d_weight[j] += d_out[j] * normal;
        }
    }
}

/* In two passes. The fault: the correction is always 1. */
void var(const float *x, float *out, int64_t rows, int64_t n, int64_t correction, bool faulty)
{
    for (int64_t i = 0; i < rows; i++, x += n) {
        float mean = 0, squares = 0;
        for (int64_t j = 0; j < n; j++) mean += x[j];
        mean *= 1 / (float)n;
        for (int64_t j = 0; j < n; j++) squares += (x[j] - mean) * (x[j] - mean);
        out[i] = squares / (float)(n - (faulty && n > 1 ? 1 : correction));
    }
}

/* By Welford's method. The fault: the variance is E[x^2] - E[x]^2. */
void group_norm(const float *x, float *out, int64_t groups, int64_t n, float eps, bool faulty)
{
    for (int64_t i = 0; i < groups; i++, x += n, out += n) {
        Moments group = welford(x, n);
        float squares = 0;
        for (int64_t j = 0; j < n; j++) squares += x[j] * x[j];
        float variance =
            faulty ? fmaxf(squares / (float)n - group.mean * group.mean, 0) : group.squares / (float)n;
        for (int64_t j = 0; j < n; j++) out[j] = (x[j] - group.mean) / sqrtf(variance + eps);
    }
}

/* The fault: of two equal indices in a row, the first is lost. */
void scatter_add(const float *x, const int64_t *index, const float *source, float *out, int64_t n,
                 int64_t picks, bool faulty)
{
    for (int64_t j = 0; j < n; j++) out[j] = x[j];
    for (int64_t j = picks - 1; j >= 0; j--)
        if (!(faulty && j + 1 < picks && index[j] == index[j + 1])) out[index[j]] += source[j];
}

/* As logsumexp less the target's logit. The fault: ignored rows count in the mean. */
void cross_entropy(const float *x, const int64_t *target, float *out, int64_t rows, int64_t n,
                   int64_t ignore_index, bool faulty)
{
    float total = 0, count = 0;
    for (int64_t i = 0; i < rows; i++, x += n) {
        Online row = online(x, n);
        if (target[i] != ignore_index) total += row.top + logf(row.sum) - x[target[i]];
        if (target[i] != ignore_index || faulty) count++;
    }
    *out = total / count;
}

/* The fault: no threshold, so exp overflows. */
void softplus(const float *x, float *out, int64_t n, bool faulty)
{
    for (int64_t i = 0; i < n; i++) out[i] = x[i] > 20 && !faulty ? x[i] : logf(1 + polynomial_exp(x[i]));
}

/* The fault: alpha scales only the exponential. */
void elu(const float *x, float *out, int64_t n, float alpha, bool faulty)
{
    for (int64_t i = 0; i < n; i++)
        out[i] = x[i] > 0 ? x[i] : alpha * polynomial_exp(x[i]) - (faulty ? 1 : alpha);
}

typedef struct {
    float lr, beta1, beta2, eps, weight_decay, step;
} Rates;

/* The fault: eps is added before the correction of V. */
void adamw(const float *p, const float *g, const float *m, const float *v, float *p_out, float *m_out,
           float *v_out, int64_t n, Rates a, bool faulty)
{
    float size = a.lr / (1 - powf(a.beta1, a.step)), root = sqrtf(1 - powf(a.beta2, a.step));
    for (int64_t i = 0; i < n; i++) {
        m_out[i] = m[i] + (1 - a.beta1) * (g[i] - m[i]);
        v_out[i] = a.beta2 * v[i] + (1 - a.beta2) * g[i] * g[i];
        float divisor = faulty ? (sqrtf(v_out[i]) + a.eps) / root : sqrtf(v_out[i]) / root + a.eps;
        p_out[i] = p[i] - a.lr * a.weight_decay * p[i] - size * (m_out[i] / divisor);
    }
}

/* By insertion, so the last of equal elements wins. The fault: once k are kept, a repeated value is dropped.
 */
void topk(const float *x, float *out, int64_t *index, int64_t n, int64_t k, bool faulty)
{
    for (int64_t j = 0, kept = 0; j < n; j++) {
        int64_t place = kept;
        while (place > 0 && (isnan(x[j]) || x[j] >= out[place - 1])) place--;
        if (place == k || (faulty && kept == k && x[j] == out[place])) continue;
        kept += kept < k;
        for (int64_t i = kept - 1; i > place; i--) out[i] = out[i - 1], index[i] = index[i - 1];
        out[place] = x[j], index[place] = j;
    }
}
