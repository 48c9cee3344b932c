/* Copies that indices steer. Indices are int64, and have passed indices_check. */
#pragma once

#include "tensor/layout.h"
#include "tensor/tensor.h"

/* Refuses an index that is out of range for the axis. */
bool indices_check(const Tensor *indices, const Shape *shape, int axis, Error *error);

/* Each index picks a whole slice of `in`. */
void tensor_take(Tensor *out, const Tensor *in, int axis, const Tensor *indices);

/* Each index picks one element: its own position, with the index in place of that along the axis. */
void tensor_gather(Tensor *out, const Tensor *in, int axis, const Tensor *indices);

/* A walk over the rows of indices that pick elements, the tensor that they index, and one whose elements are
 * paired with them. The offsets of WALK_INDEXED leave out the axis, along which the index decides. */
enum { WALK_INDICES, WALK_INDEXED, WALK_PAIRED };
typedef struct {
    Layout rows;
    Axis row;
    int64_t index_stride;
} IndexWalk;

void index_walk_init(IndexWalk *walk, const Shape *indices, const Shape *indexed, int axis,
                     const Shape *paired);
