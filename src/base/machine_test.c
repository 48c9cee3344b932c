#include "base/machine.h"
#include "testing/suite.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *path, *text;
} File;

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void write_file(char *path, const char *text)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* The first file stands for /proc/self/cgroup, and the others lie as under /sys/fs/cgroup. */
static void check_limits(const File *files, int64_t cores, int64_t bytes)
{
    char root[] = "/tmp/opsh-cgroup-XXXXXX", path[256];
    ck_assert(mkdtemp(root));
    for (const File *file = files; file->path; file++) {
        (void)snprintf(path, sizeof path, "%s/%s", root, file->path);
        write_file(path, file->text);
    }
    (void)snprintf(path, sizeof path, "%s/self", root);
    CgroupLimits limits = cgroup_limits(path, root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_int_eq(limits.cores, cores);
    ck_assert_int_eq(limits.bytes, bytes);
}

START_TEST(v2_takes_the_tightest_of_the_ancestors)
{
    check_limits((File[]){{"self", "0::/ci/job\n"},
                          {"ci/job/cpu.max", "max 100000\n"},
                          {"ci/cpu.max", "250000 100000\n"},
                          {"ci/job/memory.max", "4096\n"},
                          {"ci/memory.max", "8192\n"},
                          {"other/memory.max", "1\n"},
                          {0}},
                 3, 4096);
    check_limits((File[]){{"self", "0::/\n"}, {"cpu.max", "50000 100000\n"}, {"memory.max", "max\n"}, {0}}, 1,
                 INT64_MAX);
}

START_TEST(v1_finds_a_group_that_is_mounted_as_the_root)
{
    check_limits((File[]){{"self", "5:pids:/docker/1\n4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n0::/\n"},
                          {"cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
                          {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                          {"memory/memory.limit_in_bytes", "1073741824\n"},
                          {0}},
                 2, 1 << 30);
}

START_TEST(nothing_else_is_a_limit)
{
    check_limits((File[]){{0}}, INT64_MAX, INT64_MAX);
    check_limits((File[]){{"self", "nonsense\n1:cpu:/\n"},
                          {"cpu/cpu.cfs_quota_us", "-1\n"},
                          {"cpu/cpu.cfs_period_us", "100000\n"},
                          {0}},
                 INT64_MAX, INT64_MAX);
}

START_TEST(a_child_does_not_inherit_the_pin_of_openmp)
{
    int cores = machine_cores(), status;
    cpu_set_t pinned;
    CPU_ZERO(&pinned);
    CPU_SET(sched_getcpu(), &pinned);
    setenv("OMP_PROC_BIND", "true", 1);
    ck_assert_int_eq(sched_setaffinity(0, sizeof pinned, &pinned), 0);
    ck_assert_int_eq(machine_cores(), cores);
    pid_t child = fork();
    if (child == 0)
        _exit(sched_getaffinity(0, sizeof pinned, &pinned) != 0 || !CPU_EQUAL(&pinned, machine_affinity()));
    machine_unpin();
    unsetenv("OMP_PROC_BIND");
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

TEST_SUITE(machine, v2_takes_the_tightest_of_the_ancestors, v1_finds_a_group_that_is_mounted_as_the_root,
           nothing_else_is_a_limit, a_child_does_not_inherit_the_pin_of_openmp)
