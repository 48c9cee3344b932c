#include "sandbox/worker.h"

#include "sandbox/forking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a hung worker gets to say where it is. */
static const double GRACE_SECONDS = 0.5;
/* A shorter silence is not worth a look at the scheduler. */
static const double BRIEF_SECONDS = 0.1;
static const off_t MOST_OUTPUT_BYTES = (off_t)256 << 20;

/* The reaper leads the process group of all workers, and of whatever their kernels start. It kills the group
 * when the supervisor ends, however that happens. */
static pid_t reaper, reaper_parent;

static void die_with_parent(pid_t parent, int signal_number)
{
    prctl(PR_SET_PDEATHSIG, signal_number);
    if (getppid() != parent) raise(signal_number);
}

static _Noreturn void reap_when_orphaned(void)
{
    sigset_t all, orphaned;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_range(0, ~0U, 0);
    if (setpgid(0, 0) != 0) _exit(1);
    die_with_parent(reaper_parent, SIGHUP);
    sigemptyset(&orphaned);
    sigaddset(&orphaned, SIGHUP);
    /* A kernel that signals its own group must not set it off. */
    while (getppid() == reaper_parent) sigwaitinfo(&orphaned, NULL);
    kill(0, SIGKILL);
    _exit(0);
}

static void dismiss_reaper(void)
{
    if (getpid() != reaper_parent) return;
    kill(-reaper, SIGKILL);
    while (waitpid(-reaper, NULL, 0) > 0 || errno == EINTR) continue;
}

static bool start_reaper(void)
{
    if (reaper > 0) return true;
    reaper_parent = getpid();
    /* Orphans come here, so that the run can wait for them too. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    reaper = fork();
    if (reaper == 0) reap_when_orphaned();
    if (reaper < 0) return false;
    setpgid(reaper, reaper);
    atexit(dismiss_reaper);
    return true;
}

static void begin_reporting(const Worker *worker)
{
    /* What a kernel prints just before it crashes must not be lost in a buffer. */
    setvbuf(stdout, NULL, _IONBF, 0);
    watch_begin(worker->watch);
}

static void become_worker(const Worker *worker, pid_t parent)
{
    die_with_parent(parent, SIGKILL);
    setpgid(0, reaper);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(worker->output, STDOUT_FILENO);
    dup2(worker->output, STDERR_FILENO);
    begin_reporting(worker);
}

static bool map_watch(Worker *worker)
{
    int flags = MAP_SHARED | (worker->watch_file < 0 ? MAP_ANONYMOUS : 0);
    Watch *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, flags, worker->watch_file, 0);
    worker->watch = page == MAP_FAILED ? NULL : page;
    return worker->watch != NULL;
}

static bool open_resources(Worker *worker, int *other_end, bool may_restart)
{
    /* Only a file outlives exec. But it counts against the limit on file size, so other workers do without.
     */
    if (may_restart) {
        worker->watch_file = memfd_create("opsh watch", MFD_CLOEXEC);
        if (worker->watch_file < 0 || ftruncate(worker->watch_file, sizeof(Watch)) != 0) return false;
    }
    if (!map_watch(worker)) return false;
    worker->output = memfd_create("opsh output", MFD_CLOEXEC);
    int ends[2];
    if (worker->output < 0 || fcntl(worker->output, F_SETFL, O_APPEND) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    worker->channel = ends[0];
    *other_end = ends[1];
    return true;
}

pid_t worker_start(Worker *worker, double time_limit, bool may_restart)
{
    *worker = NO_WORKER;
    worker->time_limit = time_limit;
    int other_end;
    fflush(NULL);
    forking_stop_openmp();
    /* If opsh's caller or a library ignores SIGCHLD, a worker's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    if (!start_reaper() || !open_resources(worker, &other_end, may_restart)) return -1;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(worker->channel);
        worker->channel = other_end;
        become_worker(worker, parent);
        return 0;
    }
    int fork_error = errno;
    close(other_end);
    if (pid > 0) worker->pid = pid;
    errno = fork_error;
    return pid;
}

bool worker_resume(Worker *worker)
{
    reaper = getpgrp();
    if (!map_watch(worker)) return false;
    begin_reporting(worker);
    return true;
}

/* How long a process has been ready to run with no core to run on. */
static double seconds_queued(pid_t pid)
{
    char path[64];
    double nanoseconds = 0;
    snprintf(path, sizeof path, "/proc/%d/schedstat", pid);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    char line[128], *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (second) nanoseconds = strtod(second, NULL);
    fclose(file);
    return nanoseconds * 1e-9;
}

/* A busy machine must not make a hang of a sound kernel, so its wait for a core does not count. */
static void add_silence(Worker *worker, double seconds)
{
    worker->silent_seconds += seconds;
    if (worker->stopped || worker->silent_seconds < BRIEF_SECONDS) return;
    double queued = seconds_queued(worker->pid);
    if (worker->queued_seconds > 0 && queued > 0) worker->silent_seconds -= queued - worker->queued_seconds;
    worker->queued_seconds = queued;
}

/* Kills the worker if it still runs, and waits for its end. */
static void worker_kill(Worker *worker)
{
    if (!worker->pid) return;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &worker->wait_status, 0) < 0 && errno == EINTR) continue;
    worker->pid = 0;
}

static void enforce_time_limit(Worker *worker, double seconds)
{
    unsigned beats = worker->watch->beats;
    bool is_alive = beats != worker->beats_seen || !worker->watch->is_timed;
    worker->beats_seen = beats;
    if (is_alive && !worker->stopped)
        worker->silent_seconds = worker->queued_seconds = 0;
    else
        add_silence(worker, seconds);
    if (worker->silent_seconds <= worker->time_limit) return;
    if (!worker->stopped) {
        worker->stopped = STOP_TIME_LIMIT;
        kill(worker->pid, SIGNAL_WHERE);
    } else if (worker->silent_seconds > worker->time_limit + GRACE_SECONDS) {
        worker_kill(worker);
    }
}

void worker_tend(Worker *worker, double seconds)
{
    if (worker->pid && waitpid(worker->pid, &worker->wait_status, WNOHANG) != 0) worker->pid = 0;
    if (!worker->pid) return;
    struct stat output;
    if (fstat(worker->output, &output) == 0 && output.st_size > MOST_OUTPUT_BYTES) {
        worker->stopped = STOP_OUTPUT_LIMIT;
        worker_kill(worker);
    } else {
        enforce_time_limit(worker, seconds);
    }
}

void worker_release(Worker *worker)
{
    worker_kill(worker);
    if (worker->channel >= 0) close(worker->channel);
    if (worker->output >= 0) close(worker->output);
    if (worker->watch) munmap(worker->watch, sizeof *worker->watch);
    if (worker->watch_file >= 0) close(worker->watch_file);
    *worker = NO_WORKER;
}
