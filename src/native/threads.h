/* The threads that users' libraries start.
 *
 * A race needs two threads in the same code at once. On a busy machine a short-lived thread mostly runs
 * before or after its parent, so the race passes. Threads that pause every few microseconds overlap on any
 * number of free cores. */
#pragma once

#include "native/scope.h"

/* For pthread_create. */
extern const Hook thread_hook;

/* Whether a library has started any in this process. */
bool threads_were_started(void);

/* Until `threads_stop_pausing`, each new thread pauses often, and so does the caller once it has company. */
void threads_start_pausing(void);
void threads_stop_pausing(void);
