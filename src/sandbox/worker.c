#include "sandbox/worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a hung worker gets to say where it is. */
static const double GRACE_SECONDS = 0.5;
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
    waitpid(reaper, NULL, 0);
}

static bool start_reaper(void)
{
    if (reaper > 0) return true;
    /* If the caller ignores SIGCHLD, a worker's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    reaper_parent = getpid();
    reaper = fork();
    if (reaper == 0) reap_when_orphaned();
    if (reaper < 0) return false;
    setpgid(reaper, reaper);
    atexit(dismiss_reaper);
    return true;
}

/* libgomp hangs in a child forked after any parallel region, unless its threads were stopped first. LLVM's
 * runtime needs no such help, and aborts if it gets it. */
static void stop_openmp_threads(void)
{
    enum { OMP_PAUSE_HARD = 2 };
    void *libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!libgomp) return;
    int (*pause_all)(int) = (int (*)(int))dlsym(libgomp, "omp_pause_resource_all");
    if (pause_all && !dlsym(libgomp, "__kmpc_fork_call")) pause_all(OMP_PAUSE_HARD);
    dlclose(libgomp);
}

static void become_worker(const Worker *worker, pid_t parent)
{
    die_with_parent(parent, SIGKILL);
    setpgid(0, reaper);
    signal(SIGINT, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(worker->output, STDOUT_FILENO);
    dup2(worker->output, STDERR_FILENO);
    /* What a kernel prints just before it crashes must not be lost in a buffer. */
    setvbuf(stdout, NULL, _IONBF, 0);
    watch_begin(worker->watch);
}

static bool open_resources(Worker *worker, int *writing_end)
{
    Watch *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    worker->watch = page;
    worker->output = memfd_create("opsh output", MFD_CLOEXEC);
    int ends[2];
    if (worker->output < 0 || fcntl(worker->output, F_SETFL, O_APPEND) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    worker->channel = ends[0];
    *writing_end = ends[1];
    fcntl(worker->channel, F_SETFL, O_NONBLOCK);
    return true;
}

pid_t worker_start(Worker *worker, double time_limit)
{
    *worker = (Worker){.channel = -1, .output = -1, .time_limit = time_limit};
    int writing_end;
    fflush(NULL);
    stop_openmp_threads();
    if (!start_reaper() || !open_resources(worker, &writing_end)) return -1;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(worker->channel);
        worker->channel = writing_end;
        become_worker(worker, parent);
        return 0;
    }
    int fork_error = errno;
    close(writing_end);
    if (pid > 0) worker->pid = pid;
    errno = fork_error;
    return pid;
}

static void enforce_time_limit(Worker *worker, double seconds)
{
    unsigned beats = worker->watch->beats;
    bool is_alive = beats != worker->beats_seen || !worker->watch->is_timed;
    worker->beats_seen = beats;
    worker->silent_seconds = is_alive && !worker->stopped ? 0 : worker->silent_seconds + seconds;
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

void worker_kill(Worker *worker)
{
    if (!worker->pid) return;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &worker->wait_status, 0) < 0 && errno == EINTR) continue;
    worker->pid = 0;
}

void worker_release(Worker *worker)
{
    worker_kill(worker);
    if (worker->channel >= 0) close(worker->channel);
    if (worker->output >= 0) close(worker->output);
    if (worker->watch) munmap(worker->watch, sizeof *worker->watch);
    *worker = (Worker){.channel = -1, .output = -1};
}
