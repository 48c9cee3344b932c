/* How the elements of a few operands lie along the axes of one shape, and a walk over such a layout. */
#pragma once

#include "tensor/shape.h"

enum { MAX_OPERANDS = 3 };

typedef struct {
    int64_t size;
    int64_t stride[MAX_OPERANDS]; /* in elements; 0 where an operand repeats, or is unused */
} Axis;

typedef struct {
    int rank;
    Axis axes[MAX_RANK];
} Layout;

/* NumPy's rule. `shape` grows to take in `other`. */
bool shape_broadcast(Shape *shape, const Shape *other, Error *error);

/* Refuses a `source` that does not broadcast to exactly `shape`. */
bool shape_check_broadcast(const Shape *source, const Shape *shape, Error *error);

/* A layout with no operands yet. */
void layout_init(Layout *layout, const Shape *shape);

/* Places a dense operand, aligning the last axes and repeating it along those that it lacks. */
void layout_place(Layout *layout, int operand, const Shape *shape);

/* Drops axes of size 1, and joins neighbours that every operand runs through evenly. Leaves a rank of at
 * least 2, with leading axes of size 1 if need be. */
void layout_simplify(Layout *layout);

/* Makes `count` steps along an axis into one, so that a walk visits tiles. */
void axis_coarsen(Axis *axis, int64_t count);

int64_t layout_count(const Layout *layout);

typedef struct {
    int64_t index[MAX_RANK];
    int64_t offset[MAX_OPERANDS];
} Cursor;

void cursor_seek(Cursor *cursor, const Layout *layout, int64_t position);

static inline void cursor_advance(Cursor *cursor, const Layout *layout)
{
    for (int i = layout->rank - 1; i >= 0; i--) {
        const Axis *axis = &layout->axes[i];
        int64_t steps = cursor->index[i] + 1 < axis->size ? 1 : -cursor->index[i];
        cursor->index[i] += steps;
        for (int operand = 0; operand < MAX_OPERANDS; operand++)
            cursor->offset[operand] += steps * axis->stride[operand];
        if (steps == 1) return;
    }
}
