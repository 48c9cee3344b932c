/* The tuned kernel against the reference, at each level, with the inputs against unreadable pages. */
#include "base/parallel.h"
#include "base/random.h"
#include "op/plan.h"
#include "op/registry.h"
#include "ops/edit_distance/edit_distance.h"
#include "testing/suite.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_PAIRS = 600, MOST_TOKENS = 1 << 20 };

typedef struct {
    int64_t *tokens[2];
    int64_t offsets[2][MOST_PAIRS + 1];
    int count;
} Pairs;

/* A token is `offset` plus a multiple of `step`, which decides the bytes in which tokens differ. */
typedef struct {
    uint64_t size, step, offset;
} Vocabulary;

static const Vocabulary VOCABULARIES[] = {
    {2, 1, 0},          {26, 1, 97}, {4, 1, (uint64_t)-2},           {600, 1, 0},    {3, 256, 7},
    {2, 1ULL << 63, 5}, {4, 1, 0},   {1000, 0x9e3779b97f4a7c15, 11}, {70000, 64, 0}, {5, 1ULL << 32, 0},
};

static Random generator;
static Vocabulary vocabulary;
static Pairs pairs;

static int64_t draw(int64_t low, int64_t high)
{
    return low + (int64_t)random_up_to(random_next(&generator), high - low);
}

static int64_t draw_token(void)
{
    return (int64_t)(vocabulary.offset + vocabulary.step * draw(0, vocabulary.size - 1));
}

static void start_batch(int round)
{
    static int64_t storage[2][MOST_TOKENS];
    pairs = (Pairs){.tokens = {storage[0], storage[1]}};
    vocabulary = VOCABULARIES[round % COUNT_OF(VOCABULARIES)];
}

static int64_t *next_sequence(int side)
{
    return pairs.tokens[side] + pairs.offsets[side][pairs.count];
}

static void finish_pair(int64_t hyp_length, int64_t ref_length)
{
    pairs.offsets[0][pairs.count + 1] = pairs.offsets[0][pairs.count] + hyp_length;
    pairs.offsets[1][pairs.count + 1] = pairs.offsets[1][pairs.count] + ref_length;
    pairs.count++;
}

static void fill(int64_t *tokens, int64_t count)
{
    for (int64_t i = 0; i < count; i++) tokens[i] = draw_token();
}

static void add_unrelated(int64_t hyp_length, int64_t ref_length)
{
    fill(next_sequence(0), hyp_length);
    fill(next_sequence(1), ref_length);
    finish_pair(hyp_length, ref_length);
}

/* Each edit replaces a stretch of up to `reach` tokens by another. They lie in a random part of the sequence
 * if `clustered`, which misleads any estimate. */
static void add_edited(int64_t length, int64_t edits, int64_t reach, bool clustered)
{
    int64_t *hyp = next_sequence(0), *ref = next_sequence(1), hyp_length = length;
    fill(ref, length);
    memcpy(hyp, ref, length * sizeof *ref);
    int64_t from = clustered ? draw(0, length) : 0, to = clustered ? draw(from, length) : length;
    for (int64_t edit = 0; edit < edits; edit++) {
        int64_t at = min_i64(edit == 0 ? draw(0, 2) : draw(from, to), hyp_length);
        int64_t removed = min_i64(draw(0, reach), hyp_length - at), added = draw(0, reach);
        memmove(hyp + at + added, hyp + at + removed, (hyp_length - at - removed) * sizeof *hyp);
        fill(hyp + at, added);
        hyp_length += added - removed;
    }
    finish_pair(hyp_length, length);
}

static void add_any(int64_t length)
{
    switch (draw(0, 5)) {
    case 0: add_unrelated(length, length); break;
    case 1: add_unrelated(draw(0, length), length); break;
    case 2: add_edited(length, draw(0, 8), 1, false); break;
    case 3: add_edited(length, draw(0, length / 4), 1, draw(0, 1)); break;
    case 4: add_edited(length, draw(0, length / 30), 2, draw(0, 1)); break;
    default: add_edited(length, draw(1, 5), length / 8, false);
    }
}

typedef struct {
    Tensor tensor;
    char *mapping;
    size_t size;
} Guarded;

static Guarded guarded_input(int side, bool at_end)
{
    int64_t total = pairs.offsets[side][pairs.count], page = sysconf(_SC_PAGESIZE);
    size_t bytes = total * sizeof(int64_t), inner = round_up(bytes, page);
    char *mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (inner > 0) ck_assert_int_eq(mprotect(mapping + page, inner, PROT_READ | PROT_WRITE), 0);
    void *data = memcpy(mapping + page + (at_end ? inner - bytes : 0), pairs.tokens[side], bytes);
    Lod *lod = malloc(lod_bytes(pairs.count + 1));
    *lod = (Lod){.levels = 1, .start = {0, pairs.count + 1}};
    memcpy(lod->offsets, pairs.offsets[side], (pairs.count + 1) * sizeof(int64_t));
    Guarded input = {tensor_over(data, DTYPE_INT64, &(Shape){2, {total, 1}}), mapping, inner + 2 * page};
    input.tensor.lod = lod;
    return input;
}

static void run(Kernel *kernel, float *distances, bool at_end)
{
    Guarded inputs[] = {guarded_input(0, at_end), guarded_input(1, at_end)};
    Call call = {
        .op = registry_find("edit_distance"), .has_data = true, .in = {&inputs[0].tensor, &inputs[1].tensor}};
    Shape shapes[2];
    Error error;
    int64_t count = -1;
    ck_assert(plan_call(&call, shapes, &error));
    Tensor out = tensor_over(distances, DTYPE_FLOAT32, &shapes[0]),
           number = tensor_over(&count, DTYPE_INT64, &shapes[1]);
    call.out[EDIT_OUT] = &out;
    call.out[EDIT_SEQUENCE_NUM] = &number;
    ck_assert(kernel(&call, &error));
    ck_assert_int_eq(count, pairs.count);
    for (int side = 0; side < 2; side++) {
        free((void *)inputs[side].tensor.lod);
        munmap(inputs[side].mapping, inputs[side].size);
    }
}

static void expect_distances(const float *expected)
{
    for (int isa = 0; isa <= (int)isa_in_use; isa++)
        for (int threads = 1; threads <= 2; threads++) {
            float got[MOST_PAIRS];
            memset(got, 0xff, sizeof got);
            parallel_set_threads(threads);
            run(registry_find("edit_distance")->tuned[isa], got, draw(0, 3) > 0);
            for (int i = 0; i < pairs.count; i++)
                if (got[i] != expected[i])
                    ck_abort_msg("%s, %d threads, pair %d of %d: got %g, expected %g", isa_name((Isa)isa),
                                 threads, i, pairs.count, got[i], expected[i]);
        }
}

static void expect_reference(void)
{
    float expected[MOST_PAIRS] = {0};
    run(edit_distance_reference, expected, true);
    expect_distances(expected);
}

static const int BOUNDARIES[] = {1, 8, 16, 32, 64, 128, 192, 256, 512, 1024};

START_TEST(one_pair_at_each_boundary)
{
    for (int round = 0; round < 600; round++) {
        start_batch(round);
        int64_t length = BOUNDARIES[draw(0, COUNT_OF(BOUNDARIES) - 1)] + draw(-1, 1);
        if (draw(0, 1))
            add_any(length);
        else
            add_unrelated(length, BOUNDARIES[draw(0, COUNT_OF(BOUNDARIES) - 1)] + draw(-1, 1));
        expect_reference();
    }
}
END_TEST

START_TEST(one_long_pair)
{
    for (int round = 0; round < 60; round++) {
        start_batch(round);
        add_any(draw(1000, round % 10 == 0 ? 5000 : 2500));
        expect_reference();
    }
}
END_TEST

START_TEST(batches_of_like_lengths)
{
    for (int round = 0; round < 150; round++) {
        start_batch(round);
        int64_t length = BOUNDARIES[draw(0, COUNT_OF(BOUNDARIES) - 2)] + draw(-1, 1);
        bool similar = draw(0, 1), clustered = draw(0, 1);
        for (int64_t left = draw(0, length < 100 ? 80 : 20); left > 0; left--)
            if (similar)
                add_edited(length, draw(0, length / 6), clustered ? 8 : 1, clustered);
            else
                add_unrelated(length, draw(length / 2, length));
        expect_reference();
    }
}
END_TEST

START_TEST(batches_of_mixed_lengths)
{
    for (int round = 0; round < 30; round++) {
        start_batch(round);
        for (int64_t left = draw(2, MOST_PAIRS); left > 0; left--)
            add_any(draw(0, 1 << draw(0, left % 32 ? 7 : 10)));
        expect_reference();
    }
}
END_TEST

/* Among distinct tokens, each that is replaced by a new one costs exactly one edit. */
static float add_distinct(int64_t length, int64_t period)
{
    int64_t *hyp = next_sequence(0), *ref = next_sequence(1);
    for (int64_t i = 0; i < length; i++) {
        ref[i] = i << 20;
        hyp[i] = i % period == 0 ? ~ref[i] : ref[i];
    }
    finish_pair(length, length);
    return (float)divide_up(length, period);
}

START_TEST(long_pairs_of_distinct_tokens)
{
    static const int64_t CASES[][2] = {{MOST_TOKENS, 5000}, {40000, 30},    {9000, 2},
                                       {30001, 30000},      {30001, 20000}, {30001, 40000}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        start_batch(0);
        float expected[MOST_PAIRS] = {add_distinct(CASES[i][0], CASES[i][1])};
        expect_distances(expected);
    }
}
END_TEST

TEST_SUITE(edit_distance, one_pair_at_each_boundary, one_long_pair, batches_of_like_lengths,
           batches_of_mixed_lengths, long_pairs_of_distinct_tokens)
