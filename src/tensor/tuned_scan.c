#include "base/bits.h"
#include "tensor/element.h"
#include "tensor/scan.h"

/* Knuth's exact error of an addition joins those lost so far. Once a sum is not finite, they mean nothing. */
ALWAYS_INLINE void accumulate(double *sum, double *lost, double term)
{
    double next = *sum + term, added = next - *sum;
    *lost += (*sum - (next - added)) + (term - added);
    *sum = next;
}

void TUNED(scan_columns)(double *out, const double *in, int64_t rows, int64_t width, int64_t stride)
{
    if (width == 1) {
        double sum = 0, lost = 0;
        for (int64_t i = 0; i < rows * stride; i += stride) {
            accumulate(&sum, &lost, in[i]);
            out[i] = __builtin_expect(isnan(lost), 0) ? sum : sum + lost;
        }
        return;
    }
    double sums[BLOCK], lost[BLOCK];
    for (int64_t i = 0; i < width; i++) sums[i] = lost[i] = 0;
    for (int64_t row = 0; row < rows; row++, in += stride, out += stride) {
        for (int64_t i = 0; i < width; i++) accumulate(&sums[i], &lost[i], in[i]);
        for (int64_t i = 0; i < width; i++)
            out[i] = sums[i] + blend_doubles(-(uint64_t)(fabs(lost[i]) < INFINITY), lost[i], 0);
    }
}
