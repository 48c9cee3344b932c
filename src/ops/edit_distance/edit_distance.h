/* What the kernels of edit_distance share: its slots, and one view of both ways to give sequences. */
#pragma once

#include "op/operator.h"

enum { EDIT_HYPS, EDIT_REFS, EDIT_HYPS_LENGTH, EDIT_REFS_LENGTH };
enum { EDIT_OUT, EDIT_SEQUENCE_NUM };
enum { EDIT_NORMALIZED };

typedef struct {
    const int64_t *tokens;
    int64_t length;
} Sequence;

/* Either rows of `width` tokens with their lengths, or tokens end to end with their offsets. */
typedef struct {
    const int64_t *tokens;
    const int64_t *lengths;
    const int64_t *offsets;
    int64_t width;
    bool padded;
} Sequences;

/* `slot` is EDIT_HYPS or EDIT_REFS. */
static inline Sequences sequences_of(const Call *call, int slot)
{
    const Tensor *tokens = call->in[slot], *lengths = call->in[EDIT_HYPS_LENGTH + slot];
    if (!lengths) return (Sequences){.tokens = tokens->data, .offsets = lod_offsets(tokens->lod, 0)};
    return (Sequences){
        .tokens = tokens->data, .lengths = lengths->data, .width = tokens->shape.size[1], .padded = true};
}

/* The shape rule has checked the lengths, but a script's finalizer may have changed them since. */
static inline Sequence sequence_at(const Sequences *all, int64_t index)
{
    if (all->padded)
        return (Sequence){all->tokens + index * all->width,
                          max_i64(0, min_i64(all->lengths[index], all->width))};
    return (Sequence){all->tokens + all->offsets[index], all->offsets[index + 1] - all->offsets[index]};
}

static inline float edit_score(int64_t distance, int64_t ref_length, bool normalized)
{
    return normalized ? (float)((double)distance / (double)ref_length) : (float)distance;
}

Kernel edit_distance_reference;
DECLARE_TUNED(Kernel, edit_distance_tuned);
