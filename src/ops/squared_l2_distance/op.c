#include "op/registry.h"
#include "ops/squared_l2_distance/distance.h"

#include <inttypes.h>

static bool refuse_pair(const char *rule, const Shape *x, const Shape *y, Error *error)
{
    return INVALID(error, "%s, got X of shape %s and Y of shape %s", rule, shape_text(x).text,
                   shape_text(y).text);
}

static bool check_pair(const Shape *x, const Shape *y, Error *error)
{
    if (x->rank != y->rank) return refuse_pair("X and Y must have the same rank", x, y, error);
    if (x->rank < 2) return refuse_pair("the rank of X and Y must be at least 2", x, y, error);
    int64_t x_width = distance_row_width(x), y_width = distance_row_width(y);
    if (!sizes_agree(x_width, y_width))
        return INVALID(error,
                       "the rows of X and Y must have equally many elements, got %" PRId64
                       " in X of shape %s and %" PRId64 " in Y of shape %s",
                       x_width, shape_text(x).text, y_width, shape_text(y).text);
    if (y->size[0] != 1 && !sizes_agree(x->size[0], y->size[0]))
        return refuse_pair("Y must have 1 row or as many rows as X", x, y, error);
    return true;
}

static Shape matrix(int64_t rows, int64_t columns)
{
    return (Shape){.rank = 2, .size = {rows, columns}};
}

static bool infer(const Call *call, Shape *out, Error *error)
{
    const Shape *x = &call->in[IN_X]->shape;
    if (!check_pair(x, &call->in[IN_Y]->shape, error)) return false;
    out[OUT_DISTANCE] = matrix(x->size[0], 1);
    out[OUT_SUB_RESULT] = matrix(x->size[0], distance_row_width(x));
    return true;
}

static bool check_matrix(const Call *call, int slot, Shape wanted, Error *error)
{
    const Shape *got = &call->in[slot]->shape;
    if (shapes_agree(got, &wanted)) return true;
    return INVALID(error, "%s must have shape %s for X of shape %s, got shape %s",
                   call->op->inputs[slot].name, shape_text(&wanted).text,
                   shape_text(&call->in[IN_X]->shape).text, shape_text(got).text);
}

static bool infer_grad(const Call *call, Shape *out, Error *error)
{
    const Shape *x = &call->in[IN_X]->shape, *y = &call->in[IN_Y]->shape;
    if (!check_pair(x, y, error)) return false;
    int64_t rows = y->size[0] == 1 ? x->size[0] : size_known(x->size[0], y->size[0]);
    int64_t width = size_known(distance_row_width(x), distance_row_width(y));
    if (!check_matrix(call, IN_SUB_RESULT, matrix(rows, width), error)) return false;
    rows = size_known(rows, call->in[IN_SUB_RESULT]->shape.size[0]);
    out[OUT_D_X] = *x;
    out[OUT_D_Y] = *y;
    return check_matrix(call, IN_D_OUT, matrix(rows, 1), error);
}

#define PAIR_ERRORS                                                       \
    "InvalidArgument: the ranks of X and Y differ\n"                      \
    "InvalidArgument: the rank is below 2\n"                              \
    "InvalidArgument: the rows of X and Y differ in number of elements\n" \
    "InvalidArgument: Y has neither 1 row nor N"

static const Operator squared_l2_distance = {
    .name = "squared_l2_distance",
    .folder = "squared_l2_distance",
    .summary = "The squared Euclidean distance between each row of X and its row of Y.",
    .details = "X has N rows of D elements, D being the product of its other sizes. Y has N rows of D, or "
               "one that serves all. The differences are taken first and then squared, so nearby rows lose "
               "nothing to cancellation.",
    .errors = PAIR_ERRORS,
    .example = "print((ops.squared_l2_distance(tensor { { 1, 2 }, { 4, 6 } }, tensor { { 1, 2 } })))",
    .inputs = {{.name = "X", .help = "N rows of D elements, of rank 2 or more"},
               {.name = "Y", .help = "N rows of D elements, or one, of X's rank"}},
    .outputs = {{.name = "Out",
                 .help = "each row's sum of squares, [N, 1], with X's LoD",
                 .shares_lod = true},
                {.name = "sub_result", .help = "X - Y, [N, D], kept for the gradient", .intermediate = true}},
    .dtypes = WIDE_FLOAT_DTYPES,
    .infer = infer,
    .reference = distance_reference,
    .tuned = {EACH_TUNED(distance_tuned)},
};
REGISTER_OPERATOR(squared_l2_distance)

static const Operator squared_l2_distance_grad = {
    .name = "squared_l2_distance_grad",
    .folder = "squared_l2_distance",
    .summary = "The gradient of squared_l2_distance.",
    .details = "dX = 2 dOut sub_result, and dY = -dX, summed over the rows when Y has one. Either may be "
               "asked for alone, with `outputs = { \"dX\" }` in the call.",
    .errors = PAIR_ERRORS "\nInvalidArgument: sub_result is not [N, D]\nInvalidArgument: dOut is not [N, 1]",
    .example = "local x, y = tensor { { 1, 2 }, { 4, 6 } }, tensor { { 1, 2 } }\n"
               "local _, sub_result = ops.squared_l2_distance(x, y)\n"
               "print((ops.squared_l2_distance_grad(x, y, sub_result, ones { 2, 1 })))",
    .inputs = {{.name = "X", .help = "the forward input; only its shape is read"},
               {.name = "Y", .help = "the forward input; only its shape is read"},
               {.name = "sub_result", .help = "the forward output, [N, D]"},
               {.name = "dOut", .help = "the gradient of Out, [N, 1]"}},
    .outputs = {{.name = "dX", .help = "the gradient of X, in X's shape", .optional = true},
                {.name = "dY", .help = "the gradient of Y, in Y's shape", .optional = true}},
    .dtypes = WIDE_FLOAT_DTYPES,
    .infer = infer_grad,
    .reference = distance_grad_reference,
    .tuned = {EACH_TUNED(distance_grad_tuned)},
};
REGISTER_OPERATOR(squared_l2_distance_grad)
