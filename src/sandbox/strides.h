/* A tensor's elements spread over a larger block of memory, its storage. Strides count elements. None is
 * negative, and apart from those that are 0, each is at least the span of the axes with smaller ones. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    Shape shape;
    int64_t stride[MAX_RANK];
} Strides;

/* The elements from the first to the last, gaps included. */
int64_t strides_span(const Strides *strides);

/* `dense` has the shape of `strides`, here and below. Where a stride is 0, its first index is taken. */
void strides_scatter(const Strides *strides, void *storage, const Tensor *dense);
void strides_gather(const Strides *strides, const void *storage, Tensor *dense);

/* Sets every byte of every element, and leaves the gaps. */
void strides_fill(const Strides *strides, void *storage, int item_size, unsigned char byte);

/* An element of the storage that differs from its place in `dense`, or NULL. */
const char *strides_find_change(const Strides *strides, const void *storage, const Tensor *dense);

/* Finds the last element at or before an offset of the storage. Returns how far the offset lies past it. */
int64_t strides_locate(const Strides *strides, int64_t offset, Shape *index);

/* Whether every index of the axis holds the same bits, so that a stride of 0 can stand for it. */
bool tensor_repeats_along(const Tensor *tensor, int axis);
