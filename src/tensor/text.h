/* Elements and their positions in words. */
#pragma once

#include "tensor/scalar.h"
#include "tensor/shape.h"

typedef struct {
    char text[32];
} NumberText;

/* The shortest text that reads back to the same element; an 8-bit float is written in full. A float always
 * looks like one: 1.0, 1e+20, nan. */
NumberText text_of_element(DType dtype, const void *data, int64_t index);

/* "[1, 0]", the indices of the element that is `index` elements from the first. */
ShapeText text_of_position(const Shape *shape, int64_t index);
