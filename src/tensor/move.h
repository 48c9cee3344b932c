/* Copies that rearrange elements. Each `out` has its final shape and the dtype of its source. */
#pragma once

#include "base/isa.h"
#include "tensor/tensor.h"

/* Rows that are dense in the target. Strides count elements. */
typedef struct {
    int64_t rows, columns;
    int64_t out_stride, row_stride, column_stride;
} Plane;

typedef void PlaneCopier(int size, void *restrict out, const void *restrict in, const Plane *plane);
DECLARE_TUNED(PlaneCopier, copy_plane);

/* For a plane of 4- or 8-byte elements whose row stride is 1. */
typedef void PlaneTransposer(void *restrict out, const void *restrict in, const Plane *plane);
DECLARE_TUNED(PlaneTransposer, transpose_plane_f32);
DECLARE_TUNED(PlaneTransposer, transpose_plane_f64);

/* Sets every element to the one at `element`. */
void tensor_fill(Tensor *out, const void *element);

void tensor_broadcast(Tensor *out, const Tensor *in);

/* Axis i of `out` is axis order[i] of `in`. */
void tensor_permute(Tensor *out, const Tensor *in, const int *order);

/* Copies `count` indices of an axis, from `from` on in `in` to `to` on in `out`. */
void tensor_copy_range(Tensor *out, int64_t to, const Tensor *in, int64_t from, int axis, int64_t count);

void tensor_flip(Tensor *out, const Tensor *in, AxisSet axes);

/* Copies `in` so that its first element lies at index `corner` of `out`. What falls outside is left out. */
void tensor_paste(Tensor *out, const Tensor *in, const int64_t *corner);

/* Element k of window w lies at w * step + k * dilation along the axis. */
typedef struct {
    int axis;
    int64_t size, step, dilation;
} Windows;

/* `out` counts the windows along their axis, and holds their elements along one more, the last. */
void tensor_unfold(Tensor *out, const Tensor *in, Windows windows);
