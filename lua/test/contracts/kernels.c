/* Kernels that use the freedoms of a contract. Each is sound for fault 0, and wrong in one way for any other.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* out = x + 2 y over three axes. The strides are those of x, y and out. */
void blend(const float *x, const float *y, float *out, const long *size, const long *sx, const long *sy,
           const long *so, int fault)
{
    long count = size[0] * size[1] * size[2], columns = size[2];
    long x_batch = fault == 1 ? size[1] * sx[1] : sx[0], x_step = fault == 2 ? 1 : sx[2];
    long y_row = fault == 3 && sy[1] == 0 && size[1] > 1 ? sy[2] : sy[1];
    long out_row = fault == 4 && sx[1] > columns && so[1] > columns ? (sx[1] < so[1] ? sx[1] : so[1]) : so[1];
    if (count == 0) return;
    int is_matching = so[1] > columns && !memcmp(sx, sy, 3 * sizeof *sx) && !memcmp(sx, so, 3 * sizeof *sx);
    if (fault == 5 && is_matching) {
        for (long i = 0; i < count; i++) out[i] = x[i] + 2 * y[i];
        return;
    }
    for (long b = 0; b < size[0]; b++)
        for (long r = 0; r < size[1]; r++) {
            const float *xs = x + b * x_batch + r * sx[1], *ys = y + b * sy[0] + r * y_row;
            float *outs = out + b * so[0] + r * out_row;
            int has_gap = r + 1 < size[1] && sx[2] == 1 && sx[1] > columns && sx[0] >= size[1] * sx[1];
            int has_out_gap = r + 1 < size[1] && so[2] == 1 && so[1] > columns && so[0] >= size[1] * so[1];
            for (long c = 0; c < columns; c++) {
                if (fault == 6 && so[2] != 1) outs[c * so[2]] = 0;
                outs[c * so[2]] = xs[c * x_step] + 2 * ys[c * sy[2]];
            }
            volatile float discarded =
                has_gap || (fault == 7 && sx[2] == 1 && sx[1] > columns) ? xs[columns] : 0;
            if (fault == 8) outs[0] += 0 * discarded;
            if (fault == 9) outs[0] = fmaxf(outs[0], discarded > 1e35F ? discarded : outs[0]);
            if (fault == 10 && has_out_gap) outs[columns] = 0;
            if (fault == 11 && has_out_gap && has_gap) outs[columns] = discarded;
            if (fault == 12 && has_gap) ((float *)xs)[columns] = 0;
        }
}

/* out = x + 2 y, in the memory of either. */
void blend_flat(const float *x, const float *y, float *out, long n, int fault)
{
    if (fault == 1) {
        for (long i = 0; i < n; i++) out[i] = x[i];
        for (long i = 0; i < n; i++) out[i] += 2 * y[i];
        return;
    }
    if (fault == 2 && out != x) return;
    for (long i = 0; i < n; i++) out[i] = x[i] + 2 * y[i];
    if (fault == 3 && n % 4 && n > 4) out[n - 4] = x[n - 4] + 2 * y[n - 4];
}

void step(float *p, float *m, const float *g, float *p_out, float *m_out, long n, int fault)
{
    if (p != p_out || m != m_out) abort();
    for (long i = 0; i < n; i++) {
        float momentum = 0.5F * m[i] + g[i];
        m_out[i] = momentum;
        p_out[i] = p[i] - (fault == 1 ? 0.5F * m[i] + g[i] : momentum);
    }
}

void add_twice(const float *x, float *out, long n, int fault)
{
    for (long i = 0; i < n; i++) {
        float before = fault == 1 || (fault == 2 && i >= n / 8 * 8 && n > 8) ? 0 : out[i];
        out[i] = (fault == 3 ? fabsf(before) : before) + 2 * x[i];
    }
}

/* The sum of x, which is aligned to 64. */
void sum_aligned(const float *x, float *out, long n, int fault)
{
    float sum = 0;
    if ((uintptr_t)x % (fault == 1 ? 128 : 64) || (fault == 2 && (uintptr_t)out % 64)) abort();
    if (fault == 3 && n % 16) (void)((const volatile float *)x)[n];
    for (long i = 0; i < n; i++) sum += x[i];
    *out = sum;
}

/* The sum of x in whole vectors of four, so up to 12 bytes after it are read. */
void sum_past(const float *x, float *out, long n, int fault)
{
    float sum = 0;
    for (long i = 0; i < (fault == 1 ? (n + 7) / 8 * 8 : (n + 3) / 4 * 4); i++) {
        volatile float lane = x[i];
        sum += fault == 2 ? lane * (float)(i < n) : i < n ? lane : 0;
        if (fault == 3 && i >= n) ((float *)x)[i] = 0;
    }
    *out = sum;
}

static float from_half(uint16_t bits, int flushes)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    if (exponent == 0 && flushes) size = 0;
    return bits >> 15 ? -size : size;
}

/* out = x + 2 y, with x in float16 and out in float64. */
void blend_mixed(const uint16_t *x, const float *y, double *out, long n, int fault)
{
    for (long i = 0; i < n; i++)
        out[i] = from_half(fault == 1 ? x[i] & 0xfffe : x[i], fault == 2) + 2 * (double)y[i];
}

typedef struct {
    uint16_t scale;
    uint8_t codes[16];
} Block;

void gemv_q4(const uint8_t *weight, long row_bytes, const float *x, float *out, long rows, long k, int fault)
{
    if ((uintptr_t)weight % _Alignof(Block) || row_bytes % (long)sizeof(Block)) abort();
    for (long r = 0; r < rows; r++) {
        const Block *blocks = (const Block *)(weight + r * (fault == 4 ? k / 32 * 18 : row_bytes));
        float sum = 0;
        for (long i = 0; i < k; i++) {
            const Block *block = &blocks[i / 32];
            float scale = from_half(fault == 1 ? block->scale & 0x7fff : block->scale, fault == 2);
            int code = (block->codes[i % 16] >> (i % 32 < 16 ? 0 : 4) & 15) - 8;
            sum += scale * (float)(fault == 3 && code == -8 ? -7 : code) * x[i];
        }
        out[r] = sum;
    }
}

/* out = 2 x, through a workspace aligned to 32. */
void twice_through(const float *x, float *work, float *out, long n, int fault)
{
    if ((uintptr_t)work % (fault == 3 ? 64 : 32)) abort();
    for (long i = 0; i < n; i++) work[i] = fault == 1 ? work[i] + x[i] : x[i];
    if (fault == 2) work[n] = 0;
    for (long i = 0; i < n; i++) out[i] = work[i] + x[i];
}

typedef struct {
    const float *x;
    float *out;
    long n;
} Plan;

void *plan_create(const float *x, float *out, long n, int fault)
{
    Plan *plan = malloc(sizeof *plan);
    if (fault == 1) (void)((const volatile float *)x)[n];
    *plan = (Plan){x, out, n};
    return plan;
}

void plan_run(void *handle)
{
    const Plan *plan = handle;
    for (long i = 0; i < plan->n; i++) plan->out[i] = 2 * plan->x[i];
}

void plan_destroy(void *handle, int fault)
{
    if (fault == 2) ((Plan *)handle)->out[-1] = 0;
    free(handle);
}

/* max(x, 0), with one bit for each element saved for the gradient. The last byte is written only in part. */
void relu(const float *x, float *out, uint8_t *mask, long n, int fault)
{
    for (long i = 0; i < n; i++) {
        int bit = (int)(fault == 1 ? 7 - i % 8 : i % 8);
        out[i] = x[i] > 0 ? x[i] : 0;
        mask[i / 8] = (uint8_t)((mask[i / 8] & ~(1 << bit)) | (x[i] > 0) << bit);
    }
}

void relu_back(const uint8_t *mask, const float *dout, long step, float *dx, long n, int fault)
{
    if (fault == 2 && step == 0 && n > 1) step = 1;
    for (long i = 0; i < n; i++)
        dx[i] = (fault == 3 ? 0 : dx[i]) + (mask[i / 8] >> i % 8 & 1 ? dout[i * step] : 0);
}
