/* The matrix product of two programs' results, with its radii. Each element is a sum: see sums.h. */
#pragma once

#include "oracle/folds.h"

typedef struct {
    const Program *left, *right; /* of rank 2 or more; neither they nor the product are empty */
    Shape shape;
    double underflow; /* inside one multiplication */
    double *value, *radius;
    /* These are filled in. */
    FoldSummary left_summary, right_summary;
    double magnitude; /* the largest sum of the terms' magnitudes */
} BoundedProduct;

/* False for want of memory. */
typedef bool ProductBounder(BoundedProduct *product);
DECLARE_TUNED(ProductBounder, bound_product);
