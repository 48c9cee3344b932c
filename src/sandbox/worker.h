/* Child processes that contain a kernel's accidents. */
#pragma once

#include "sandbox/watch.h"

#include <sys/types.h>

typedef enum { STOP_NONE, STOP_TIME_LIMIT, STOP_OUTPUT_LIMIT } StopReason;

typedef struct {
    pid_t pid;   /* 0 once it has ended */
    int channel; /* this side's end of the socket for messages */
    int output;  /* a file in memory that takes its standard output and error */
    Watch *watch;
    int watch_file; /* in a worker that may restart, the file in memory behind `watch`; else -1 */
    double time_limit;
    unsigned beats_seen;
    double silent_seconds;
    double queued_seconds; /* its whole wait for a core, when last looked at in this silence; else 0 */
    StopReason stopped;
    int wait_status;
} Worker;

#define NO_WORKER ((Worker){.channel = -1, .output = -1, .watch_file = -1})

/* Forks. Returns 0 in the worker, which must leave by _exit, and -1 with errno set on failure. */
pid_t worker_start(Worker *worker, double time_limit, bool may_restart);

/* In a worker that has restarted, takes up the files that it inherited. */
bool worker_resume(Worker *worker);

/* Tells the parent's side that `seconds` have passed: enforces the limits and notices the worker's end. */
void worker_tend(Worker *worker, double seconds);

void worker_release(Worker *worker);
