/* The share of the machine that this process may use. In a container that is far less than the machine has.
 */
#pragma once

#include "base/common.h"

#include <sched.h>

/* The cores that were allowed at the start. */
const cpu_set_t *machine_affinity(void);

/* Under OMP_PROC_BIND an OpenMP runtime pins a thread to one core: GCC's the thread that loads it, LLVM's the
 * one that first enters a parallel region. Every thread and process that it starts inherits the pin. This
 * lifts it, from the calling thread. A fork does so by itself. */
void machine_unpin(void);

int machine_cores(void);
int64_t machine_memory(void);

/* INT64_MAX stands for no limit. A fraction of a core counts as one more. */
typedef struct {
    int64_t cores, bytes;
} CgroupLimits;

/* The tightest limits of the groups, v1 and v2, that a file like /proc/self/cgroup lists, and of their
 * ancestors. `mounts` is a folder like /sys/fs/cgroup. */
CgroupLimits cgroup_limits(const char *membership, const char *mounts);
