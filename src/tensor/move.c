#include "tensor/move.h"

#include "base/parallel.h"
#include "tensor/element.h"
#include "tensor/layout.h"

enum { TARGET, SOURCE };
enum { RUN_BYTES = 32 << 10, GRAIN_BYTES = 128 << 10, TRANSPOSED_COLUMNS = 64 };

typedef struct {
    int size;
    char *out;
    const char *in;
    const Layout *tiles;
    int64_t rows, columns; /* of a whole plane */
    Plane tile;
} Move;

static void move_tiles(void *context, int64_t begin, int64_t end)
{
    const Move *move = context;
    PlaneCopier *copy = CHOOSE_TUNED(copy_plane);
    int last = move->tiles->rank - 1;
    Plane tile = move->tile;
    Cursor at;
    cursor_seek(&at, move->tiles, begin);
    for (int64_t i = begin; i < end; i++, cursor_advance(&at, move->tiles)) {
        tile.rows = min_i64(move->tile.rows, move->rows - at.index[last - 1] * move->tile.rows);
        tile.columns = min_i64(move->tile.columns, move->columns - at.index[last] * move->tile.columns);
        copy(move->size, move->out + at.offset[TARGET] * move->size,
             move->in + at.offset[SOURCE] * move->size, &tile);
    }
}

/* A transposing tile should span the axis along which the source is dense, to use whole cache lines. */
static void bring_dense_axis_inward(Layout *layout)
{
    Axis *rows = &layout->axes[layout->rank - 2];
    for (Axis *axis = layout->axes; axis < rows; axis++) {
        if (axis->stride[SOURCE] != 1) continue;
        Axis dense = *axis;
        *axis = *rows;
        *rows = dense;
    }
}

/* The target must be dense along the last axis, even if that has size 1. */
static void move_elements(DType dtype, void *out, const void *in, Layout *layout)
{
    if (layout_count(layout) == 0) return;
    layout_simplify(layout);
    if (layout->axes[layout->rank - 1].stride[TARGET] > 1) layout->axes[layout->rank++] = (Axis){.size = 1};
    Axis *columns = &layout->axes[layout->rank - 1], *rows = columns - 1;
    bool transposing = columns->stride[SOURCE] > 1;
    if (transposing) bring_dense_axis_inward(layout);
    int size = dtype_size(dtype);
    if (layout->rank == 2 && rows->size * columns->size * size <= RUN_BYTES) {
        Plane whole = {rows->size, columns->size, rows->stride[TARGET], rows->stride[SOURCE],
                       columns->stride[SOURCE]};
        CHOOSE_TUNED(copy_plane)(size, out, in, &whole);
        return;
    }
    int64_t width =
        min_i64(columns->size, transposing && rows->size > 4 ? TRANSPOSED_COLUMNS : RUN_BYTES / size);
    int64_t height = min_i64(rows->size, RUN_BYTES / (size * width));
    Plane tile = {height, width, rows->stride[TARGET], rows->stride[SOURCE], columns->stride[SOURCE]};
    Move move = {size, out, in, layout, rows->size, columns->size, tile};
    axis_coarsen(rows, height);
    axis_coarsen(columns, width);

    parallel_for(layout_count(layout), GRAIN_BYTES / (size * width * height), move_tiles, &move);
}

static void place_both(Layout *layout, const Shape *shape, const Tensor *out, const Tensor *in)
{
    layout_init(layout, shape);
    layout_place(layout, TARGET, &out->shape);
    layout_place(layout, SOURCE, &in->shape);
}

void tensor_fill(Tensor *out, const void *element)
{
    int size = dtype_size(out->dtype);
    if (out->numel * size <= GRAIN_BYTES) {
        CHOOSE_TUNED(copy_plane)(size, out->data, element, &(Plane){.rows = 1, .columns = out->numel});
    } else {
        tensor_broadcast(out, &(Tensor){.dtype = out->dtype, .numel = 1, .data = (void *)element});
    }
}

void tensor_broadcast(Tensor *out, const Tensor *in)
{
    Layout layout;
    place_both(&layout, &out->shape, out, in);
    move_elements(in->dtype, out->data, in->data, &layout);
}

void tensor_permute(Tensor *out, const Tensor *in, const int *order)
{
    Layout layout;
    place_both(&layout, &out->shape, out, in);
    int64_t strides[MAX_RANK];
    for (int i = 0; i < layout.rank; i++) strides[i] = layout.axes[i].stride[SOURCE];
    for (int i = 0; i < layout.rank; i++) layout.axes[i].stride[SOURCE] = strides[order[i]];
    move_elements(in->dtype, out->data, in->data, &layout);
}

void tensor_copy_range(Tensor *out, int64_t to, const Tensor *in, int64_t from, int axis, int64_t count)
{
    int64_t inner = shape_product(&in->shape, axis + 1, in->shape.rank);
    Axis outer = {shape_product(&in->shape, 0, axis),
                  {out->shape.size[axis] * inner, in->shape.size[axis] * inner}};
    Layout layout = {2, {outer, {count * inner, {1, 1}}}};
    if (outer.size == 0) return;
    move_elements(in->dtype, element_at(in->dtype, out->data, to * inner),
                  element_at(in->dtype, in->data, from * inner), &layout);
}

void tensor_flip(Tensor *out, const Tensor *in, AxisSet axes)
{
    if (in->numel == 0) return;
    Layout layout;
    place_both(&layout, &out->shape, out, in);
    int64_t first = 0;
    for (int i = 0; i < layout.rank; i++) {
        if (!has_axis(axes, i)) continue;
        first += (layout.axes[i].size - 1) * layout.axes[i].stride[SOURCE];
        layout.axes[i].stride[SOURCE] *= -1;
    }
    move_elements(in->dtype, out->data, element_at(in->dtype, in->data, first), &layout);
}

void tensor_paste(Tensor *out, const Tensor *in, const int64_t *corner)
{
    Layout layout;
    place_both(&layout, &in->shape, out, in);
    int64_t to = 0, from = 0;
    for (int i = 0; i < layout.rank; i++) {
        Axis *axis = &layout.axes[i];
        int64_t begin = max_i64(corner[i], 0), end = min_i64(corner[i] + axis->size, out->shape.size[i]);
        if (begin >= end) return;
        axis->size = end - begin;
        to += begin * axis->stride[TARGET];
        from += (begin - corner[i]) * axis->stride[SOURCE];
    }
    move_elements(in->dtype, element_at(in->dtype, out->data, to), element_at(in->dtype, in->data, from),
                  &layout);
}

void tensor_unfold(Tensor *out, const Tensor *in, Windows windows)
{
    Layout layout;
    layout_init(&layout, &out->shape);
    layout_place(&layout, TARGET, &out->shape);
    int last = in->shape.rank;
    for (int i = 0; i < last; i++) layout.axes[i].stride[SOURCE] = shape_product(&in->shape, i + 1, last);
    layout.axes[last].stride[SOURCE] = layout.axes[windows.axis].stride[SOURCE] * windows.dilation;
    layout.axes[windows.axis].stride[SOURCE] *= windows.step;
    move_elements(in->dtype, out->data, in->data, &layout);
}
