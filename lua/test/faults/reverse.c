/* Reverses a dense tensor along some axes, one innermost row at a time.
 * Correct with no define; -DV_name selects one variant from manifest.tsv. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef unsigned char byte;

#if !defined(V_axis_passes)
static void reverse_row(byte *dst, const byte *src, int64_t len, int64_t size)
{
#if defined(V_tail16_bytes)
    if (size == 1 && len >= 16) {
        for (int64_t j = 0; j + 16 <= len; j += 16)
            for (int l = 0; l < 16; l++) dst[j + l] = src[len - 1 - j - l];
        return;
    }
#elif defined(V_wide_store)
    if (size == 4) {
        for (int64_t j = 0; j < len; j++) {
            byte word[8] = {0};
            memcpy(word, src + (len - 1 - j) * 4, 4);
            memcpy(dst + j * 4, word, 8);
        }
        return;
    }
#elif defined(V_chunk2048_order)
    if (len > 2048) {
        for (int64_t at = 0; at < len; at += 2048)
            reverse_row(dst + at * size, src + at * size, len - at < 2048 ? len - at : 2048, size);
        return;
    }
#elif defined(V_middle_unwritten)
    for (int64_t lo = 0, hi = len - 1; lo < hi; lo++, hi--) {
        memcpy(dst + lo * size, src + hi * size, (size_t)size);
        memcpy(dst + hi * size, src + lo * size, (size_t)size);
    }
    return;
#elif defined(V_load_before_start)
    if (size == 8) {
        const volatile uint64_t *p = (const volatile uint64_t *)src + len - 1;
        uint64_t next = *p;
        for (int64_t j = 0; j < len; j++) {
            memcpy(dst + j * 8, &next, 8);
            next = *--p;
        }
        return;
    }
#endif
    for (int64_t j = 0; j < len; j++) memcpy(dst + j * size, src + (len - 1 - j) * size, (size_t)size);
}
#endif

void reverse_bytes(const void *x, void *out, int64_t item_size, const int64_t *shape, int64_t rank,
                   const int64_t *axes, int64_t n_axes)
{
    const byte *src = x;
    byte *dst = out;
    bool flip[9] = {false};
    int64_t dim[8], total = 1;
    for (int64_t d = 0; d < rank; d++) total *= dim[d] = shape[d];
    if (total == 0) return;
    for (int64_t i = 0; i < n_axes; i++) {
#if defined(V_negative_axis_abs)
        flip[axes[i] < 0 ? -axes[i] : axes[i]] = true;
#else
        flip[axes[i] < 0 ? axes[i] + rank : axes[i]] = true;
#endif
    }
#if defined(V_axis_passes)
    memcpy(dst, src, (size_t)(total * item_size));
    int64_t inner = total * item_size;
    for (int64_t d = 0; d < rank; d++) {
        int64_t span = inner;
        inner /= dim[d];
        if (!flip[d]) continue;
        for (int64_t at = 0; at < total * item_size; at += span)
            for (int64_t lo = 0, hi = dim[d] - 1; lo < hi; lo++, hi--)
                for (int64_t k = 0; k < inner; k++) {
                    byte t = dst[at + lo * inner + k];
                    dst[at + lo * inner + k] = dst[at + hi * inner + k];
                    dst[at + hi * inner + k] = t;
                }
    }
#else
#if defined(V_merged_runs)
    while (rank > 1 && !flip[rank - 1]) {
        rank--;
        item_size *= dim[rank];
        total /= dim[rank];
    }
#elif defined(V_fold_to_rank4)
    while (rank > 4) {
        dim[0] *= dim[1];
        rank--;
        for (int64_t d = 1; d < rank; d++) {
            dim[d] = dim[d + 1];
            flip[d] = flip[d + 1];
        }
    }
#endif
    int64_t len = dim[rank - 1], bytes = len * item_size;
    for (int64_t row = 0; row < total / len; row++) {
        int64_t rest = row, from = 0, stride = 1;
        for (int64_t d = rank - 2; d >= 0; d--) {
            int64_t i = rest % dim[d];
            rest /= dim[d];
            from += (flip[d] ? dim[d] - 1 - i : i) * stride;
            stride *= dim[d];
        }
        if (flip[rank - 1])
            reverse_row(dst + row * bytes, src + from * bytes, len, item_size);
        else
            memcpy(dst + row * bytes, src + from * bytes, (size_t)bytes);
    }
#endif
}
