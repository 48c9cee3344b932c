/* The textbook table of distances between prefixes, kept two rows at a time. */
#include "base/blocks.h"
#include "ops/edit_distance/edit_distance.h"

/* `rows` has room for two rows of ref.length + 1. */
static int64_t levenshtein(Sequence hyp, Sequence ref, int64_t *rows)
{
    int64_t *above = rows, *row = rows + ref.length + 1;
    for (int64_t j = 0; j <= ref.length; j++) above[j] = j;
    for (int64_t i = 1; i <= hyp.length; i++) {
        row[0] = i;
        for (int64_t j = 1; j <= ref.length; j++) {
            int64_t substitute = above[j - 1] + (hyp.tokens[i - 1] != ref.tokens[j - 1]);
            row[j] = min_i64(min_i64(substitute, above[j] + 1), row[j - 1] + 1);
        }
        int64_t *finished = row;
        row = above;
        above = finished;
    }
    return above[ref.length];
}

bool edit_distance_reference(const Call *call, Error *error)
{
    Sequences hyps = sequences_of(call, EDIT_HYPS), refs = sequences_of(call, EDIT_REFS);
    int64_t batch = call->out[EDIT_OUT]->numel;
    float *out = call->out[EDIT_OUT]->data;
    for (int64_t pair = 0; pair < batch; pair++) {
        Sequence hyp = sequence_at(&hyps, pair), ref = sequence_at(&refs, pair);
        int64_t *rows = scratch_alloc(2 * (size_t)(ref.length + 1) * sizeof(int64_t));
        if (!rows) return OUT_OF_MEMORY(error);
        out[pair] = edit_score(levenshtein(hyp, ref, rows), ref.length, call->attrs[EDIT_NORMALIZED].ints[0]);
        scratch_free(rows);
    }
    *(int64_t *)call->out[EDIT_SEQUENCE_NUM]->data = batch;
    return true;
}
