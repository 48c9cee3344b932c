#include "native/trace.h"

#define CALLER ((uint32_t)(uintptr_t)__builtin_return_address(0))

/* Threads add their steps in batches, or they would fight over the counter. */
enum { STEP_BATCH = 256, MOST_PROBES = 32, MOST_CASES = 256, NO_SLOT = -1 };

Trace *current_trace;

static atomic_uint call_number;
static _Thread_local struct {
    uint32_t call_number, previous, steps;
} thread;

typedef struct {
    _Atomic uint64_t *keys;
    uint32_t *order;
    atomic_uint *count;
    uint32_t size;
} Table;

ALWAYS_INLINE int find_slot(Table table, uint64_t key, bool *is_new)
{
    uint32_t slot = (uint32_t)((key * 0x9e3779b97f4a7c15) >> 40);
    for (int i = 0; i < MOST_PROBES; i++) {
        slot = (slot + 1) & (table.size - 1);
        uint64_t held = atomic_load_explicit(&table.keys[slot], memory_order_relaxed);
        *is_new = held == 0 && atomic_compare_exchange_strong(&table.keys[slot], &held, key);
        if (*is_new) table.order[(*table.count)++ & (table.size - 1)] = slot;
        if (*is_new || held == key) return (int)slot;
    }
    return NO_SLOT;
}

static void enter_block(void)
{
    Trace *trace = current_trace;
    if (!trace) return;
    uint32_t now = atomic_load_explicit(&call_number, memory_order_relaxed), place = CALLER;
    uint64_t previous = thread.call_number == now ? thread.previous : 0;
    thread.call_number = now;
    thread.previous = place;
    if (++thread.steps % STEP_BATCH == 0) trace->steps += STEP_BATCH;
    bool is_new;
    find_slot((Table){trace->edge_keys, trace->edge_order, &trace->edge_count, EDGE_SLOTS},
              previous << 32 | place, &is_new);
}

/* Signedness is not told. Sizes and attributes are small, so the top bit is taken for a sign. */
ALWAYS_INLINE int64_t extend(uint64_t value, int bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

ALWAYS_INLINE void compare(uint64_t key, uint64_t first, uint64_t second, int bits, bool is_constant)
{
    Trace *trace = current_trace;
    if (!trace) return;
    bool is_new;
    Table table = {trace->comparison_keys, trace->comparison_order, &trace->comparison_count,
                   COMPARISON_SLOTS};
    int slot = find_slot(table, key, &is_new);
    if (slot == NO_SLOT) return;
    Comparison *entry = &trace->comparisons[slot];
    int64_t constant = extend(first, bits), operand = extend(second, bits);
    uint64_t difference = (uint64_t)operand - (uint64_t)constant;
    uint64_t distance = operand < constant ? -difference : difference;
    if (is_new) {
        entry->constant = constant;
        entry->operand = operand;
        entry->bits = (unsigned char)bits;
        entry->is_constant = is_constant;
    }
    if (is_new || distance < entry->distance) {
        atomic_store_explicit(&entry->distance, distance, memory_order_relaxed);
        atomic_store_explicit(&entry->nearest, operand, memory_order_relaxed);
    }
    unsigned char side = operand < constant ? SIDE_BELOW : operand == constant ? SIDE_EQUAL : SIDE_ABOVE;
    if (!(entry->sides & side)) entry->sides |= side;
}

/* Of two variables, the left one is the operand, as in `i < n`. A constant always comes first. */
#define DEFINE_COMPARISONS(bits)                                                       \
    static void compare_##bits(uint##bits##_t left, uint##bits##_t right)              \
    {                                                                                  \
        compare(CALLER, right, left, bits, false);                                     \
    }                                                                                  \
    static void compare_constant_##bits(uint##bits##_t constant, uint##bits##_t value) \
    {                                                                                  \
        compare(CALLER, constant, value, bits, true);                                  \
    }

DEFINE_COMPARISONS(8)
DEFINE_COMPARISONS(16)
DEFINE_COMPARISONS(32)
DEFINE_COMPARISONS(64)

/* `cases` holds their count, their width in bits, and then the constants. */
static void compare_cases(uint64_t value, const uint64_t *cases)
{
    int bits = cases[1] >= 1 && cases[1] <= 64 ? (int)cases[1] : 64;
    for (uint64_t i = 0; i < cases[0] && i < MOST_CASES; i++)
        compare(i << 32 | CALLER, cases[i + 2], value, bits, true);
}

static void ignore(void)
{
}

const Hook trace_hooks[TRACE_HOOK_COUNT] = {
    HOOK("__sanitizer_cov_trace_pc", enter_block),
    HOOK("__sanitizer_cov_trace_cmp1", compare_8),
    HOOK("__sanitizer_cov_trace_cmp2", compare_16),
    HOOK("__sanitizer_cov_trace_cmp4", compare_32),
    HOOK("__sanitizer_cov_trace_cmp8", compare_64),
    HOOK("__sanitizer_cov_trace_const_cmp1", compare_constant_8),
    HOOK("__sanitizer_cov_trace_const_cmp2", compare_constant_16),
    HOOK("__sanitizer_cov_trace_const_cmp4", compare_constant_32),
    HOOK("__sanitizer_cov_trace_const_cmp8", compare_constant_64),
    HOOK("__sanitizer_cov_trace_switch", compare_cases),
    HOOK("__sanitizer_cov_trace_cmpf", ignore),
    HOOK("__sanitizer_cov_trace_cmpd", ignore),
};

void trace_separate_calls(void)
{
    if (!current_trace) return;
    call_number++;
    current_trace->steps += thread.steps % STEP_BATCH;
    thread.steps = 0;
}

uint32_t trace_site(const Trace *trace, uint32_t place)
{
    uint32_t first = 0;
    for (int i = 0; place && i < trace->library_count && i < MOST_TRACED; i++) {
        uint32_t offset = place - trace->libraries[i].base;
        if (offset < trace->libraries[i].size) return first + offset;
        first += trace->libraries[i].size;
    }
    return 0;
}

/* A kernel may have written over the record, so nothing in it is trusted as an index. */
void trace_clear(Trace *trace)
{
    for (uint32_t i = 0; i < trace->edge_count && i < EDGE_SLOTS; i++)
        trace->edge_keys[trace->edge_order[i] % EDGE_SLOTS] = 0;
    for (uint32_t i = 0; i < trace->comparison_count && i < COMPARISON_SLOTS; i++) {
        uint32_t slot = trace->comparison_order[i] % COMPARISON_SLOTS;
        trace->comparison_keys[slot] = 0;
        trace->comparisons[slot].sides = 0;
    }
    trace->steps = 0;
    trace->edge_count = 0;
    trace->comparison_count = 0;
}
