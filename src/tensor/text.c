#include "tensor/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double read_back(const char *text, DType dtype)
{
    _Alignas(double) char element[sizeof(double)];
    scalar_store_rounded((Scalar){KIND_FLOAT, .real = strtod(text, NULL)}, dtype, element, 0);
    return scalar_load(dtype, element, 0).real;
}

static NumberText fewest_digits(double value, DType dtype)
{
    /* %g drops trailing zeros, so the search may start at the digits that every normal number keeps. */
    int digits = dtype == DTYPE_FLOAT64 ? DBL_DIG : dtype == DTYPE_FLOAT32 ? FLT_DIG : 1;
    if (fabs(value) < dtype_info[dtype].tiny && value != 0) digits = 1;
    NumberText out;
    do {
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, value);
    } while (read_back(out.text, dtype) != value && ++digits <= DBL_DECIMAL_DIG);
    return out;
}

static NumberText text_of_real(double value, DType dtype)
{
    if (isnan(value)) return (NumberText){"nan"};
    /* The fewest digits would write 448 as 450, and 57344 as 60000. */
    NumberText out = fewest_digits(value, dtype_size(dtype) == 1 ? DTYPE_FLOAT64 : dtype);
    if (fabs(value) < 1e15 && strstr(out.text, "e+"))
        out = fewest_digits(strtod(out.text, NULL), DTYPE_FLOAT64);
    if (!strpbrk(out.text, ".ei")) memcpy(out.text + strlen(out.text), ".0", sizeof ".0");
    return out;
}

static NumberText text_of_scalar(Scalar value)
{
    NumberText out;
    switch (value.kind) {
    case KIND_FLOAT: return text_of_real(value.real, DTYPE_FLOAT64);
    case KIND_BOOL: return value.natural ? (NumberText){"true"} : (NumberText){"false"};
    case KIND_SIGNED: (void)snprintf(out.text, sizeof out.text, "%" PRId64, value.integer); return out;
    default: (void)snprintf(out.text, sizeof out.text, "%" PRIu64, value.natural); return out;
    }
}

NumberText text_of_element(DType dtype, const void *data, int64_t index)
{
    Scalar value = scalar_load(dtype, data, index);
    return value.kind == KIND_FLOAT ? text_of_real(value.real, dtype) : text_of_scalar(value);
}

ShapeText text_of_position(const Shape *shape, int64_t index)
{
    Shape position = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position.size[axis] = index % shape->size[axis];
        index /= shape->size[axis];
    }
    return shape_text(&position);
}
