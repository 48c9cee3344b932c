/* A merge sort of unsigned keys that order as the elements do, so that one loop serves every dtype and both
 * directions. A later key moves ahead of an earlier one only if it is smaller, which makes the sort stable.
 */
#include "tensor/sort.h"

#include "base/bits.h"
#include "base/blocks.h"
#include "base/parallel.h"
#include "tensor/element.h"
#include "tensor/fold.h"

enum { GRAIN_ELEMENTS = 4096, LONGEST_INSERTION = 12 };
static const uint64_t TOP_BIT = (uint64_t)1 << 63;

typedef struct {
    uint64_t key;
    int64_t index;
} Entry;

typedef struct {
    int64_t *order;
    const Tensor *in;
    Span span;
    bool descending;
    atomic_bool short_of_memory;
} Sort;

static uint64_t key_of(DType dtype, const void *data, int64_t index)
{
    if (!dtype_is_float(dtype))
        return (uint64_t)load_integer(dtype, data, index) ^ (dtype_is_signed(dtype) ? TOP_BIT : 0);
    double value = load_double(dtype, data, index);
    if (isnan(value)) return UINT64_MAX;
    uint64_t magnitude = bits_of_double(value) & ~TOP_BIT;
    return signbit(value) ? TOP_BIT - magnitude : TOP_BIT + magnitude; /* the two zeros are equal */
}

static void sort_by_insertion(Entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        Entry entry = entries[i];
        int64_t place = i;
        for (; place > 0 && entry.key < entries[place - 1].key; place--) entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

/* Both arrays start with the same entries. `sorted` ends in order, and `spare` in none. */
static void merge_sort(Entry *sorted, Entry *spare, int64_t count)
{
    if (count <= LONGEST_INSERTION) {
        sort_by_insertion(sorted, count);
        return;
    }
    int64_t middle = count / 2, left = 0, right = middle;
    merge_sort(spare, sorted, middle);
    merge_sort(spare + middle, sorted + middle, count - middle);
    while (left < middle && right < count) {
        bool overtakes = spare[right].key < spare[left].key;
        *sorted++ = spare[overtakes ? right : left];
        right += overtakes;
        left += !overtakes;
    }
    while (left < middle) *sorted++ = spare[left++];
    while (right < count) *sorted++ = spare[right++];
}

static void sort_runs(void *context, int64_t begin, int64_t end)
{
    Sort *sort = context;
    int64_t length = sort->span.length, inner = sort->span.inner;
    Entry *entries = scratch_alloc(2 * (size_t)length * sizeof(Entry));
    if (!entries) {
        sort->short_of_memory = true;
        return;
    }
    for (int64_t run = begin; run < end; run++) {
        int64_t first = run / inner * length * inner + run % inner;
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = key_of(sort->in->dtype, sort->in->data, first + i * inner);
            entries[i] = entries[length + i] = (Entry){sort->descending ? ~key : key, i};
        }
        merge_sort(entries, entries + length, length);
        for (int64_t i = 0; i < length; i++) sort->order[first + i * inner] = entries[i].index;
    }
    scratch_free(entries);
}

bool tensor_argsort(Tensor *order, const Tensor *in, int axis, bool descending, Error *error)
{
    if (in->numel == 0) return true;
    Sort sort = {order->data, in, span_of(in, axis), descending, false};
    parallel_for(sort.span.outer * sort.span.inner, GRAIN_ELEMENTS / sort.span.length, sort_runs, &sort);
    return !sort.short_of_memory || OUT_OF_MEMORY(error);
}
