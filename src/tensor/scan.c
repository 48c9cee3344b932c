#include "tensor/scan.h"

#include "base/parallel.h"
#include "tensor/element.h"

enum { GRAIN = 8192 };

typedef struct {
    double *out;
    const double *in;
    Span span;
    int64_t strips;
} Scan;

static void scan_strips(void *context, int64_t begin, int64_t end)
{
    const Scan *scan = context;
    Span span = scan->span;
    for (int64_t task = begin; task < end; task++) {
        int64_t column = task % scan->strips * BLOCK,
                first = task / scan->strips * span.length * span.inner + column;
        CHOOSE_TUNED(scan_columns)
        (scan->out + first, scan->in + first, span.length, min_i64(BLOCK, span.inner - column), span.inner);
    }
}

ALWAYS_INLINE bool add_overflows(bool is_signed, uint64_t a, uint64_t b, uint64_t *sum)
{
    return is_signed ? __builtin_add_overflow((int64_t)a, (int64_t)b, (int64_t *)sum)
                     : __builtin_add_overflow(a, b, sum);
}

ALWAYS_INLINE bool scan_integers(bool is_signed, uint64_t *out, const uint64_t *in, Span span)
{
    int64_t count = span.length * span.inner;
    for (int64_t outer = 0; outer < span.outer; outer++, out += count, in += count) {
        uint64_t sum = 0;
        for (int64_t i = 0; i < count; i++) {
            if (span.inner > 1) sum = i < span.inner ? 0 : out[i - span.inner];
            if (add_overflows(is_signed, sum, in[i], &sum)) return false;
            out[i] = sum;
        }
    }
    return true;
}

bool tensor_scan(Tensor *out, const Tensor *in, Span span, Error *error)
{
    if (out->numel == 0) return true;
    if (out->dtype != DTYPE_FLOAT64)
        return (out->dtype == DTYPE_INT64 ? scan_integers(true, out->data, in->data, span)
                                          : scan_integers(false, out->data, in->data, span)) ||
               INVALID(error, "the sum overflows %s", dtype_name(out->dtype));
    Scan scan = {out->data, in->data, span, divide_up(span.inner, BLOCK)};
    parallel_for(span.outer * scan.strips, GRAIN / (span.length * min_i64(span.inner, BLOCK)), scan_strips,
                 &scan);
    return true;
}
