#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_check(const Shape *shape, bool allow_unknown, Error *error)
{
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis];
        if (size < (allow_unknown ? UNKNOWN_SIZE : 0))
            return INVALID(error, "a size cannot be negative%s, got shape %s",
                           allow_unknown ? " (but for -1, unknown)" : "", shape_text(shape).text);
        if (size > 0 && (__builtin_mul_overflow(product, size, &product) || product > MAX_ELEMENTS))
            return FAIL(error, ERROR_RESOURCE_EXHAUSTED, "shape %s is too large: the limit is 2^48 elements",
                        shape_text(shape).text);
    }
    return true;
}

bool shapes_agree(const Shape *a, const Shape *b)
{
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!sizes_agree(a->size[axis], b->size[axis])) return false;
    return true;
}

ShapeText shape_text(const Shape *shape)
{
    ShapeText out = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, axis ? ", " : "",
                                 shape->size[axis]);
    out.text[used] = ']';
    return out;
}
