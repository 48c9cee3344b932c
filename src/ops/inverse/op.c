#include "op/registry.h"
#include "ops/inverse/inverse.h"

static bool check_square(const char *slot, const Shape *shape, Error *error)
{
    if (shape->rank < 2)
        return INVALID(error, "the rank of %s must be at least 2, got shape %s", slot,
                       shape_text(shape).text);
    int64_t rows = shape->size[shape->rank - 2], columns = shape->size[shape->rank - 1];
    if (!sizes_agree(rows, columns))
        return INVALID(error, "the last two dimensions of %s must be equal, got shape %s", slot,
                       shape_text(shape).text);
    return true;
}

static bool infer_inverse(const Call *call, Shape *out, Error *error)
{
    *out = call->in[0]->shape;
    return check_square("Input", out, error);
}

static bool infer_inverse_grad(const Call *call, Shape *out, Error *error)
{
    const Shape *output = &call->in[0]->shape, *d_output = &call->in[1]->shape;
    if (!check_square("Output", output, error)) return false;
    if (!shapes_agree(output, d_output))
        return INVALID(error, "Output and dOutput must have the same shape, got %s and %s",
                       shape_text(output).text, shape_text(d_output).text);
    *out = *output;
    for (int axis = 0; axis < out->rank; axis++)
        out->size[axis] = size_known(output->size[axis], d_output->size[axis]);
    return check_square("Output and dOutput", out, error);
}

static const Operator inverse = {
    .name = "inverse",
    .folder = "inverse",
    .summary = "Inverts each matrix of a batch.",
    .details =
        "Elimination with partial pivoting; the reference is LAPACKE's LU inverse in float64, or its "
        "QR solution for the rare matrix whose pivots grow. A matrix A is "
        "singular to working precision if a pivot is zero, or if eps * sum(|A[i][j]| * |B[j][i]|) >= 1, "
        "where B is the computed inverse and eps the dtype's machine epsilon. Scaling rows or columns does "
        "not change that sum. A batch index counts matrices from 0 in row-major order, over all the leading "
        "axes. A user's kernel is required to fail only on a zero row or column.",
    .errors = "Input has a rank below 2.\n"
              "The last two sizes of Input differ.\n"
              "A matrix holds NaN or infinity, is singular to working precision, or has an inverse that "
              "overflows; the message names the lowest such batch index.",
    .example = "print(ops.inverse(tensor { { 4, 7 }, { 2, 6 } }))",
    .inputs = {{.name = "Input", .help = "square matrices, [..., n, n]"}},
    .outputs = {{.name = "Output", .help = "their inverses, with Input's shape and LoD", .shares_lod = true}},
    .dtypes = WIDE_FLOAT_DTYPES,
    .infer = infer_inverse,
    .reference = inverse_reference,
    .tuned = {EACH_TUNED(inverse_tuned)},
};
REGISTER_OPERATOR(inverse)

static const Operator inverse_grad = {
    .name = "inverse_grad",
    .folder = "inverse",
    .summary = "The gradient of inverse.",
    .details = "dInput = -Output^T dOutput Output^T, for each matrix of the batch.",
    .errors = "Output has a rank below 2.\n"
              "The last two sizes of Output differ.\n"
              "Output and dOutput differ in shape.",
    .example = "local inv = ops.inverse(tensor { { 4, 7 }, { 2, 6 } })\n"
               "print(ops.inverse_grad(inv, ones { 2, 2 }))",
    .inputs = {{.name = "Output", .help = "the result of inverse, [..., n, n]"},
               {.name = "dOutput", .help = "the gradient with respect to Output, in its shape"}},
    .outputs = {{.name = "dInput",
                 .help = "the gradient with respect to Input, with Output's shape and LoD",
                 .shares_lod = true}},
    .dtypes = WIDE_FLOAT_DTYPES,
    .infer = infer_inverse_grad,
    .reference = inverse_grad_reference,
    .tuned = {EACH_TUNED(inverse_grad_tuned)},
};
REGISTER_OPERATOR(inverse_grad)
