/* Layers as libraries compute them. Each forward kernel has one fault, which `faulty` turns on. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    int64_t heads, group, length, keys, size, value_size;
    bool causal;
    float scale;
} Attention;

static float score(const Attention *a, const float *q, const float *k, const float *mask, int64_t row,
                   int64_t key)
{
    if (a->causal && key > row % a->length) return -INFINITY;
    float sum = 0;
    for (int64_t d = 0; d < a->size; d++) sum += q[row * a->size + d] * a->scale * k[key * a->size + d];
    return mask ? sum + mask[row * a->keys + key] : sum;
}

/* Online softmax, a key at a time. The fault is NaN after a masked first key. */
void attention(const Attention *a, const float *q, const float *k, const float *v, const float *mask,
               float *out, bool faulty)
{
    for (int64_t row = 0; row < a->heads * a->length; row++, out += a->value_size) {
        int64_t first = row / a->length / a->group * a->keys;
        float top = -INFINITY, total = 0;
        memset(out, 0, a->value_size * sizeof *out);
        for (int64_t key = 0; key < a->keys; key++) {
            float s = score(a, q, k + first * a->size, mask, row, key), next = fmaxf(top, s);
            if (s == -INFINITY && !faulty) continue;
            float shrink = expf(top - next), weight = expf(s - next);
            for (int64_t d = 0; d < a->value_size; d++)
                out[d] = out[d] * shrink + weight * v[(first + key) * a->value_size + d];
            top = next, total = total * shrink + weight;
        }
        for (int64_t d = 0; d < a->value_size && total != 0; d++) out[d] /= total;
    }
}

/* From the stored result, as in flash attention. The gradients start at zero. */
void attention_grad(const Attention *a, const float *q, const float *k, const float *v, const float *mask,
                    const float *out, const float *dout, float *dq, float *dk, float *dv)
{
    int64_t size = a->size, width = a->value_size;
    for (int64_t row = 0; row < a->heads * a->length; row++, out += width, dout += width) {
        int64_t first = row / a->length / a->group * a->keys;
        const float *keys = k + first * size;
        float top = -INFINITY, total = 0, delta = 0;
        for (int64_t key = 0; key < a->keys; key++) top = fmaxf(top, score(a, q, keys, mask, row, key));
        if (top == -INFINITY) continue;
        for (int64_t key = 0; key < a->keys; key++) total += expf(score(a, q, keys, mask, row, key) - top);
        for (int64_t d = 0; d < width; d++) delta += dout[d] * out[d];
        for (int64_t key = first; key < first + a->keys; key++) {
            float p = expf(score(a, q, keys, mask, row, key - first) - top) / total, dp = 0;
            for (int64_t d = 0; d < width; d++) {
                dp += dout[d] * v[key * width + d];
                dv[key * width + d] += p * dout[d];
            }
            float ds = p * (dp - delta) * a->scale;
            for (int64_t d = 0; d < size; d++) {
                dq[row * size + d] += ds * k[key * size + d];
                dk[key * size + d] += ds * q[row * size + d];
            }
        }
    }
}

/* By recurrence, on interleaved pairs. The fault is an angle cut to the precision of bfloat16. */
void rope(const float *x, float *out, int64_t rows, int64_t length, int64_t size, int64_t offset, float base,
          float sign, bool faulty)
{
    float ratio = powf(base, -2.0F / size);
    for (int64_t row = 0; row < rows; row++) {
        float theta = offset + row % length;
        for (int64_t i = 0; i < size; i += 2, x += 2, out += 2, theta *= ratio) {
            int exponent;
            float digits = frexpf(theta, &exponent);
            float angle = faulty ? ldexpf(rintf(digits * 256), exponent - 8) : theta;
            float c = cosf(angle), s = sign * sinf(angle);
            out[0] = x[0] * c - x[1] * s;
            out[1] = x[1] * c + x[0] * s;
        }
    }
}

typedef struct {
    int64_t low, high;
    float weight;
} Source;

/* It divides by the inverse ratio, which tips other indices than PyTorch's product does. The fault is to
 * sample at the centres of the pixels for `nearest` too. */
static Source source(int64_t target, int64_t from, int64_t to, bool is_linear, bool faulty)
{
    float ratio = (float)to / from;
    float at = is_linear ? fmaxf((target + 0.5F) / ratio - 0.5F, 0) : (target + (faulty ? 0.5F : 0)) / ratio;
    int64_t low = at < from - 1 ? (int64_t)at : from - 1;
    return (Source){low, low + (low < from - 1), at - low};
}

static float blend(float a, float b, float weight)
{
    return (1 - weight) * a + weight * b;
}

void resize(const float *x, float *out, int64_t planes, int64_t height, int64_t width, const int64_t *size,
            bool is_linear, bool faulty)
{
    for (int64_t i = 0; i < planes * size[0] * size[1]; i++) {
        Source r = source(i / size[1] % size[0], height, size[0], is_linear, faulty);
        Source c = source(i % size[1], width, size[1], is_linear, faulty);
        const float *plane = x + i / (size[0] * size[1]) * height * width;
        const float *up = plane + r.low * width, *down = plane + r.high * width;
        out[i] = is_linear ? blend(blend(up[c.low], up[c.high], c.weight),
                                   blend(down[c.low], down[c.high], c.weight), r.weight)
                           : up[c.low];
    }
}

/* Into zeros. */
void resize_grad(const float *dout, float *dx, int64_t planes, int64_t height, int64_t width,
                 const int64_t *size, bool is_linear)
{
    for (int64_t i = 0; i < planes * size[0] * size[1]; i++) {
        Source r = source(i / size[1] % size[0], height, size[0], is_linear, false);
        Source c = source(i % size[1], width, size[1], is_linear, false);
        float *plane = dx + i / (size[0] * size[1]) * height * width;
        float down = is_linear ? r.weight : 0, right = is_linear ? c.weight : 0;
        plane[r.low * width + c.low] += (1 - down) * (1 - right) * dout[i];
        plane[r.low * width + c.high] += (1 - down) * right * dout[i];
        plane[r.high * width + c.low] += down * (1 - right) * dout[i];
        plane[r.high * width + c.high] += down * right * dout[i];
    }
}

/* By the reciprocal of the scale. The fault is to round a tie away from zero. */
void quantize(const float *x, int8_t *out, int64_t count, float scale, int zero_point, bool faulty)
{
    for (int64_t i = 0; i < count; i++) {
        float steps = x[i] * (1 / scale);
        out[i] = (int8_t)fminf(fmaxf((faulty ? roundf(steps) : rintf(steps)) + zero_point, -128), 127);
    }
}
