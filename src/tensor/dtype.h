#pragma once

#include "base/common.h"

/* A bool is one byte, 0 or 1. Floats narrower than float32 are stored as their bits. */
typedef enum {
    DTYPE_BOOL,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_FLOAT8_E4M3FN,
    DTYPE_FLOAT8_E5M2,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_COUNT,
} DType;

typedef uint32_t DTypeSet;
#define DTYPE_BIT(dtype) ((DTypeSet)1 << (dtype))
#define ALL_DTYPES (DTYPE_BIT(DTYPE_COUNT) - 1)
#define WIDE_FLOAT_DTYPES (DTYPE_BIT(DTYPE_FLOAT32) | DTYPE_BIT(DTYPE_FLOAT64))

typedef enum { KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT } DTypeKind;

typedef struct {
    const char *name;
    int size;
    DTypeKind kind;
    /* For floats only. */
    double unit;    /* the unit roundoff, half the machine epsilon */
    double tiny;    /* the smallest normal number */
    double largest; /* the largest finite number */
} DTypeInfo;

extern const DTypeInfo dtype_info[DTYPE_COUNT];

static inline const char *dtype_name(DType dtype)
{
    return dtype_info[dtype].name;
}

static inline int dtype_size(DType dtype)
{
    return dtype_info[dtype].size;
}

static inline bool dtype_is_float(DType dtype)
{
    return dtype > DTYPE_INT64;
}

static inline bool dtype_is_narrow_float(DType dtype)
{
    return dtype_is_float(dtype) && dtype < DTYPE_FLOAT32;
}

static inline bool dtype_has_infinity(DType dtype)
{
    return dtype_is_float(dtype) && dtype != DTYPE_FLOAT8_E4M3FN;
}

bool dtype_from_name(const char *name, DType *dtype);

/* "float32, float64" */
typedef struct {
    char text[160];
} DTypeSetText;
DTypeSetText dtype_set_text(DTypeSet set);
