#include "op/registry.h"
#include "ops/compare/compare.h"

#include <inttypes.h>

static bool check_sizes(const Shape *x, const Shape *y, int start, Error *error)
{
    for (int i = 0; i < y->rank; i++) {
        int axis = start + i;
        if (sizes_agree(y->size[i], 1) || (axis < x->rank && sizes_agree(y->size[i], x->size[axis])))
            continue;
        if (axis >= x->rank)
            return INVALID(error,
                           "only 1s of Y may hang over the end of X, got X of shape %s and Y of shape %s "
                           "starting at axis %d",
                           shape_text(x).text, shape_text(y).text, start);
        return INVALID(error,
                       "each size of Y must equal X's or be 1, got X of shape %s and Y of shape %s starting "
                       "at axis %d: %" PRId64 " against %" PRId64 " at axis %d of X",
                       shape_text(x).text, shape_text(y).text, start, x->size[axis], y->size[i], axis);
    }
    return true;
}

static bool infer(const Call *call, Shape *out, Error *error)
{
    const Shape *x = &call->in[0]->shape, *y = &call->in[1]->shape;
    int64_t axis = call->attrs[0].ints[0];
    if (axis < -1 || axis >= x->rank)
        return FAIL(error, ERROR_OUT_OF_RANGE, "axis must be in [-1, %d] for X of shape %s, got %" PRId64,
                    x->rank - 1, shape_text(x).text, axis);
    if (y->rank > x->rank)
        return INVALID(error, "the rank of Y must not be above X's, got X of shape %s and Y of shape %s",
                       shape_text(x).text, shape_text(y).text);
    out[0] = *x;
    return check_sizes(x, y, compare_start_axis(call), error);
}

static const char DETAILS[] =
    "The comparison is exact, by IEEE 754: NaN makes only not_equal true, and -0 equals 0. Y is broadcast "
    "onto X, never the other way: its shape starts at X's axis `axis`, each of its sizes equals X's there or "
    "is 1, and its trailing 1s may hang over the end. Y may be a Lua number, which is rounded to a floating "
    "dtype and must fit an integer one. There is no gradient.";

static const char ERRORS[] = "OutOfRange: axis is below -1, or past X's last axis\n"
                             "InvalidArgument: Y's rank is above X's\n"
                             "InvalidArgument: a size of Y is neither 1 nor X's size there\n"
                             "InvalidArgument: Y is a number that X's dtype cannot hold";

#define COMPARISON(operator_name, comparison, symbol)                                                \
    static const Operator operator_name = {                                                          \
        .name = #operator_name,                                                                      \
        .folder = "compare",                                                                         \
        .summary = "Tests X " symbol " Y, element by element.",                                      \
        .details = DETAILS,                                                                          \
        .errors = ERRORS,                                                                            \
        .example = "print(ops." #operator_name "(tensor { { 1, 2 }, { 3, 4 } }, tensor { 3, 2 }))",  \
        .inputs = {{.name = "X", .help = "the left side"},                                           \
                   {.name = "Y", .help = "the right side, broadcast onto X", .takes_number = true}}, \
        .outputs = {{.name = "Out",                                                                  \
                     .help = "the results, with X's shape and LoD",                                  \
                     .dtype = DTYPE_BIT(DTYPE_BOOL),                                                 \
                     .shares_lod = true}},                                                           \
        .attrs = {{.name = "axis",                                                                   \
                   .help = "the axis of X at which Y's shape starts; -1 means rank(X) - rank(Y)",    \
                   .type = ATTR_INT,                                                                 \
                   .fallback = -1}},                                                                 \
        .dtypes = ALL_DTYPES,                                                                        \
        .variant = (comparison),                                                                     \
        .infer = infer,                                                                              \
        .reference = compare_reference,                                                              \
        .tuned = {EACH_TUNED(compare_tuned)},                                                        \
    };                                                                                               \
    REGISTER_OPERATOR(operator_name)

COMPARISON(less_than, COMPARE_LESS_THAN, "<")
COMPARISON(less_equal, COMPARE_LESS_EQUAL, "<=")
COMPARISON(equal, COMPARE_EQUAL, "==")
COMPARISON(not_equal, COMPARE_NOT_EQUAL, "!=")
COMPARISON(greater_than, COMPARE_GREATER_THAN, ">")
COMPARISON(greater_equal, COMPARE_GREATER_EQUAL, ">=")
