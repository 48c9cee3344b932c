#include "tensor/draw.h"

#include "base/parallel.h"
#include "tensor/element.h"

typedef struct {
    Tensor *out;
    Random random;
    Draw draw;
} Drawing;

static void draw_range(void *context, int64_t begin, int64_t end)
{
    const Drawing *job = context;
    DType dtype = job->out->dtype;
    for (int64_t i = begin; i < end; i += BLOCK) {
        Random random = {job->random.key, job->random.position + (uint64_t)i};
        CHOOSE_TUNED(draw_block)
        (dtype, element_at(dtype, job->out->data, i), min_i64(BLOCK, end - i), random, &job->draw);
    }
}

void tensor_draw(Tensor *out, Random *random, Draw draw)
{
    Drawing job = {out, *random, draw};
    parallel_for(out->numel, 16 * BLOCK, draw_range, &job);
    random->position += (uint64_t)round_up(out->numel, 2);
}

void tensor_draw_permutation(Tensor *out, Random *random)
{
    int64_t *order = out->data;
    for (int64_t i = 0; i < out->numel; i++) {
        uint64_t other = random_up_to(random_next(random), (uint64_t)i);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
