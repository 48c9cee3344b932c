/* A page that a worker shares with its parent: what the worker is doing and, if it dies, why. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_FRAMES = 12 };

/* The signal with which a parent asks a hung worker where it is. */
#define SIGNAL_WHERE SIGXCPU

typedef struct {
    char module[1024];
    char symbol[128]; /* the nearest exported one, or empty */
    uintptr_t offset; /* from the module's base */
} Frame;

typedef struct {
    /* The time limit applies while `is_timed`, and starts again whenever `beats` changes. */
    atomic_uint beats;
    atomic_bool is_timed;
    char activity[256];
    int64_t progress; /* the worker's own count, such as the number of a sweep's case */

    char native_function[128]; /* the C function being called, if any */
    char access[256];          /* a stray access that a guard stopped */
    bool has_address;
    uintptr_t address;
    bool called_exit;
    int frame_count;
    Frame frames[MAX_FRAMES];
} Watch;

/* This process's page; never NULL. */
extern Watch *watch;
/* Whether each operator call counts as a sign of life, as it does in a test's body but not in a kernel. */
extern bool watch_counts_calls;

static inline void watch_beat(void)
{
    atomic_store_explicit(&watch->beats, atomic_load_explicit(&watch->beats, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* From now on, records a crash or an exit in `page` before the process ends. */
void watch_begin(Watch *page);

/* Follows a call of a user's code that process `caller` made. If that code forked and the child returned too,
 * the child ends here, before it can touch what it shares with its parent. */
void watch_leave_if_forked(pid_t caller);

/* For a process with no parent to tell: while `activity` is not NULL, a crash or an exit prints it and ends
 * the process with `status`. */
void watch_alone(const char *activity, int status);
