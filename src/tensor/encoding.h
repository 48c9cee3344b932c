/* Turns elements as files store them into elements as tensors hold them. */
#pragma once

#include "tensor/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian data is read and written as it is");

/* Reverses the bytes of each element. */
void tensor_swap_bytes(Tensor *tensor);

/* Sets each nonzero byte to 1. Returns whether any was neither 0 nor 1. */
bool tensor_normalize_bools(Tensor *tensor);

/* The number of protobuf varints that end within the bytes. */
int64_t varint_count(const uint8_t *bytes, size_t size);

/* Fills a tensor of varint_count elements from a protobuf field whose type is `field`: int32, int64 or
 * uint64. A narrow float is given by its bits. Refuses a value that the tensor's dtype cannot hold. */
bool tensor_from_varints(Tensor *tensor, const uint8_t *bytes, size_t size, DType field, Error *error);
