/* Calibration loads: fixed work of some tens of microseconds, whose time shows the state of the machine.
 * Stored baselines hold these times, so a load whose work changes needs a new name. */
#pragma once

#include "base/common.h"

typedef enum {
    LOAD_CLOCK,   /* one chain of dependent steps: the core's frequency */
    LOAD_COMPUTE, /* many chains: slower while another thread shares the core */
    LOAD_CACHE,
    LOAD_MEMORY,
    LOAD_THREADS, /* a chain on every thread: slower while other cores are taken */
    LOAD_HANDOFF, /* passing a cache line between two threads: how far apart their cores lie */
    LOAD_COUNT,
} Load;

/* In the order above, then NULL. */
extern const char *const load_names[LOAD_COUNT + 1];

/* Maps the memory that the loads read, once for this process and its forks. False if there is none. */
bool loads_prepare(void);

double load_seconds(Load load);
