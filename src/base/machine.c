#include "base/machine.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cpu_set_t affinity;

const cpu_set_t *machine_affinity(void)
{
    return &affinity;
}

/* Any other pin is the user's own doing, and stays. */
void machine_unpin(void)
{
    static const char *const variables[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                            "KMP_AFFINITY"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i])) sched_setaffinity(0, sizeof affinity, &affinity);
}

__attribute__((constructor)) static void note_affinity(void)
{
    sched_getaffinity(0, sizeof affinity, &affinity);
    pthread_atfork(NULL, NULL, machine_unpin);
}

/* The number that is the file's first or second word. 0 if there is none, as for "max". */
static int64_t read_number(const char *folder, const char *name, bool second)
{
    char path[PATH_MAX], line[64] = "";
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    const char *word = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (word && second) word = strchr(word, ' ');
    return word ? strtoll(word, NULL, 10) : 0;
}

static void tighten(CgroupLimits *limits, const char *folder, bool is_v2)
{
    int64_t quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    int64_t period = quota > 0 ? read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2) : 0;
    if (period > 0) limits->cores = min_i64(limits->cores, (quota - 1) / period + 1);
    int64_t bytes = read_number(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", false);
    if (bytes > 0) limits->bytes = min_i64(limits->bytes, bytes);
}

/* A container may see its group under the host's long name, yet have that group mounted as the root. The walk
 * upwards then finds nothing until it gets there. */
static void tighten_by_ancestors(CgroupLimits *limits, const char *mounts, const char *controllers,
                                 const char *group)
{
    char folder[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "%s/%s%s", mounts, controllers, group);
    if (length >= (int)sizeof folder) return;
    const char *root_end = folder + length - strlen(group);
    for (char *end = folder + length; end && end >= root_end; end = strrchr(folder, '/')) {
        if (end == folder + length && end[-1] == '/') continue;
        *end = '\0';
        tighten(limits, folder, controllers[0] == '\0');
    }
}

/* A line is "ID:CONTROLLERS:GROUP". v2 has no controllers there, and v1 mounts a hierarchy under their names.
 */
CgroupLimits cgroup_limits(const char *membership, const char *mounts)
{
    CgroupLimits limits = {INT64_MAX, INT64_MAX};
    FILE *file = fopen(membership, "re");
    if (!file) return limits;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!controllers[0] || strstr(controllers, "cpu") || strstr(controllers, "memory")))
            tighten_by_ancestors(&limits, mounts, controllers, group);
    }
    (void)fclose(file);
    return limits;
}

static CgroupLimits own_limits(void)
{
    static CgroupLimits limits;
    if (limits.cores == 0) limits = cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
    return limits;
}

int machine_cores(void)
{
    return (int)max_i64(min_i64(CPU_COUNT(&affinity), own_limits().cores), 1);
}

int64_t machine_memory(void)
{
    return min_i64((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), own_limits().bytes);
}
