#include "base/random.h"

Random random_from_integer(uint64_t seed)
{
    return (Random){.key = random_word(0, seed)};
}

Random random_from_text(const char *text, size_t length)
{
    uint64_t key = random_word(1, length);
    for (size_t i = 0; i < length; i += 8) {
        uint64_t word = 0;
        for (size_t j = i; j < length && j < i + 8; j++) word = word << 8 | (unsigned char)text[j];
        key = random_word(key ^ word, i);
    }
    return (Random){.key = key};
}

/* The high half of word * range, redrawn while the low half marks one of the surplus words (Lemire). */
uint64_t random_up_to(uint64_t word, uint64_t highest)
{
    if (highest == UINT64_MAX) return word;
    uint64_t range = highest + 1;
    unsigned __int128 product = (unsigned __int128)word * range;
    for (uint64_t retry = 0; (uint64_t)product < range && (uint64_t)product < -range % range; retry++)
        product = (unsigned __int128)random_word(word, retry) * range;
    return (uint64_t)(product >> 64);
}
