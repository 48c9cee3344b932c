/* Counter-based random numbers (SplitMix64). A word depends only on the key and its position, so any split
 * among lanes and threads gives the same bits. Golden inputs rest on these bits: never change them. */
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t key;
    uint64_t position; /* of the next unused word */
} Random;

static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t random_word(uint64_t key, uint64_t position)
{
    return random_mix(key + (position + 1) * 0x9e3779b97f4a7c15);
}

static inline uint64_t random_next(Random *random)
{
    return random_word(random->key, random->position++);
}

Random random_from_integer(uint64_t seed);
Random random_from_text(const char *text, size_t length);

/* Turns a random word into an integer in [0, highest], without bias. */
uint64_t random_up_to(uint64_t word, uint64_t highest);
