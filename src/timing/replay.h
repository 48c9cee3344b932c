/* Calls of C functions, recorded so that they can be made again without Lua or libffi, either of which takes
 * as long as a small kernel does.
 *
 * On x86-64 and aarch64 Linux, integers and pointers fill registers and then 8-byte stack slots in order, the
 * first eight floats fill registers of their own, and a callee ignores any surplus. So one signature serves.
 */
#pragma once

#include "base/common.h"

#include <ffi.h>

enum { REPLAY_WORDS = 16, REPLAY_REALS = 8, REPLAY_CALLS = 16 };

typedef struct {
    void (*address)(void);
    uint64_t words[REPLAY_WORDS];
    double reals[REPLAY_REALS]; /* a float lies in the low half */
} RecordedCall;

typedef struct {
    int count;
    RecordedCall calls[REPLAY_CALLS];
} Replay;

/* False if there are too many calls or arguments, or libffi passes a struct. */
bool replay_add(Replay *replay, void (*address)(void), const ffi_cif *interface, void **arguments);

void replay_run(const Replay *replay, int64_t repeats);
