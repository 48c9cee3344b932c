/* A double as its bits. Choosing by mask keeps a loop free of branches, so that it vectorises. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t bits_of_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* `mask` is all ones for `yes` and all zeros for `no`. */
static inline double blend_doubles(uint64_t mask, double yes, double no)
{
    return double_of_bits((bits_of_double(yes) & mask) | (bits_of_double(no) & ~mask));
}
