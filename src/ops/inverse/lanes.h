/* Groups of small matrices, one per lane: vector i of a group holds element i of each. */
#pragma once

#include "ops/inverse/batch.h"
#include "simd/transpose.h"

/* Whether whole matrices of `size` elements fill a vector exactly, so that a group is read in order. */
ALWAYS_INLINE bool fills_vectors(int size)
{
    return size == 1 || (size == 4 && LANES >= 4);
}

/* Which matrix of the group each lane holds. */
ALWAYS_INLINE Bits matrix_numbers(int size)
{
    Bits lane = lane_numbers();
    return size == 4 && fills_vectors(size) ? (lane & 3) * (LANES / 4) + (lane >> 2) : lane;
}

ALWAYS_INLINE int64_t lanes_among(int64_t count)
{
    return max_i64(0, min_i64(count, LANES));
}

ALWAYS_INLINE void load_square(Vec *group, const Real *from, int64_t at, int size, int64_t count)
{
    Vec square[LANES];
    load_columns(square, from + at, size, count, LANES);
    UNROLLED
    for (int i = 0; i < LANES; i++) group[at + i] = square[i];
}

/* Whether a group is worth the code that keeps it in registers. */
ALWAYS_INLINE bool stays_in_registers(int size, int64_t count)
{
    return size <= 16 && __builtin_constant_p(count);
}

/* The last square overlaps the one before, so that all are full. */
ALWAYS_INLINE void load_squares(Vec *group, const Real *from, int size, int64_t count)
{
    for (int next = 0; next < size; next += LANES)
        load_square(group, from, min_i64(next, size - LANES), size, count);
}

ALWAYS_INLINE void store_squares(const Vec *group, Real *to, int size, int64_t count)
{
    for (int next = 0; next < size; next += LANES) {
        int64_t at = min_i64(next, size - LANES);
        store_columns(group + at, to + at, size, count, LANES);
    }
}

__attribute__((noinline)) static void load_large_group(Vec *group, const Real *from, int size, int64_t count)
{
    load_squares(group, from, size, count);
}

__attribute__((noinline)) static void store_large_group(const Vec *group, Real *to, int size, int64_t count)
{
    store_squares(group, to, size, count);
}

/* Reads `count` matrices of `size` elements, a constant. Lanes beyond them are zero. A group has room for
 * LANES vectors at least. */
ALWAYS_INLINE void load_group(Vec *group, const Real *from, int size, int64_t count)
{
    if (!fills_vectors(size) && count == LANES) prefetch_ahead(from, size * LANES);
    if (fills_vectors(size)) {
        UNROLLED
        for (int i = 0; i < size; i++)
            group[i] = count == LANES
                           ? vec_load(from + i * LANES)
                           : vec_load_first(from + i * LANES, lanes_among(count * size - i * LANES));
        transpose_squares(group, size);
    } else if (size <= LANES) {
        load_columns(group, from, size, count, size);
    } else if (stays_in_registers(size, count)) {
        UNROLLED
        for (int next = 0; next < size; next += LANES)
            load_square(group, from, min_i64(next, size - LANES), size, count);
    } else {
        load_large_group(group, from, size, count);
    }
}

/* The reverse of load_group. It spoils the group. */
ALWAYS_INLINE void store_group(Vec *group, Real *to, int size, int64_t count)
{
    if (!fills_vectors(size) && count == LANES) prefetch_ahead(to, size * LANES);
    if (fills_vectors(size)) {
        transpose_squares(group, size);
        UNROLLED
        for (int i = 0; i < size; i++)
            vec_store_first(to + i * LANES, group[i],
                            count == LANES ? LANES : lanes_among(count * size - i * LANES));
    } else if (size <= LANES) {
        UNROLLED
        for (int i = size; i < LANES; i++) group[i] = group[0];
        store_columns(group, to, size, count, size);
    } else if (stays_in_registers(size, count)) {
        UNROLLED
        for (int next = 0; next < size; next += LANES) {
            int64_t at = min_i64(next, size - LANES);
            store_columns(group + at, to + at, size, count, LANES);
        }
    } else {
        store_large_group(group, to, size, count);
    }
}
