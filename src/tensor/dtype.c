#include "tensor/dtype.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

const DTypeInfo dtype_info[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {.name = "bool", .size = 1, .kind = KIND_BOOL},
    [DTYPE_UINT8] = {.name = "uint8", .size = 1, .kind = KIND_UNSIGNED},
    [DTYPE_UINT16] = {.name = "uint16", .size = 2, .kind = KIND_UNSIGNED},
    [DTYPE_UINT32] = {.name = "uint32", .size = 4, .kind = KIND_UNSIGNED},
    [DTYPE_UINT64] = {.name = "uint64", .size = 8, .kind = KIND_UNSIGNED},
    [DTYPE_INT8] = {.name = "int8", .size = 1, .kind = KIND_SIGNED},
    [DTYPE_INT16] = {.name = "int16", .size = 2, .kind = KIND_SIGNED},
    [DTYPE_INT32] = {.name = "int32", .size = 4, .kind = KIND_SIGNED},
    [DTYPE_INT64] = {.name = "int64", .size = 8, .kind = KIND_SIGNED},
    [DTYPE_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1, KIND_FLOAT, 0x1p-4, 0x1p-6, 448},
    [DTYPE_FLOAT8_E5M2] = {"float8_e5m2", 1, KIND_FLOAT, 0x1p-3, 0x1p-14, 57344},
    [DTYPE_FLOAT16] = {"float16", 2, KIND_FLOAT, 0x1p-11, 0x1p-14, 0x1.ffcp15},
    [DTYPE_BFLOAT16] = {"bfloat16", 2, KIND_FLOAT, 0x1p-8, FLT_MIN, 0x1.fep127},
    [DTYPE_FLOAT32] = {"float32", 4, KIND_FLOAT, 0x1p-24, FLT_MIN, FLT_MAX},
    [DTYPE_FLOAT64] = {"float64", 8, KIND_FLOAT, 0x1p-53, DBL_MIN, DBL_MAX},
};

bool dtype_from_name(const char *name, DType *dtype)
{
    for (int i = DTYPE_COUNT - 1; i >= 0; i--) {
        if (strcmp(name, dtype_info[i].name) != 0) continue;
        *dtype = (DType)i;
        return true;
    }
    return false;
}

DTypeSetText dtype_set_text(DTypeSet set)
{
    DTypeSetText list = {""};
    size_t used = 0;
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (set & DTYPE_BIT(i))
            used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? ", " : "",
                                     dtype_info[i].name);
    return list;
}
