#pragma once

#include "base/common.h"
#include "base/error.h"

enum { MAX_RANK = 9 };

/* A size that shape inference does not know yet. */
#define UNKNOWN_SIZE ((int64_t)-1)
/* The limit on the product of a shape's nonzero sizes. No product of some of its sizes and an element's
 * size can overflow, so code that has a checked shape multiplies freely. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct {
    int rank;
    int64_t size[MAX_RANK];
} Shape;

/* A bit for each axis. */
typedef unsigned AxisSet;

static inline bool has_axis(AxisSet axes, int axis)
{
    return axes >> axis & 1;
}

/* Refuses a negative size (but for UNKNOWN_SIZE, if allowed) and too many elements. */
bool shape_check(const Shape *shape, bool allow_unknown, Error *error);

/* The product of the sizes of axes [from, to); unknown if any of them is. */
static inline int64_t shape_product(const Shape *shape, int from, int to)
{
    int64_t product = 1;
    for (int axis = from; axis < to; axis++) {
        if (shape->size[axis] == UNKNOWN_SIZE) return UNKNOWN_SIZE;
        product *= shape->size[axis];
    }
    return product;
}

static inline int64_t shape_numel(const Shape *shape)
{
    return shape_product(shape, 0, shape->rank);
}

/* Whether two sizes are equal, or may yet turn out so. */
static inline bool sizes_agree(int64_t a, int64_t b)
{
    return a == b || a == UNKNOWN_SIZE || b == UNKNOWN_SIZE;
}

/* Of two sizes that agree, the one that says more. */
static inline int64_t size_known(int64_t a, int64_t b)
{
    return a == UNKNOWN_SIZE ? b : a;
}

/* sizes_agree for every axis; plain equality when nothing is unknown. */
bool shapes_agree(const Shape *a, const Shape *b);

/* "[2, 3]", by value so that `shape_text(s).text` can be an argument of a message. */
typedef struct {
    char text[MAX_RANK * 22 + 3];
} ShapeText;
ShapeText shape_text(const Shape *shape);
