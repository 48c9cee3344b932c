#include "native/threads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A thread first runs for STEP_NANOSECONDS between pauses, and for that much longer after every
 * PAUSES_PER_STEP of them. So a long call loses little. */
enum { STEP_NANOSECONDS = 10000, PAUSES_PER_STEP = 8, PAUSE_NANOSECONDS = 20000 };
#define PAUSE_SIGNAL (SIGRTMAX - 5)

static atomic_int started, running;
static atomic_bool is_pausing;

static _Thread_local struct {
    timer_t timer;
    volatile sig_atomic_t has_timer;
    long pauses;
} own;

static void schedule_pause(void)
{
    long wait = STEP_NANOSECONDS * (1 + own.pauses++ / PAUSES_PER_STEP);
    timer_settime(own.timer, 0, &(struct itimerspec){.it_value.tv_nsec = wait}, NULL);
}

static void take_pause(int signal)
{
    (void)signal;
    if (!is_pausing || !own.has_timer) return;
    int cause = errno;
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    schedule_pause();
    errno = cause;
}

/* A thread that can get no timer simply runs on. */
static void start_timer(void)
{
    if (!is_pausing || own.has_timer) return;
    struct sigaction action = {.sa_handler = take_pause, .sa_flags = SA_RESTART | SA_ONSTACK};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PAUSE_SIGNAL};
    event._sigev_un._tid = gettid();
    sigaction(PAUSE_SIGNAL, &action, NULL);
    own.pauses = 0;
    own.has_timer = timer_create(CLOCK_MONOTONIC, &event, &own.timer) == 0;
    if (own.has_timer) schedule_pause();
}

static void stop_timer(void)
{
    if (!own.has_timer) return;
    own.has_timer = false;
    timer_delete(own.timer);
}

typedef struct {
    void *(*function)(void *);
    void *argument;
} Task;

static void end_thread(void *unused)
{
    (void)unused;
    stop_timer();
    running--;
}

static void *run_thread(void *given)
{
    Task task = *(Task *)given;
    void *result = NULL;
    free(given);
    pthread_cleanup_push(end_thread, NULL);
    start_timer();
    result = task.function(task.argument);
    pthread_cleanup_pop(true);
    return result;
}

static int hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                               void *argument)
{
    Task *task = malloc(sizeof *task);
    if (!task) return EAGAIN;
    *task = (Task){function, argument};
    int status = pthread_create(thread, attributes, run_thread, task);
    if (status != 0) {
        free(task);
        return status;
    }
    started++;
    running++;
    start_timer();
    return 0;
}

const Hook thread_hook = HOOK("pthread_create", hook_pthread_create);

bool threads_were_started(void)
{
    return started > 0;
}

void threads_start_pausing(void)
{
    is_pausing = true;
    if (running > 0) start_timer();
}

void threads_stop_pausing(void)
{
    is_pausing = false;
    stop_timer();
}
