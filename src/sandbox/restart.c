#include "sandbox/restart.h"

#include "base/common.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Lists the files that are handed over: the message's, then the worker's. */
static const char FILES_VARIABLE[] = "OPSH_RESTARTED";
enum { FILE_COUNT = 4 };

static void set_flags(const int files[FILE_COUNT], int flags)
{
    for (int i = 0; i < FILE_COUNT; i++)
        if (files[i] >= 0) fcntl(files[i], F_SETFD, flags);
}

void restart_program(const Worker *worker, char *const *arguments, const char *message, size_t size)
{
    int file = memfd_create("opsh message", 0);
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (!stream || fwrite(message, 1, size, stream) != size || fflush(NULL) != 0) return;
    const int files[FILE_COUNT] = {file, worker->channel, worker->output, worker->watch_file};
    char list[64];
    snprintf(list, sizeof list, "%d %d %d %d", files[0], files[1], files[2], files[3]);
    set_flags(files, 0);
    if (setenv(FILES_VARIABLE, list, 1) == 0) execv("/proc/self/exe", arguments);
}

int restart_resume(Worker *worker)
{
    char *list = getenv(FILES_VARIABLE);
    if (!list) return -1;
    int files[FILE_COUNT];
    for (int i = 0; i < FILE_COUNT; i++) files[i] = (int)strtol(list, &list, 10);
    unsetenv(FILES_VARIABLE);
    set_flags(files, FD_CLOEXEC);
    *worker = (Worker){.channel = files[1], .output = files[2], .watch_file = files[3]};
    return worker->channel < 0 || worker_resume(worker) ? files[0] : -1;
}
