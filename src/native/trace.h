/* What code built with -fsanitize-coverage=trace-pc,trace-cmp did: the edges between its basic blocks, and
 * its comparisons of integers.
 *
 * Both are kept in hash tables of fixed size, where a slot is claimed by compare-and-swap and listed once it
 * is. So threads may record at once, a full table only drops news, and the record is readable whenever the
 * process dies. A place in the code is the low half of a return address. */
#pragma once

#include "native/scope.h"

#include <stdatomic.h>

enum { TRACE_HOOK_COUNT = 12, EDGE_SLOTS = 1 << 16, COMPARISON_SLOTS = 1 << 15, MOST_TRACED = 64 };
enum { SIDE_BELOW = 1, SIDE_EQUAL = 2, SIDE_ABOVE = 4 };

typedef struct {
    int64_t constant, operand; /* as first met */
    _Atomic int64_t nearest;   /* the operand that came closest */
    _Atomic uint64_t distance;
    atomic_uchar sides;
    unsigned char bits;
    bool is_constant;
} Comparison;

typedef struct {
    uint32_t base, size;
} TracedCode;

typedef struct {
    _Atomic uint64_t steps; /* blocks entered */
    atomic_uint edge_count, comparison_count;
    int library_count;
    TracedCode libraries[MOST_TRACED];
    /* A key holds the block before and the block, or the case of a switch and the comparison. */
    _Atomic uint64_t edge_keys[EDGE_SLOTS], comparison_keys[COMPARISON_SLOTS];
    uint32_t edge_order[EDGE_SLOTS], comparison_order[COMPARISON_SLOTS];
    Comparison comparisons[COMPARISON_SLOTS];
} Trace;

extern const Hook trace_hooks[TRACE_HOOK_COUNT];

/* Where the hooks record, or NULL. */
extern Trace *current_trace;

/* Call this around each call into traced code, so that no edge leads from one call into the next. */
void trace_separate_calls(void);

/* A number for a place that is the same in every process: its offset, after the sizes of the libraries before
 * its own. 0 for a place in none. */
uint32_t trace_site(const Trace *trace, uint32_t place);

void trace_clear(Trace *trace);
