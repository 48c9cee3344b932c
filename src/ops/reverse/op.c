#include "op/registry.h"
#include "ops/reverse/reverse.h"

#include <inttypes.h>

static bool check_not_empty(const AttrValue *axes, Error *error)
{
    return axes->count > 0 || INVALID(error, "axis must list at least one axis, got an empty list");
}

static bool refuse_axis(const Call *call, int64_t axis, Error *error)
{
    const char *slot = call->op->inputs[0].name;
    const Shape *x = &call->in[0]->shape;
    if (x->rank == 0)
        return FAIL(error, ERROR_OUT_OF_RANGE, "%s of shape [] has no axis to flip, got axis %" PRId64, slot,
                    axis);
    return FAIL(error, ERROR_OUT_OF_RANGE, "axis must be in [%d, %d] for %s of shape %s, got %" PRId64,
                -x->rank, x->rank - 1, slot, shape_text(x).text, axis);
}

static bool infer(const Call *call, Shape *out, Error *error)
{
    const AttrValue *axes = &call->attrs[0];
    const Shape *x = &call->in[0]->shape;
    if (!check_not_empty(axes, error)) return false;
    for (int i = 0; i < axes->count; i++)
        if (axes->ints[i] < -x->rank || axes->ints[i] >= x->rank)
            return refuse_axis(call, axes->ints[i], error);
    out[0] = *x;
    return true;
}

static bool check_array_axis(const Call *call, Error *error)
{
    const AttrValue *axes = &call->attrs[0];
    const char *slot = call->op->inputs[0].name;
    if (!check_not_empty(axes, error)) return false;
    if (axes->count > 1)
        return INVALID(error, "axis must be {0} when %s is a tensor array, got %d axes", slot, axes->count);
    if (axes->ints[0] != 0)
        return INVALID(error, "axis must be {0} when %s is a tensor array, got {%" PRId64 "}", slot,
                       axes->ints[0]);
    return true;
}

static int64_t mirrored(int64_t index, int64_t count)
{
    return count - 1 - index;
}

static const ArrayRule ARRAYS = {.check = check_array_axis, .source = mirrored};

#define SHARED_FIELDS                                                                        \
    .folder = "reverse",                                                                     \
    .errors = "InvalidArgument: axis is empty\n"                                             \
              "OutOfRange: an axis is outside [-rank, rank - 1]\n"                           \
              "InvalidArgument: axis is not {0} for a tensor array",                         \
    .attrs = {{.name = "axis",                                                               \
               .help = "the axes to flip; a negative one counts from the end",               \
               .type = ATTR_INTS,                                                            \
               .required = true}},                                                           \
    .dtypes = ALL_DTYPES, .infer = infer, .reference = reverse_reference, .arrays = &ARRAYS, \
    .tuned = {EACH_TUNED(reverse_tuned)}

static const Operator reverse = {
    .name = "reverse",
    .summary = "Flips a tensor along the listed axes.",
    .details = "Elements move bit for bit, and the LoD is dropped. An axis listed twice flips once, and one "
               "integer stands for a list of one. On a tensor array it reverses the order of the tensors, "
               "each unchanged with its LoD.",
    .example = "print(ops.reverse(tensor { { 1, 2, 3 }, { 4, 5, 6 } }, { axis = { -1 } }))",
    .inputs = {{.name = "X", .help = "a tensor or a tensor array"}},
    .outputs = {{.name = "Out", .help = "X flipped, in X's shape"}},
    SHARED_FIELDS,
};
REGISTER_OPERATOR(reverse)

static const Operator reverse_grad = {
    .name = "reverse_grad",
    .summary = "The gradient of reverse.",
    .details = "It is reverse of dOut with the same axis, for tensor arrays too.",
    .example = "print(ops.reverse_grad(tensor { 1, 2, 3 }, { axis = 0 }))",
    .inputs = {{.name = "dOut", .help = "the gradient of Out: a tensor or a tensor array"}},
    .outputs = {{.name = "dX", .help = "dOut flipped, in dOut's shape"}},
    SHARED_FIELDS,
};
REGISTER_OPERATOR(reverse_grad)
