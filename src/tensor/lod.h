/* Level of detail: nested sequences among a tensor's rows. A Lod never changes once it is set. */
#pragma once

#include "tensor/shape.h"

enum { MAX_LOD_LEVELS = 8 };

typedef struct {
    int levels;                        /* at least 1, outermost first */
    int64_t start[MAX_LOD_LEVELS + 1]; /* level i is offsets[start[i]] up to offsets[start[i + 1]] */
    int64_t offsets[];
} Lod;

static inline size_t lod_bytes(int64_t offset_count)
{
    return sizeof(Lod) + (size_t)offset_count * sizeof(int64_t);
}

static inline const int64_t *lod_offsets(const Lod *lod, int level)
{
    return lod->offsets + lod->start[level];
}

static inline int64_t lod_sequences(const Lod *lod, int level)
{
    return lod->start[level + 1] - lod->start[level] - 1;
}

bool lod_check(const Lod *lod, const Shape *shape, Error *error);

/* Either may be NULL, for none. */
bool lod_equal(const Lod *a, const Lod *b);
