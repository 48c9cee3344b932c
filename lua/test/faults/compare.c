/* out[p][i][q] = x[p][i][q] <= y[i]
 * Correct with no define; -DV_name selects one variant from manifest.tsv. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(V_integer_keys) || defined(V_keys_split_zero)
/* Maps sign and magnitude to an integer that orders as the number does. */
static int64_t key(bool negative, uint64_t magnitude)
{
#if defined(V_keys_split_zero)
    return negative ? ~(int64_t)magnitude : (int64_t)magnitude;
#else
    return negative ? -(int64_t)magnitude : (int64_t)magnitude;
#endif
}

static int64_t key_f32(float v)
{
    uint32_t u;
    memcpy(&u, &v, sizeof u);
    return key(u >> 31, u & INT32_MAX);
}

static int64_t key_f64(double v)
{
    uint64_t u;
    memcpy(&u, &v, sizeof u);
    return key(u >> 63, u & INT64_MAX);
}

static bool le_f32(float a, float b)
{
    return !isunordered(a, b) && key_f32(a) <= key_f32(b);
}
static bool le_f64(double a, double b)
{
    return !isunordered(a, b) && key_f64(a) <= key_f64(b);
}
#elif defined(V_not_greater)
static bool le_f32(float a, float b)
{
    return !(a > b);
}
static bool le_f64(double a, double b)
{
    return !(a > b);
}
#elif defined(V_float_difference)
static bool le_f32(float a, float b)
{
    return a - b <= 0;
}
static bool le_f64(double a, double b)
{
    return a - b <= 0;
}
#else
static bool le_f32(float a, float b)
{
    return a <= b;
}
static bool le_f64(double a, double b)
{
    return a <= b;
}
#endif

static bool le_i32(int32_t a, int32_t b)
{
    return a <= b;
}
#if defined(V_i64_through_double)
static bool le_i64(int64_t a, int64_t b)
{
    return (double)a <= (double)b;
}
#else
static bool le_i64(int64_t a, int64_t b)
{
    return a <= b;
}
#endif

/* ---- f32 ---- */

void less_equal_f32(const float *x, const float *y, bool *out, int64_t pre, int64_t n, int64_t post)
{
#if defined(V_packed_store8)
    for (int64_t at = 0, total = pre * n * post; at < total; at += 8) {
        bool pack[8] = {false};
        for (int l = 0; l < 8 && at + l < total; l++) pack[l] = le_f32(x[at + l], y[(at + l) / post % n]);
        memcpy(out + at, pack, sizeof pack);
    }
    return;
#elif defined(V_y_tile1024)
    if (post == 1 && pre > 1) {
        float tile[1024];
        for (int64_t i = 0; i < n && i < 1024; i++) tile[i] = y[i];
        for (int64_t p = 0; p < pre; p++)
            for (int64_t i = 0; i < n; i++) out[p * n + i] = le_f32(x[p * n + i], tile[i % 1024]);
        return;
    }
#endif
    for (int64_t p = 0; p < pre; p++)
        for (int64_t i = 0; i < n; i++) {
            int64_t at = (p * n + i) * post;
#if defined(V_tail4_dropped)
            if (post >= 4) {
                for (int64_t q = 0; q + 4 <= post; q += 4)
                    for (int l = 0; l < 4; l++) out[at + q + l] = le_f32(x[at + q + l], y[i]);
                continue;
            }
#endif
            for (int64_t q = 0; q < post; q++) out[at + q] = le_f32(x[at + q], y[i]);
        }
}

/* ---- f64 ---- */

void less_equal_f64(const double *x, const double *y, bool *out, int64_t pre, int64_t n, int64_t post)
{
#if defined(V_packed_store8)
    for (int64_t at = 0, total = pre * n * post; at < total; at += 8) {
        bool pack[8] = {false};
        for (int l = 0; l < 8 && at + l < total; l++) pack[l] = le_f64(x[at + l], y[(at + l) / post % n]);
        memcpy(out + at, pack, sizeof pack);
    }
    return;
#elif defined(V_y_tile1024)
    if (post == 1 && pre > 1) {
        double tile[1024];
        for (int64_t i = 0; i < n && i < 1024; i++) tile[i] = y[i];
        for (int64_t p = 0; p < pre; p++)
            for (int64_t i = 0; i < n; i++) out[p * n + i] = le_f64(x[p * n + i], tile[i % 1024]);
        return;
    }
#endif
    for (int64_t p = 0; p < pre; p++)
        for (int64_t i = 0; i < n; i++) {
            int64_t at = (p * n + i) * post;
#if defined(V_tail4_dropped)
            if (post >= 4) {
                for (int64_t q = 0; q + 4 <= post; q += 4)
                    for (int l = 0; l < 4; l++) out[at + q + l] = le_f64(x[at + q + l], y[i]);
                continue;
            }
#endif
            for (int64_t q = 0; q < post; q++) out[at + q] = le_f64(x[at + q], y[i]);
        }
}

/* ---- i32 ---- */

void less_equal_i32(const int32_t *x, const int32_t *y, bool *out, int64_t pre, int64_t n, int64_t post)
{
#if defined(V_packed_store8)
    for (int64_t at = 0, total = pre * n * post; at < total; at += 8) {
        bool pack[8] = {false};
        for (int l = 0; l < 8 && at + l < total; l++) pack[l] = le_i32(x[at + l], y[(at + l) / post % n]);
        memcpy(out + at, pack, sizeof pack);
    }
    return;
#elif defined(V_y_tile1024)
    if (post == 1 && pre > 1) {
        int32_t tile[1024];
        for (int64_t i = 0; i < n && i < 1024; i++) tile[i] = y[i];
        for (int64_t p = 0; p < pre; p++)
            for (int64_t i = 0; i < n; i++) out[p * n + i] = le_i32(x[p * n + i], tile[i % 1024]);
        return;
    }
#endif
    for (int64_t p = 0; p < pre; p++)
        for (int64_t i = 0; i < n; i++) {
            int64_t at = (p * n + i) * post;
#if defined(V_tail4_dropped)
            if (post >= 4) {
                for (int64_t q = 0; q + 4 <= post; q += 4)
                    for (int l = 0; l < 4; l++) out[at + q + l] = le_i32(x[at + q + l], y[i]);
                continue;
            }
#endif
            for (int64_t q = 0; q < post; q++) out[at + q] = le_i32(x[at + q], y[i]);
        }
}

/* ---- i64 ---- */

void less_equal_i64(const int64_t *x, const int64_t *y, bool *out, int64_t pre, int64_t n, int64_t post)
{
#if defined(V_packed_store8)
    for (int64_t at = 0, total = pre * n * post; at < total; at += 8) {
        bool pack[8] = {false};
        for (int l = 0; l < 8 && at + l < total; l++) pack[l] = le_i64(x[at + l], y[(at + l) / post % n]);
        memcpy(out + at, pack, sizeof pack);
    }
    return;
#elif defined(V_y_tile1024)
    if (post == 1 && pre > 1) {
        int64_t tile[1024];
        for (int64_t i = 0; i < n && i < 1024; i++) tile[i] = y[i];
        for (int64_t p = 0; p < pre; p++)
            for (int64_t i = 0; i < n; i++) out[p * n + i] = le_i64(x[p * n + i], tile[i % 1024]);
        return;
    }
#endif
    for (int64_t p = 0; p < pre; p++)
        for (int64_t i = 0; i < n; i++) {
            int64_t at = (p * n + i) * post;
#if defined(V_tail4_dropped)
            if (post >= 4) {
                for (int64_t q = 0; q + 4 <= post; q += 4)
                    for (int l = 0; l < 4; l++) out[at + q + l] = le_i64(x[at + q + l], y[i]);
                continue;
            }
#endif
            for (int64_t q = 0; q < post; q++) out[at + q] = le_i64(x[at + q], y[i]);
        }
}
