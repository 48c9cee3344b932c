#include "tensor/layout.h"

static int64_t size_from_end(const Shape *shape, int place)
{
    return place <= shape->rank ? shape->size[shape->rank - place] : 1;
}

bool shape_broadcast(Shape *shape, const Shape *other, Error *error)
{
    Shape both = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int place = 1; place <= both.rank; place++) {
        int64_t a = size_from_end(shape, place), b = size_from_end(other, place);
        if (a != b && a != 1 && b != 1)
            return INVALID(error, "shapes %s and %s do not broadcast", shape_text(shape).text,
                           shape_text(other).text);
        both.size[both.rank - place] = a == 1 ? b : a;
    }
    *shape = both;
    return true;
}

bool shape_check_broadcast(const Shape *source, const Shape *shape, Error *error)
{
    Shape both = *source;
    return (shape_broadcast(&both, shape, error) && shapes_agree(&both, shape)) ||
           INVALID(error, "shape %s does not broadcast to %s", shape_text(source).text,
                   shape_text(shape).text);
}

void layout_init(Layout *layout, const Shape *shape)
{
    layout->rank = shape->rank;
    for (int i = 0; i < shape->rank; i++) layout->axes[i] = (Axis){.size = shape->size[i]};
}

void layout_place(Layout *layout, int operand, const Shape *shape)
{
    int64_t stride = 1;
    for (int place = 1; place <= shape->rank; place++) {
        int64_t size = size_from_end(shape, place);
        layout->axes[layout->rank - place].stride[operand] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

static bool joins(const Axis *outer, const Axis *inner)
{
    for (int operand = 0; operand < MAX_OPERANDS; operand++)
        if (outer->stride[operand] != inner->stride[operand] * inner->size) return false;
    return true;
}

/* By fields, which were only just stored: a wider load would have to wait for them. */
static void set_axis(Axis *axis, const Axis *like, int64_t size)
{
    axis->size = size;
    for (int operand = 0; operand < MAX_OPERANDS; operand++) axis->stride[operand] = like->stride[operand];
}

void layout_simplify(Layout *layout)
{
    Axis *axes = layout->axes;
    int kept = 0;
    for (int i = 0; i < layout->rank; i++) {
        int64_t size = axes[i].size;
        if (size == 1) continue;
        if (kept > 0 && joins(&axes[kept - 1], &axes[i])) size *= axes[--kept].size;
        set_axis(&axes[kept++], &axes[i], size);
    }
    if (kept == 0) axes[0] = (Axis){.size = 1};
    if (kept < 2) {
        set_axis(&axes[1], &axes[0], axes[0].size);
        axes[0] = (Axis){.size = 1};
    }
    layout->rank = kept < 2 ? 2 : kept;
}

void axis_coarsen(Axis *axis, int64_t count)
{
    axis->size = count >= axis->size ? 1 : divide_up(axis->size, count);
    for (int operand = 0; operand < MAX_OPERANDS; operand++) axis->stride[operand] *= count;
}

int64_t layout_count(const Layout *layout)
{
    int64_t count = 1;
    for (int i = 0; i < layout->rank; i++) count *= layout->axes[i].size;
    return count;
}

void cursor_seek(Cursor *cursor, const Layout *layout, int64_t position)
{
    *cursor = (Cursor){0};
    for (int i = layout->rank - 1; i >= 0 && position > 0; i--) {
        const Axis *axis = &layout->axes[i];
        cursor->index[i] = position % axis->size;
        position /= axis->size;
        for (int operand = 0; operand < MAX_OPERANDS; operand++)
            cursor->offset[operand] += cursor->index[i] * axis->stride[operand];
    }
}
