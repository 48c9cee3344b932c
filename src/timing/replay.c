#include "timing/replay.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

typedef void AnyFunction(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                         uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                         double, double, double, double, double, double, double, double);

static uint64_t widen(const ffi_type *type, const void *argument)
{
    uint64_t word = 0;
    memcpy(&word, argument, type->size);
    bool is_signed = type == &ffi_type_sint8 || type == &ffi_type_sint16 || type == &ffi_type_sint32;
    uint64_t sign = is_signed ? (uint64_t)1 << (8 * type->size - 1) : 0;
    return (word ^ sign) - sign;
}

bool replay_add(Replay *replay, void (*address)(void), const ffi_cif *interface, void **arguments)
{
    if (replay->count == REPLAY_CALLS || interface->rtype->type == FFI_TYPE_STRUCT) return false;
    RecordedCall call = {.address = address};
    int words = 0, reals = 0;
    for (unsigned i = 0; i < interface->nargs; i++) {
        const ffi_type *type = interface->arg_types[i];
        if (type == &ffi_type_float || type == &ffi_type_double) {
            if (reals == REPLAY_REALS) return false;
            memcpy(&call.reals[reals++], arguments[i], type->size);
        } else {
            if (words == REPLAY_WORDS || type->type == FFI_TYPE_STRUCT) return false;
            call.words[words++] = widen(type, arguments[i]);
        }
    }
    replay->calls[replay->count++] = call;
    return true;
}

/* A child of the kernel must not go on with the loop, and asking for the process's id would take too long. */
static volatile int fork_depth;

static void note_fork(void)
{
    fork_depth++;
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

void replay_run(const Replay *replay, int64_t repeats)
{
    int own_depth = fork_depth;
    const RecordedCall *end = replay->calls + replay->count;
    for (int64_t i = 0; i < repeats; i++) {
        for (const RecordedCall *call = replay->calls; call < end; call++) {
            const uint64_t *w = call->words;
            const double *r = call->reals;
            ((AnyFunction *)call->address)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                                           w[11], w[12], w[13], w[14], w[15], r[0], r[1], r[2], r[3], r[4],
                                           r[5], r[6], r[7]);
            if (fork_depth != own_depth) _exit(0);
        }
    }
}
