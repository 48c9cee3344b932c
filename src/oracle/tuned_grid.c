#define REAL_BITS 64
#include "oracle/grid.h"
#include "simd/float_parts.h"
#include "tensor/convert.h"

enum { GRID_BLOCK = 256 };

/* The value of the lowest bit that is set. */
ALWAYS_INLINE Vec lowest_bit(Vec size)
{
    Words bits = (Words)size;
    Bits has_fraction = (Bits)(bits << (REAL_BITS - FRACTION_BITS) != 0);
    return size - only_where(has_fraction, (Vec)(bits & (bits - 1)));
}

bool TUNED(find_grid)(const Tensor *tensor, double most_steps, double *quantum, double *magnitude)
{
    double block[GRID_BLOCK];
    Vec finest = vec_splat(DBL_MAX), largest = {0};
    for (int64_t first = 0; first < tensor->numel; first += GRID_BLOCK) {
        int64_t count = min_i64(GRID_BLOCK, tensor->numel - first);
        widen_to_double(tensor->dtype, tensor->data, first, count, block);
        for (int64_t i = 0; i < count; i += LANES) {
            Vec size = vec_abs(vec_load_first(block + i, min_i64(LANES, count - i)));
            size = only_where((Bits)(size < INFINITY), size);
            finest = vec_select((Bits)(size > 0), vec_min(lowest_bit(size), finest), finest);
            largest = vec_max(size, largest);
        }
        finest = -vec_largest(-finest);
        largest = vec_largest(largest);
        if (largest[0] / finest[0] > most_steps) return false;
    }
    *quantum = largest[0] > 0 ? finest[0] : 1;
    *magnitude = largest[0];
    return true;
}
