/* Kernels that copy their input, and take a time in proportion to `percent`. */
#include <stdint.h>
#include <string.h>

/* Independent sums, which keep the core's arithmetic units full. */
void compute(const float *x, float *out, int64_t count, int64_t percent)
{
    float sums[32] = {0};
    for (int64_t i = 0; i < percent * 200; i++)
        for (int k = 0; k < 32; k++) sums[k] = sums[k] * 0.5f + x[(i * 32 & 1023) + k];
    __asm__ volatile("" : : "r"(sums) : "memory");
    memcpy(out, x, (size_t)count * sizeof *x);
}

/* Reads a part of a buffer that is larger than the caches, and the next call goes on from there. */
void memory(const float *x, float *out, int64_t count, int64_t percent, const uint64_t *words, int64_t size)
{
    enum { BLOCK = 1 << 13 };
    static int64_t start;
    uint64_t sum = 0;
    for (int64_t i = 0; i < percent; i++) {
        start = (start + BLOCK) % size;
        for (int k = 0; k < BLOCK; k++) sum += words[start + k];
    }
    __asm__ volatile("" : : "r"(sum));
    memcpy(out, x, (size_t)count * sizeof *x);
}

/* Well under a microsecond. */
void tiny(const float *x, float *out, int64_t count, int64_t percent)
{
    for (int64_t i = 0; i < percent * 2; i++) {
        for (int k = 0; k < count; k += 16) memcpy(out + k, x + k, 16 * sizeof *x);
        __asm__ volatile("" : : : "memory");
    }
}
