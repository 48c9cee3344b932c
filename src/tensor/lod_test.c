#include "tensor/lod.h"
#include "testing/suite.h"

#include <stdlib.h>
#include <string.h>

enum { OFFSETS = 7 };

/* Two sequences of three in all. */
static Lod *two_levels(const int64_t *offsets)
{
    Lod *lod = malloc(lod_bytes(OFFSETS));
    *lod = (Lod){2, {0, 3, OFFSETS}};
    memcpy(lod->offsets, offsets, OFFSETS * sizeof *offsets);
    return lod;
}

START_TEST(each_rule_is_checked)
{
    static const struct {
        int64_t offsets[OFFSETS];
        const char *complaint;
    } faults[] = {
        {{1, 1, 3, 0, 2, 2, 5}, "level 0 must start at 0"},
        {{0, 1, 3, 0, 3, 2, 5}, "level 1 must never decrease"},
        {{0, 1, 2, 0, 2, 2, 5}, "the next level's 3 sequences"},
        {{0, 1, 3, 0, 2, 2, 4}, "the 5 rows"},
    };
    Shape rows = {1, {5}};
    Error error;
    Lod *sound = two_levels((const int64_t[]){0, 1, 3, 0, 2, 2, 5});
    ck_assert(lod_check(sound, &rows, &error) && !lod_equal(sound, NULL));
    for (int i = 0; i < COUNT_OF(faults); i++) {
        Lod *lod = two_levels(faults[i].offsets);
        ck_assert(!lod_check(lod, &rows, &error) && !lod_equal(lod, sound));
        ck_assert_ptr_nonnull(strstr(error.message, faults[i].complaint));
        free(lod);
    }
    free(sound);
}

TEST_SUITE(lod, each_rule_is_checked)
