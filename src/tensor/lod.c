#include "tensor/lod.h"

#include <inttypes.h>
#include <string.h>

static bool check_level(const Lod *lod, int level, Error *error)
{
    const int64_t *offsets = lod_offsets(lod, level);
    int64_t sequences = lod_sequences(lod, level);
    if (sequences < 0) return INVALID(error, "LoD level %d must start at 0, got no offsets", level);
    if (offsets[0] != 0)
        return INVALID(error, "LoD level %d must start at 0, got %" PRId64, level, offsets[0]);
    for (int64_t i = 0; i < sequences; i++)
        if (offsets[i + 1] < offsets[i])
            return INVALID(error, "LoD level %d must never decrease, got offset %" PRId64 " after %" PRId64,
                           level, offsets[i + 1], offsets[i]);
    return true;
}

static int64_t level_end(const Lod *lod, int level)
{
    return lod_offsets(lod, level)[lod_sequences(lod, level)];
}

bool lod_check(const Lod *lod, const Shape *shape, Error *error)
{
    if (shape->rank == 0) return INVALID(error, "a LoD marks rows, and a tensor of rank 0 has none");
    int last = lod->levels - 1;
    for (int level = 0; level <= last; level++)
        if (!check_level(lod, level, error)) return false;
    for (int level = 0; level < last; level++)
        if (level_end(lod, level) != lod_sequences(lod, level + 1))
            return INVALID(error,
                           "LoD level %d must end at the next level's %" PRId64 " sequences, got %" PRId64,
                           level, lod_sequences(lod, level + 1), level_end(lod, level));
    if (level_end(lod, last) != shape->size[0])
        return INVALID(error, "the last LoD level must end at the %" PRId64 " rows of shape %s, got %" PRId64,
                       shape->size[0], shape_text(shape).text, level_end(lod, last));
    return true;
}

bool lod_equal(const Lod *a, const Lod *b)
{
    if (!a || !b || a == b) return a == b;
    return a->levels == b->levels &&
           memcmp(a->start, b->start, (size_t)(a->levels + 1) * sizeof(int64_t)) == 0 &&
           memcmp(a->offsets, b->offsets, (size_t)a->start[a->levels] * sizeof(int64_t)) == 0;
}
