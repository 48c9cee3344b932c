/* How a C function's parameters and result are described to libffi, on x86-64 and aarch64.
 *
 * libffi knows no unions, arrays or bit-fields, so a struct is described as another of the same size that
 * travels the same way. The arguments of a call lie in one frame, each at a multiple of 8 bytes. */
#pragma once

#include "base/error.h"
#include "native/ctype.h"

#include <ffi.h>

/* A struct takes at most four registers on aarch64. On x86-64, two, and libffi is given them one by one. */
enum { MAX_PARAMETERS = 64, MAX_STRUCT_PARTS = 4, MAX_PIECES = 2 * MAX_PARAMETERS };

typedef struct {
    ffi_type type;
    ffi_type *parts[MAX_STRUCT_PARTS + 1];
} StructType;

typedef struct {
    ffi_cif interface;
    size_t frame_size, result_offset, offsets[MAX_PARAMETERS];
    ffi_type *pieces[MAX_PIECES];
    size_t piece_offsets[MAX_PIECES];
    StructType structs[MAX_PARAMETERS + 1];
} Convention;

/* False if the function cannot be called. The convention points into itself, so it must not move. */
bool convention_prepare(Convention *convention, const CType *function, Error *error);
