/* Starts this program anew in the same process, with a message for its new self. A worker stays one. */
#pragma once

#include "sandbox/worker.h"

#include <stddef.h>

/* `worker` is this process, or NO_WORKER. Returns only on failure, with errno set. */
void restart_program(const Worker *worker, char *const *arguments, const char *message, size_t size);

/* After a restart, sets `worker` and returns a file that holds the message. Otherwise returns -1. */
int restart_resume(Worker *worker);
