/* Blocked Gauss-Jordan elimination on one matrix: each panel in turn is applied to all other rows, which
 * threads share. In the end, inverse[pivots[k]][i] is at [k][pivots[i]]. */
#pragma once

#include "ops/inverse/batch.h"
#include "ops/inverse/panel.h"

enum { SLICE_ROWS = 4 * TILE_ROWS };

/* Calls `task` on the parts of some work on a matrix of order n. */
ALWAYS_INLINE void for_parts(int64_t n, int64_t parts, ParallelTask *task, void *context)
{
    if (n >= SHARED_ORDER)
        parallel_for(parts, 1, task, context);
    else
        task(context, 0, parts);
}

/* Lower panels leave more for the other threads to do while one eliminates the next. */
static int64_t panel_height(int64_t n)
{
    return n >= SHARED_ORDER && n < 2 * SHARED_ORDER ? PANEL_ROWS / 2 : min_i64(n, PANEL_ROWS);
}

/* The elements that one panel keeps for the rows below it: its U, and a copy of its rows if there are any
 * below. */
static int64_t panel_elements(int64_t n, int64_t stride)
{
    int64_t height = panel_height(n);
    return round_up(height, BASE_ROWS) * PANEL_ROWS + (n > height ? height * stride : 0);
}

/* The elements of working memory that `eliminate` needs: two panels are in use at a time. */
static int64_t elimination_elements(int64_t n, int64_t stride)
{
    return (n > panel_height(n) ? 2 : 1) * panel_elements(n, stride);
}

/* Finishes the rows in place, and leaves in `memory` what the rows below need. */
static bool eliminate_panel(const Elimination *e, Panel *panel, Real *memory)
{
    Rows rows = panel->rows;
    if (!factor_rows(e, rows, memory)) return false;
    panel->upper = memory;
    if (rows.end < e->n) {
        int64_t height = rows.end - rows.begin;
        panel->data = memcpy(memory + height * PANEL_ROWS, e->rows + rows.begin * e->stride,
                             height * e->stride * sizeof(Real));
    }
    finish_rows(e, rows, memory);
    return true;
}

/* Applying one panel. Part 0 is the next panel, which is eliminated at once so that no thread has to wait for
 * that. The other parts are slices of the matrix. */
typedef struct {
    const Elimination *e;
    Panel done, next;
    Real *next_memory;
    bool regular;
} Sweep;

static void sweep_parts(void *context, int64_t begin, int64_t end)
{
    Sweep *sweep = context;
    const Elimination *e = sweep->e;
    Rows done = sweep->done.rows, next = sweep->next.rows;
    if (begin == 0 && next.begin < e->n) {
        update_rows(e, &sweep->done, next);
        sweep->regular = eliminate_panel(e, &sweep->next, sweep->next_memory);
    }
    int64_t first = max_i64(begin - 1, 0) * SLICE_ROWS, last = min_i64((end - 1) * SLICE_ROWS, e->n);
    update_rows(e, &(Panel){done, e->rows + done.begin * e->stride, NULL},
                (Rows){first, min_i64(last, done.begin)});
    update_rows(e, &sweep->done, (Rows){max_i64(first, next.end), last});
}

/* Every row gets the same arithmetic whichever thread updates it. False if a row has no usable pivot. */
static bool eliminate(const Elimination *e, Real *memory)
{
    int64_t n = e->n, height = panel_height(n);
    Sweep sweep = {e, .next = {.rows = {0, height}}};
    sweep.regular = eliminate_panel(e, &sweep.next, memory);
    for (int64_t step = 1; sweep.regular && height < n && sweep.next.rows.begin < n; step++) {
        sweep.done = sweep.next;
        sweep.next.rows = (Rows){sweep.done.rows.end, min_i64(sweep.done.rows.end + height, n)};
        sweep.next_memory = memory + step % 2 * panel_elements(n, e->stride);
        for_parts(n, 1 + divide_up(n, SLICE_ROWS), sweep_parts, &sweep);
    }
    return sweep.regular;
}
