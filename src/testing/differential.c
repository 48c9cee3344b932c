#include "testing/differential.h"

#include "base/parallel.h"
#include "op/plan.h"
#include "op/registry.h"
#include "tensor/scalar.h"
#include "testing/suite.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FILLER = 0xa5 };

/* Room for a tensor between two guard pages. */
typedef struct {
    uint8_t *start;
    size_t size;
} Room;

static Room open_room(size_t bytes)
{
    size_t page = (size_t)getpagesize(), size = (size_t)round_up((int64_t)bytes + 1, (int64_t)page);
    uint8_t *mapping = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + page, size, PROT_READ | PROT_WRITE) != 0)
        ck_abort_msg("cannot map %zu bytes", size);
    madvise(mapping + page, size, MADV_HUGEPAGE);
    return (Room){mapping + page, size};
}

static void close_room(Room room)
{
    size_t page = (size_t)getpagesize();
    munmap(room.start - page, room.size + 2 * page);
}

static void *place_in(Room room, const Tensor *tensor, bool at_end)
{
    return at_end ? room.start + room.size - tensor_bytes(tensor) : room.start;
}

/* An output three times over: the reference's, and the tuned kernel's at either end of a room. */
typedef struct {
    Tensor tensors[3];
    Room rooms[3];
} Output;

enum { AT_START, AT_END, EXPECTED };

static void open_output(Output *output, DType dtype, const Shape *shape)
{
    for (int i = 0; i < COUNT_OF(output->tensors); i++) {
        Tensor *tensor = &output->tensors[i];
        *tensor = tensor_over(NULL, dtype, shape);
        output->rooms[i] = open_room(tensor_bytes(tensor));
        tensor->data = place_in(output->rooms[i], tensor, i == AT_END);
    }
}

static void run_kernel(Kernel *kernel, Call *call, const DifferentialTest *test, Output *outputs, int which)
{
    Error error;
    for (int i = 0; outputs[i].tensors[which].data; i++) {
        Tensor *tensor = &outputs[i].tensors[which];
        memset(tensor->data, FILLER + which, tensor_bytes(tensor));
        call->out[i] = test->skipped >> i & 1 ? NULL : tensor;
    }
    if (!kernel(call, &error)) ck_abort_msg("%s: %s", test->op, error.message);
}

static void run_tuned(Call *call, DifferentialTest *test, const Room *rooms, Output *outputs, int which)
{
    for (int i = 0; rooms[i].start; i++) {
        Tensor *input = &test->in[i];
        input->data = memmove(place_in(rooms[i], input, which == AT_END), input->data, tensor_bytes(input));
    }
    parallel_set_threads(which == AT_END ? 1 : 3);
    run_kernel(call->op->tuned[isa_in_use], call, test, outputs, which);
}

static double element(const Tensor *tensor, int64_t index)
{
    return scalar_to_double(scalar_load(tensor->dtype, tensor->data, index));
}

static const char *fault_in(const DifferentialTest *test, int slot, const Output *output)
{
    const Tensor *got = &output->tensors[AT_END], *expected = &output->tensors[EXPECTED];
    if (memcmp(got->data, output->tensors[AT_START].data, tensor_bytes(got)) != 0)
        return "differs between runs";
    if (memcmp(got->data, expected->data, tensor_bytes(got)) == 0) return NULL;
    if (!test->judge) return "differs from the reference";
    for (int64_t i = 0; i < got->numel; i++)
        if (!test->judge(test, slot, i, element(got, i), element(expected, i))) return "is out of bounds";
    return NULL;
}

static void check_levels(Call *call, DifferentialTest *test, const Room *rooms, Output *outputs)
{
    Isa best = isa_in_use;
    run_kernel(call->op->reference, call, test, outputs, EXPECTED);
    for (Isa level = ISA_BASELINE; level <= best; level++) {
        isa_cap(level);
        run_tuned(call, test, rooms, outputs, AT_END);
        run_tuned(call, test, rooms, outputs, AT_START);
        for (int i = 0; outputs[i].tensors[EXPECTED].data; i++) {
            const char *fault = call->out[i] ? fault_in(test, i, &outputs[i]) : NULL;
            if (!fault) continue;
            ck_abort_msg("%s at %s: %s %s for %s %s and %s, attribute %" PRId64 " (of %d)", test->op,
                         isa_name(level), call->op->outputs[i].name, fault, dtype_name(test->dtype),
                         shape_text(&test->shapes[0]).text, shape_text(&test->shapes[1]).text,
                         test->attr.ints[0], test->attr.count);
        }
    }
}

void run_differential(DifferentialTest *test, Random *random)
{
    Call call = {.op = registry_find(test->op), .has_data = true, .attrs = {test->attr}};
    int input_count = slot_count(call.op->inputs), output_count = slot_count(call.op->outputs);
    Room rooms[MAX_SLOTS + 1] = {0};
    for (int i = 0; i < input_count; i++) {
        test->in[i] = tensor_over(NULL, test->dtype, &test->shapes[i]);
        rooms[i] = open_room(tensor_bytes(&test->in[i]));
        test->in[i].data = rooms[i].start;
        test->fill(&test->in[i], random);
        call.in[i] = &test->in[i];
    }
    Shape shapes[MAX_SLOTS];
    Output outputs[MAX_SLOTS + 1] = {0};
    Error error;
    if (!plan_call(&call, shapes, &error)) ck_abort_msg("%s: %s", test->op, error.message);
    for (int i = 0; i < output_count; i++)
        open_output(&outputs[i], slot_dtype(&call.op->outputs[i], test->dtype), &shapes[i]);
    check_levels(&call, test, rooms, outputs);
    for (int i = 0; i < input_count; i++) close_room(rooms[i]);
    for (int i = 0; i < output_count; i++)
        for (int j = 0; j < COUNT_OF(outputs[i].rooms); j++) close_room(outputs[i].rooms[j]);
}

int64_t draw_below(Random *random, int64_t count)
{
    return (int64_t)random_up_to(random_next(random), (uint64_t)count - 1);
}

Shape draw_shape(Random *random, int rank, int64_t most)
{
    Shape shape = {.rank = rank};
    int first = (int)draw_below(random, max_i64(rank, 1));
    for (int i = 0; i < rank; i++) {
        int64_t near_power = ((int64_t)8 << draw_below(random, 10)) + draw_below(random, 3) - 1;
        int64_t choices[] = {1 + draw_below(random, 3), 1 + draw_below(random, 8), 1 + draw_below(random, 70),
                             near_power};
        int64_t size = min_i64(choices[draw_below(random, COUNT_OF(choices))], most);
        shape.size[(first + i) % rank] = size;
        most /= size;
    }
    return shape;
}

void fill_random_bits(const Tensor *input, Random *random)
{
    int64_t bytes = (int64_t)tensor_bytes(input);
    for (int64_t at = 0; at < bytes; at += 8) {
        uint64_t word = random_next(random);
        memcpy((char *)input->data + at, &word, (size_t)min_i64(bytes - at, 8));
    }
}
