/* edit_distance: its descriptor and shape rule. */
#include "op/registry.h"
#include "ops/edit_distance/edit_distance.h"

#include <inttypes.h>

static const char *input_name(const Call *call, int slot)
{
    return call->op->inputs[slot].name;
}

static bool check_packed(const Call *call, int slot, Error *error)
{
    const Tensor *tokens = call->in[slot];
    if (tokens->shape.rank != 2 || !sizes_agree(tokens->shape.size[1], 1))
        return INVALID(error, "without lengths, %s must have shape [total, 1], got shape %s",
                       input_name(call, slot), shape_text(&tokens->shape).text);
    int levels = tokens->lod ? tokens->lod->levels : 0;
    if (call->has_data && levels != 1)
        return INVALID(error, "without lengths, %s must have one level of LoD, got %d levels",
                       input_name(call, slot), levels);
    return true;
}

static bool infer_packed_batch(const Call *call, int64_t *batch, Error *error)
{
    if (!check_packed(call, EDIT_HYPS, error) || !check_packed(call, EDIT_REFS, error)) return false;
    if (!call->has_data) return true;
    *batch = lod_sequences(call->in[EDIT_HYPS]->lod, 0);
    int64_t refs = lod_sequences(call->in[EDIT_REFS]->lod, 0);
    if (*batch != refs)
        return INVALID(error, "Hyps and Refs must have equally many sequences, got %" PRId64 " and %" PRId64,
                       *batch, refs);
    return true;
}

static bool check_padded_shape(const Call *call, int slot, Error *error)
{
    const Shape *tokens = &call->in[slot]->shape, *lengths = &call->in[EDIT_HYPS_LENGTH + slot]->shape;
    if (tokens->rank != 2)
        return INVALID(error, "with lengths, %s must have shape [batch, width], got shape %s",
                       input_name(call, slot), shape_text(tokens).text);
    if (lengths->rank != 1 && (lengths->rank != 2 || !sizes_agree(lengths->size[1], 1)))
        return INVALID(error, "%s must have shape [batch] or [batch, 1], got shape %s",
                       input_name(call, EDIT_HYPS_LENGTH + slot), shape_text(lengths).text);
    return true;
}

/* Any of the four inputs may be the first that knows the batch size. */
static bool agree_on_batch(const Call *call, int64_t *batch, Error *error)
{
    int known = EDIT_HYPS;
    for (int slot = EDIT_REFS; slot <= EDIT_REFS_LENGTH; slot++) {
        const Shape *first = &call->in[known]->shape, *other = &call->in[slot]->shape;
        if (!sizes_agree(first->size[0], other->size[0]))
            return INVALID(error, "%s and %s must have the same batch size, got shapes %s and %s",
                           input_name(call, known), input_name(call, slot), shape_text(first).text,
                           shape_text(other).text);
        if (first->size[0] == UNKNOWN_SIZE) known = slot;
    }
    *batch = call->in[known]->shape.size[0];
    return true;
}

static bool check_lengths(const Call *call, int slot, int64_t batch, Error *error)
{
    Sequences all = sequences_of(call, slot);
    for (int64_t pair = 0; pair < batch; pair++)
        if ((uint64_t)all.lengths[pair] > (uint64_t)all.width)
            return INVALID(
                error, "%s must lie in [0, %" PRId64 "], the width of %s, got %" PRId64 " for pair %" PRId64,
                input_name(call, EDIT_HYPS_LENGTH + slot), all.width, input_name(call, slot),
                all.lengths[pair], pair);
    return true;
}

static bool infer_padded_batch(const Call *call, int64_t *batch, Error *error)
{
    if (!call->in[EDIT_HYPS_LENGTH] || !call->in[EDIT_REFS_LENGTH])
        return INVALID(error, "HypsLength and RefsLength must be given together, got only %s",
                       call->in[EDIT_HYPS_LENGTH] ? "HypsLength" : "RefsLength");
    if (!check_padded_shape(call, EDIT_HYPS, error) || !check_padded_shape(call, EDIT_REFS, error) ||
        !agree_on_batch(call, batch, error))
        return false;
    return !call->has_data ||
           (check_lengths(call, EDIT_HYPS, *batch, error) && check_lengths(call, EDIT_REFS, *batch, error));
}

static bool check_divisors(const Call *call, int64_t batch, Error *error)
{
    Sequences refs = sequences_of(call, EDIT_REFS);
    for (int64_t pair = 0; pair < batch; pair++)
        if (sequence_at(&refs, pair).length == 0)
            return INVALID(
                error,
                "normalized divides by the length of each sequence of Refs, got an empty reference "
                "in pair %" PRId64,
                pair);
    return true;
}

static bool infer(const Call *call, Shape *out, Error *error)
{
    int64_t batch = UNKNOWN_SIZE;
    bool padded = call->in[EDIT_HYPS_LENGTH] || call->in[EDIT_REFS_LENGTH];
    if (!(padded ? infer_padded_batch : infer_packed_batch)(call, &batch, error)) return false;
    out[EDIT_OUT] = (Shape){2, {batch, 1}};
    out[EDIT_SEQUENCE_NUM] = (Shape){1, {1}};
    return !call->has_data || !call->attrs[EDIT_NORMALIZED].ints[0] || check_divisors(call, batch, error);
}

static const Operator edit_distance = {
    .name = "edit_distance",
    .folder = "edit_distance",
    .summary = "The Levenshtein distance of each pair of token sequences.",
    .details =
        "Insertion, deletion and substitution each cost 1, and tokens compare on all 64 bits. Without "
        "lengths, Hyps and Refs are [total, 1], with one level of LoD and equally many sequences. With "
        "lengths, they are [batch, width]; the two widths may differ, and neither the padding nor a "
        "LoD is read. There is no gradient.",
    .errors = "Hyps or Refs has any other shape or LoD, or they differ in their number of sequences.\n"
              "Only one of HypsLength and RefsLength is given.\n"
              "HypsLength or RefsLength is neither [batch] nor [batch, 1].\n"
              "A length lies outside [0, width].\n"
              "A reference is empty and normalized is set.",
    .example = "print(ops.edit_distance(tokens { \"kitten\", \"flaw\" }, tokens { \"sitting\", \"lawn\" }))",
    .inputs =
        {
            {.name = "Hyps", .help = "The hypotheses: [total, 1] with a LoD, or [batch, width]."},
            {.name = "Refs", .help = "The references, in the same form."},
            {.name = "HypsLength",
             .help = "The tokens in each row of Hyps: [batch] or [batch, 1].",
             .optional = true},
            {.name = "RefsLength",
             .help = "The tokens in each row of Refs: [batch] or [batch, 1].",
             .optional = true},
        },
    .outputs =
        {
            {.name = "Out",
             .help = "The distance of each pair: [batch, 1].",
             .dtype = DTYPE_BIT(DTYPE_FLOAT32)},
            {.name = "SequenceNum", .help = "The batch size: [1].", .dtype = DTYPE_BIT(DTYPE_INT64)},
        },
    .attrs = {{.name = "normalized",
               .help = "Divide each distance by the length of its reference.",
               .type = ATTR_BOOL}},
    .dtypes = DTYPE_BIT(DTYPE_INT64),
    .infer = infer,
    .reference = edit_distance_reference,
    .tuned = {EACH_TUNED(edit_distance_tuned)},
};

REGISTER_OPERATOR(edit_distance)
