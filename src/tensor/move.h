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

/* Picks indices along an axis. They are int64, and one that is out of range is an error. */
bool tensor_take(Tensor *out, const Tensor *in, int axis, const Tensor *indices, Error *error);
