#include "sandbox/forking.h"

#include "base/parallel.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread that has been joined stays listed for a moment. */
enum { RECOUNTS = 20, RECOUNT_MICROSECONDS = 100 };

/* libgomp hangs in a child forked after any parallel region, unless its threads were stopped first. LLVM's
 * runtime needs no such help, and aborts if it gets it. */
void forking_stop_openmp(void)
{
    enum { OMP_PAUSE_HARD = 2 };
    void *libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!libgomp) return;
    int (*pause_all)(int) = (int (*)(int))dlsym(libgomp, "omp_pause_resource_all");
    if (pause_all && !dlsym(libgomp, "__kmpc_fork_call")) pause_all(OMP_PAUSE_HARD);
    dlclose(libgomp);
}

/* opsh's own pool starts again by itself, so it is not counted. */
static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return 1;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
    closedir(tasks);
    return count - parallel_helpers();
}

/* A library may stop its threads before a fork, as OpenBLAS does, or start them again in the child; and an
 * emulator has threads of its own in every process. Only a fork tells. */
static int count_threads_of_a_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) _exit((int)min_i64(count_threads(), UINT8_MAX));
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return WEXITSTATUS(status);
}

bool forking_loses_threads(void)
{
    if (count_threads() <= 1) return false;
    forking_stop_openmp();
    int kept = count_threads_of_a_child();
    for (int i = 0; i < RECOUNTS; i++) {
        if (count_threads() <= kept) return false;
        usleep(RECOUNT_MICROSECONDS);
    }
    return true;
}

bool forking_loses_children(void)
{
    siginfo_t unused;
    return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}
